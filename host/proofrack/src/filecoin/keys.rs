//! Test keys for Filecoin's circuits, and benchmarks on them.

use super::read_input;
use crate::bench::Subject;
use crate::exit::Stop;
use crate::setup::{Made, check_is_new, write_key};
use crate::terminal::Progress;
use proofrack_circuits::{record, synthesize_quickly};
use proofrack_engine::{Config, Engine, KeyFiles};
use proofrack_filecoin::{Commit1, ProofType};
use proofrack_formats::{Error, Output, Witness};
use proofrack_groth16::CurveKind;
use proofrack_prover::{Partitions, Pipeline};
use rayon::prelude::*;
use std::path::Path;
use std::sync::Arc;

/// Makes the parameters and the verifying key, under the names that the Filecoin crates give them.
pub fn setup(
    proof_type: &str,
    engine: &Engine,
    backend: Option<&str>,
    progress: &Progress,
) -> Result<Made, Stop> {
    let (proof_type, variable): (ProofType, _) = (proof_type.parse()?, ProofType::FOLDER_VARIABLE);
    let Some(folder) = std::env::var_os(variable).filter(|folder| !folder.is_empty()) else {
        let rule =
            format!("a test key takes the real key's file name: set {variable} to a folder of its own");
        return Err(Stop::bad_input(rule));
    };
    std::fs::create_dir_all(&folder).map_err(|cause| Error::new(folder.display(), cause))?;
    let [key, verifying_key] = proof_type.paths()?;
    check_is_new(&key).and_then(|()| check_is_new(&verifying_key))?;
    drop(engine.multiplier(CurveKind::Bls12_381, backend)?);

    progress.say("recording the circuit");
    let (circuit, name) = (proof_type.record()?, proof_type.to_string());
    let backend = write_key((&name, circuit.view()), &key, engine, backend, progress)?.into();
    let files = KeyFiles { key, ..KeyFiles::default() };
    Output::write_all(&[Output::bytes(
        &verifying_key,
        files.open_without_circuit()?.verifying_key_bytes()?,
    )])?;
    progress.say("caching the circuit");
    let pipeline = Pipeline::new(engine.config().synthesis())?;
    pipeline.remember(
        &pipeline.open_key(&files, None)?,
        circuit.view(),
        proof_type.wide_wires(circuit.view().wires),
    )?;
    Ok(Made { key: files.key, backend, constraints: circuit.view().constraints })
}

/// A sector's partitions, to be proved in turn.
pub fn subject(input: &Path, config: &Config, progress: &Progress) -> Result<Subject, Stop> {
    let commit = Commit1::parse(&input.display().to_string(), &read_input(input)?)?;
    let (name, pipeline) = (commit.proof_type().to_string(), Pipeline::new(config.synthesis())?);
    let key = pipeline.open_key(&commit.key_files(config)?, None)?;
    progress.say(format!("reading {name}"));
    if pipeline.engine_key(&key).is_none() {
        progress.say(format!("recording {name}"));
        let circuit = record(commit.circuits()[0].clone()).map_err(proofrack_prover::Error::from)?;
        pipeline.remember(&key, circuit.view(), commit.proof_type().wide_wires(circuit.view().wires))?;
    }
    let mismatch = || Error::new(key.file_name(), format_args!("this key is not for {name}"));
    let key = pipeline.engine_key(&key).ok_or_else(mismatch)?;

    progress.say(format!("computing the witnesses of {name}"));
    let witness = |circuit| {
        let packed = synthesize_quickly(circuit).map_err(proofrack_prover::Error::from)?;
        let shared = Witness::copy_of(&name, CurveKind::Bls12_381, packed.view());
        Ok::<_, Stop>(Arc::new(shared.map_err(|cause| Error::new(&name, cause))?))
    };
    let witnesses = commit.circuits().to_vec().into_par_iter().map(witness).collect::<Result<_, _>>()?;
    Ok(Subject::of_witnesses(name, key, witnesses))
}
