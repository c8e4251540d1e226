//! Decides whose fault a failed job is. Every fault looks like a failed pairing, so blame needs evidence:
//!
//! - The witness is at fault when it fails a constraint.
//! - A backend is at fault when its points are malformed, or when another backend's proof verifies. For a
//!   point outside its subgroup, every point of the key must be inside its own.
//! - The key is at fault when the witness is good, two backends make the same invalid proof, and no
//!   other on the route does better: the two may share a library, and so a fault.
//!
//! A zkey has no matrix C. Without an `.r1cs` beside it, nothing tells a bad witness from a bad key.

use crate::job::Job;
use crate::{Attempt, Cause, Error, Fault, Stage};
use proofrack_plugin_api::Proof as Unblinded;

/// The attempts of one job, and the evidence that they left.
#[derive(Default)]
pub(crate) struct Evidence {
    attempts: Vec<Attempt>,
    /// Each backend's proof that did not verify. They are as secret as the witness.
    invalid: Vec<(String, Unblinded)>,
    /// The names of the witness and the key, once a proof has failed that no `.r1cs` could explain.
    unchecked: Option<[String; 2]>,
    /// What to say if no proof verifies, once two backends have made the same invalid one.
    bad_key: Option<Error>,
}

impl Evidence {
    /// Notes a backend's failure. An error means that no other backend can do better.
    pub(crate) fn failed(&mut self, backend: &str, fault: Fault) -> Result<(), Error> {
        let attempt = Attempt { backend: backend.into(), fault };
        log::debug!("backend {backend}: {}", attempt.fault);
        self.attempts.push(attempt.clone());
        if attempt.fault.cause == Cause::BadInput { Err(Error::BadInput(attempt)) } else { Ok(()) }
    }

    /// Notes a well-formed proof that did not verify. An error means that the witness is bad.
    pub(crate) fn invalid(&mut self, job: Job<'_>, backend: &str, proof: Unblinded) -> Result<(), Error> {
        let (witness, key) = (job.witness.name().to_owned(), job.key.file.source().name().to_owned());
        let twin = self.invalid.iter().find(|(_, earlier)| *earlier == proof).map(|(other, _)| other.clone());
        let Some(r1cs) = &job.key.r1cs else {
            self.invalid.push((backend.into(), proof));
            self.unchecked = Some([witness, key]);
            let message = "its proof did not verify, and with no .r1cs the witness cannot be checked";
            return self.failed(backend, Fault::new(Cause::Undetermined, message));
        };
        let circuit = r1cs.source().name().to_owned();
        if self.invalid.is_empty() {
            job.report(backend, Stage::Diagnosing);
            if let Some(constraint) = job.key.on_its_pool(|| r1cs.first_unsatisfied(job.witness))? {
                return Err(Error::Unsatisfied { witness, circuit, constraint });
            }
        }
        if let Some(other) = twin {
            self.bad_key.get_or_insert(Error::BadKey { key, circuit, backends: [other, backend.into()] });
        }
        self.invalid.push((backend.into(), proof));
        let message =
            "its proof did not verify, though the witness is good: the key or the backend is at fault";
        self.failed(backend, Fault::new(Cause::Undetermined, message))
    }

    /// Why a job failed whose route has no backend left.
    pub(crate) fn exhausted(&mut self) -> Error {
        let Some([witness, key]) = &self.unchecked else {
            return self.bad_key.take().unwrap_or(Error::Exhausted);
        };
        Error::WitnessOrKey(format!(
            "{witness}: the proof does not verify: most likely the witness fails a constraint, or else {key} is \
             damaged or for another circuit. To have the constraint named, give the circuit's .r1cs too \
             (--r1cs, or r1cs in the key's config)"
        ))
    }

    /// Notes a proof that verified, which clears the key.
    pub(crate) fn verified(&mut self, backend: &str) {
        for attempt in self.attempts.iter_mut().filter(|attempt| attempt.fault.cause == Cause::Undetermined) {
            let message = format!("its proof did not verify, and that of backend {backend} did");
            attempt.fault = Fault::new(Cause::WrongProof, message);
        }
    }

    pub(crate) fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    pub(crate) fn into_attempts(self) -> Vec<Attempt> {
        self.attempts
    }
}
