//! JSON that has a proof and its public inputs inside it: a service's job, what `prove --json` prints, and what
//! snarkjs' `fullProve` returns.

use crate::{Result, Source};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(crate) struct JobJson<'a> {
    #[serde(borrow)]
    pub(crate) proof: Option<&'a RawValue>,
    #[serde(borrow, alias = "publicSignals")]
    pub(crate) public_inputs: Option<&'a RawValue>,
    #[serde(borrow)]
    attempts: Option<&'a RawValue>,
    #[serde(borrow)]
    proof_hex: Option<&'a RawValue>,
    /// A proof file has this at its top, whatever other fields it has.
    #[serde(borrow)]
    pi_a: Option<&'a RawValue>,
}

impl<'a> JobJson<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let job: Self = text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok())??;
        (job.pi_a.is_none() && job.proof.or(job.attempts).is_some()).then_some(job)
    }

    /// The text of its proof or of its public inputs.
    pub(crate) fn part(&self, source: &Source, part: Option<&'a RawValue>) -> Result<&'a str> {
        part.map(RawValue::get).ok_or_else(|| {
            source.error(match (self.proof, self.proof_hex) {
                (Some(_), _) => "this JSON has a proof but no public inputs: give their own file",
                (None, Some(_)) => "this is a sector's job, whose proof only Filecoin's verifier can check",
                (None, None) => {
                    "this job has no proof: it has failed, or has not ended and `fetch` can wait for it"
                }
            })
        })
    }
}
