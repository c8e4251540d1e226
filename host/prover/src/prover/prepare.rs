//! Makes a key's prepared file.

use super::Prover;
use crate::Key;
use proofrack_circuits::zero_row_share;
use proofrack_engine::{Error, Preparation, Result};
use proofrack_formats::Output;
use proofrack_groth16::on_curve;
use proofrack_plugin_api::curve::Curve;
use std::path::Path;

/// How preparing a key is going.
#[derive(Clone, Copy, Debug)]
pub enum PreparationStep<'a> {
    /// The circuit is being read, or recorded.
    ReadingCircuit,
    /// About this share of H's scalars will be zero, and so cost nothing.
    ExpectedSaving(f64),
    /// This backend has done this percentage of the transforms.
    Transforming(&'a str, u8),
}

impl Prover {
    /// Writes a new file, whole or not at all, on the first backend that can or else on the named one. Returns that backend.
    pub fn prepare(
        &self,
        key: &Key,
        path: &Path,
        backend: Option<&str>,
        on_step: &dyn Fn(PreparationStep<'_>),
    ) -> Result<String> {
        let engine = self.engine();
        backend.map_or(Ok(()), |name| engine.check_backend(name))?;
        Output::create(path, |file| {
            on_step(PreparationStep::ReadingCircuit);
            let loaded = self.load(key)?;
            let no_c = || {
                key.file.source().error("a zkey lacks matrix C, which preparing needs: give its .r1cs too")
            };
            let c = loaded.r1cs().ok_or_else(no_c)?.read_matrix_c()?;
            let (circuit, domain) = (loaded.circuit(), 1 << loaded.log_domain());
            let [a, b] = circuit.matrices();
            on_step(PreparationStep::ExpectedSaving(on_curve!(key.file.curve(), C => {
                zero_row_share::<<C as Curve>::Scalar>([a, b, c.matrix()], circuit.coefficients(), loaded.wires(), domain)
            })));
            let task = Preparation {
                key: &loaded,
                c: &c,
                file,
                file_name: &path.display().to_string(),
                on_progress: &|backend, percent| on_step(PreparationStep::Transforming(backend, percent)),
            };
            Ok::<_, Error>(engine.prepare(&task, backend)?.into())
        })
    }
}
