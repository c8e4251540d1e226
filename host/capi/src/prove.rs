//! The process's one prover, and proofs as rapidsnark spells them.

use crate::boundary::{Failure, WITNESS_LENGTH};
use crate::contents::{Contents, Zkey};
use crate::keys::RecentKeys;
use parking_lot::Mutex;
use proofrack_engine::{Attempt, Cause, ConfigFile, Program, Proved, Request};
use proofrack_formats::{ProofJson, WitnessShape, public_inputs_json, read_verifying_key};
use proofrack_groth16::CurveKind;
use proofrack_prover::{Config, Key, Prover, ReadyWitness};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

/// rapidsnark's bounds. A proof has eight numbers of 77 digits, or on BLS12-381 of 115.
pub const BN254_PROOF_BYTES: usize = 810;
const BLS12_381_PROOF_BYTES: usize = 1100;
const SIGNAL_BYTES: usize = 82;
const EMPTY_LIST_BYTES: usize = 4;

pub struct SharedProver {
    prover: Prover,
    keys: RecentKeys,
    /// Each backend that has been passed over, with each cause of that.
    reported: Mutex<Vec<(String, Cause)>>,
}

pub struct ProofTexts {
    pub proof: String,
    pub public: String,
    /// The room, with a NUL, for any proof on its curve.
    pub largest_proof_bytes: usize,
}

/// The room for a key's public signals, with a NUL.
pub fn public_bytes(zkey: Zkey<'_>) -> Result<usize, Failure> {
    Ok(SIGNAL_BYTES * read_verifying_key(Contents::open(zkey)?.source())?.public_inputs() + EMPTY_LIST_BYTES)
}

/// Starts the prover, unless that has been done. After a failure, the next call reads the config again.
pub fn shared() -> Result<&'static SharedProver, Failure> {
    static SHARED: Mutex<Option<&'static SharedProver>> = Mutex::new(None);
    let mut shared = SHARED.lock();
    match *shared {
        Some(started) => Ok(started),
        None => Ok(shared.insert(Box::leak(Box::new(SharedProver::start()?)))),
    }
}

impl SharedProver {
    fn start() -> Result<Self, Failure> {
        // The caller cannot reach this library's logger, so it fails only by being there already.
        let _ = env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("warn"))
            .format(|out, record| writeln!(out, "proofrack: {}", record.args()))
            .try_init();
        let path = std::env::var_os("PROOFRACK_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        // The caller's program knows nothing of workers, so only a config can name one.
        let program = Program::without_worker(proofrack::builtins());
        let config =
            Config::new(&ConfigFile::read(path.as_deref())?, &program, proofrack::STANDARD_CIRCUITS)?;
        // It is not supervised: a backend that started in the background could be in its driver as the program exits.
        Ok(Self { prover: Prover::new(config)?, keys: RecentKeys::new(), reported: Mutex::default() })
    }

    pub fn key(&self, zkey: Zkey<'_>) -> Result<Arc<Key>, Failure> {
        self.keys.get(&self.prover, zkey)
    }

    pub fn prove(&self, key: &Arc<Key>, witness: &[u8]) -> Result<ProofTexts, Failure> {
        // The number of wires has a code of its own.
        let witness = self
            .prover
            .read_witness(witness, WitnessShape { wires: None, ..WitnessShape::of(key.file()) })?;
        let (has, needs) = (witness.sizes().wires, key.file().wires());
        if has != needs {
            let message =
                format!("the witness has {has} wires, and {} has {needs}", key.file().source().name());
            return Err(Failure { code: WITNESS_LENGTH, message });
        }
        let proved = self.prover.prove_one(ReadyWitness(Arc::clone(key), witness), Request::default())?;
        proved.attempts.iter().for_each(|it| self.report(it));
        log::info!("proved by {} and verified", proved.backend);
        Ok(ProofTexts::of(&proved))
    }

    /// The API has no place for a fallback. So the first of each kind is a warning, which shows by default.
    fn report(&self, attempt: &Attempt) {
        let (kind, mut reported) = ((attempt.backend.clone(), attempt.fault.cause), self.reported.lock());
        let is_new = kind.1 != Cause::Resting && !reported.contains(&kind);
        reported.extend(is_new.then_some(kind));
        let level = if is_new { log::Level::Warn } else { log::Level::Info };
        log::log!(level, "passed over {}: {}", attempt.backend, attempt.fault);
    }
}

impl ProofTexts {
    fn of(proved: &Proved) -> Self {
        let mut proof = json!(ProofJson::of(&proved.proof));
        let largest_proof_bytes = match proved.proof.curve() {
            CurveKind::Bls12_381 => BLS12_381_PROOF_BYTES,
            CurveKind::Bn254 => {
                // rapidsnark names no curve, and its callers may refuse a field that they do not know.
                proof.as_object_mut().and_then(|fields| fields.remove("curve"));
                BN254_PROOF_BYTES
            }
        };
        let public = public_inputs_json(&proved.public_inputs).to_string();
        Self { proof: proof.to_string(), public, largest_proof_bytes }
    }
}
