//! Test keys for Filecoin's circuits, and benchmarks on them.

use super::KindName;
use super::input::read_partitions;
use crate::bench::Subject;
use crate::setup::{NewKey, check_is_new, multiplier, write_key};
use crate::terminal::Progress;
use proofrack_engine::{Error, Result};
use proofrack_filecoin::ProofType;
use proofrack_formats::Output;
use proofrack_groth16::CurveKind;
use proofrack_prover::{Config, KeyFiles, Prover, StandardCircuit};
use proofrack_service::Submission;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

/// Makes the parameters and the verifying key, under the names that the Filecoin crates give them.
pub fn setup(
    proof_type: &str,
    prover: &Prover,
    backend: Option<&str>,
    progress: &Progress,
) -> Result<NewKey> {
    let (proof_type, variable): (ProofType, _) = (proof_type.parse()?, ProofType::FOLDER_VARIABLE);
    let Some(folder) =
        std::env::var_os(variable).filter(|folder| !folder.is_empty() && !is_default(folder.as_ref()))
    else {
        let rule = format!(
            "a test key takes the real key's file name: set {variable} to a folder of its own, not {}",
            ProofType::DEFAULT_FOLDER
        );
        return Err(Error::bad_input(rule));
    };
    std::fs::create_dir_all(&folder)
        .map_err(|cause| proofrack_formats::Error::new(folder.display(), cause))?;
    let [key, verifying_key] = proof_type.paths()?;
    check_is_new(&key).and_then(|()| check_is_new(&verifying_key))?;
    let engine = prover.engine();
    drop(multiplier(&engine, CurveKind::Bls12_381, backend)?);

    progress.say("recording the circuit");
    let (circuit, name) = (proof_type.record()?, proof_type.to_string());
    let backend = write_key((&name, circuit.view()), &key, &engine, backend, progress)?.into();
    let files = KeyFiles { key: key.clone(), ..KeyFiles::default() };
    let bytes = files.open_proving_key()?.verifying_key_bytes()?;
    let unwritable =
        |cause| proofrack_formats::Error::io(verifying_key.display(), "cannot be written", &cause);
    Output::create(&verifying_key, |mut file| file.write_all(&bytes).map_err(unwritable))?;
    progress.say("caching the circuit");
    prover.cache_circuit(&*prover.open_any_key_for_circuits(files)?, &proof_type, circuit.view())?;
    Ok(NewKey { key, backend, constraints: circuit.view().constraints })
}

/// Whether a folder is the one in which a node finds its real keys, under any name. It need not exist yet.
fn is_default(folder: &Path) -> bool {
    let resolve = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.ancestors()
            .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)))
    };
    resolve(folder) == resolve(ProofType::DEFAULT_FOLDER.as_ref())
}

/// The files of a proof type's key.
pub fn key_files(proof_type: &str, config: &Config) -> Result<KeyFiles> {
    config.standard_key_files(&proof_type.parse::<ProofType>()?)
}

/// An input's partitions, to be proved in turn.
pub fn subject(input: &Path, kind: KindName, prover: &Prover, progress: &Progress) -> Result<Subject> {
    let partitions = read_partitions(input, &Submission { input: kind.into(), ..Submission::default() })?;
    let name = partitions.proof_type().to_string();
    let key = prover.standard_key(&partitions.proof_type(), None)?;
    progress.say(format!("reading {name}"));
    prover.load(&key)?;

    progress.say(format!("computing the witnesses of {name}"));
    let witness = |partition| partitions.native_witness(partition).map(Arc::new);
    let witnesses = (0..partitions.count()).map(witness).collect::<Result<_>>()?;
    Ok(Subject::of_witnesses(name, key, witnesses))
}
