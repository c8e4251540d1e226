//! A key that the client has in its own config, with which it need not take a service's word for a proof.

use crate::Context;
use crate::exit::Outcome;
use crate::verify::add_warning;
use proofrack_engine::{Error, ErrorKind, Result};
use proofrack_formats::{FileKind, Source, Witness, WitnessShape, parse_public_inputs, read_verifying_key};
use proofrack_groth16::{Proof, Verifier, VerifyingKey};
use proofrack_plugin_api::Scalar;
use proofrack_service::JobReport;
use std::fs::File;

pub struct KnownKey {
    key: VerifyingKey,
    /// It has the wires only if the client has the proving key.
    pub shape: WitnessShape,
}

impl KnownKey {
    /// The config's key of this name. A client may have only the verifying key, as the pin or as `key`. One that
    /// shares the service's config may have no file at all.
    pub fn find(name: &str, context: &Context) -> Result<Option<Self>> {
        let Some(files) = context.config.keys.iter().find(|files| files.name.as_deref() == Some(name)) else {
            return Ok(None);
        };
        let (key, path) = match (File::open(&files.key), &files.verifying_key) {
            (Ok(file), _) => match FileKind::of(&Source::new(files.key.display().to_string(), file)?) {
                FileKind::VerifyingKey => (files.read_verifying_key()?, &files.key),
                _ => {
                    let file = files.open_proving_key()?;
                    return Ok(Some(Self {
                        key: file.verifying_key().clone(),
                        shape: WitnessShape::of(&file),
                    }));
                }
            },
            (Err(_), Some(pin)) => (read_verifying_key(&Source::open(pin)?)?, pin),
            (Err(cause), None) => {
                let file = files.key.display();
                log::warn!(
                    "{file}: {cause}, so only the service checks the proof: give the key a `verifying_key`"
                );
                return Ok(None);
            }
        };
        let shape = WitnessShape { key: path.display().to_string(), curve: key.curve, wires: None };
        key.forgeable().inspect(|reason| log::warn!("{}: {reason}", shape.key));
        Ok(Some(Self { key, shape }))
    }

    /// The statement that a witness is for.
    pub fn public_inputs(&self, witness: &Witness) -> Vec<Scalar> {
        witness.view().iter().skip(1).take(self.key.public_inputs()).collect()
    }

    /// The job's proof, if it is valid for the job's public inputs, and those are `own_inputs` where the client has
    /// its own.
    pub fn verify(&self, job: &JobReport, bytes: &[u8], own_inputs: Option<&[Scalar]>) -> Result<Proof> {
        let (curve, key) = (self.key.curve, &self.shape.key);
        let inputs = job.public_inputs.as_ref().and_then(|inputs| parse_public_inputs(inputs, curve));
        let proof =
            (bytes.len() == curve.proof_bytes()).then(|| Proof::from_bytes(curve, bytes).ok()).flatten();
        let cause = match proof.zip(inputs) {
            Some((proof, inputs)) if Verifier::new(&self.key).verify(&proof, &inputs) => match own_inputs {
                Some(own) if own != inputs => {
                    "is for other public inputs than the witness has: the service is faulty".into()
                }
                _ => return Ok(proof),
            },
            _ => format!(
                "does not verify with {key}, so the service has another key named {:?}: give both the same key",
                job.key
            ),
        };
        Err(Error::new(ErrorKind::BadKey, format_args!("the proof of job {} {cause}", job.id)))
    }

    pub fn add_warning(&self, outcome: &mut Outcome) {
        add_warning(outcome, self.key.forgeable());
    }
}
