//! The one reader of Filecoin's inputs: for a command, a route, a farm and Curio.

use super::command::read_input;
use proofrack_engine::{Error, Result};
use proofrack_filecoin::{Base64, Input, Kind, Partitions, PostInput, ProofTypeName, SectorName, SnapInput};
use proofrack_formats::decode_text;
use proofrack_prover::StandardCircuit;
use proofrack_service::{FilecoinFields, FilecoinInput, InputKind, ReadFilecoin, Submission};
use std::path::Path;

/// What errors call the input of a service's job.
const REQUEST: &str = "the request";

pub const READ_REQUEST: Option<ReadFilecoin> = Some(|prover, submission, input| {
    let input = match input {
        FilecoinInput::Json(body) => parse_body(submission, body),
        FilecoinInput::Fields(fields) => from_fields(submission, fields),
    };
    Ok(Box::new(input?.check()?.with_key(prover, false)?))
});

fn kind_of(submission: &Submission) -> Result<Kind> {
    match submission.input {
        InputKind::Commit1 => Ok(Kind::PoRep),
        InputKind::WindowPost => Ok(Kind::WindowPost),
        InputKind::WinningPost => Ok(Kind::WinningPost),
        InputKind::Snap => Ok(Kind::Snap),
        InputKind::Witness => Err(Error::bad_input("a witness is not one of Filecoin's inputs")),
    }
}

fn parse(name: &str, submission: &Submission, text: &str) -> Result<Input> {
    let sector = submission.miner_and_sector.map(|(miner, sector)| SectorName { miner, sector });
    Input::parse(name, kind_of(submission)?, text, sector)
}

fn parse_body(submission: &Submission, body: &[u8]) -> Result<Input> {
    let text = decode_text(body).ok_or_else(|| Error::bad_input("the body must be JSON, in UTF-8"))?;
    parse(REQUEST, submission, &text)
}

/// Cloning a field shares its memory.
fn from_fields(submission: &Submission, fields: &FilecoinFields) -> Result<Input> {
    let proof_type = ProofTypeName::Number(fields.proof_type);
    let vanilla_proofs = fields.vanilla_proofs.iter().cloned().map(Base64).collect();
    match kind_of(submission)? {
        Kind::PoRep => parse_body(submission, &fields.commit1),
        Kind::Snap => {
            let [comm_r_old, comm_r_new, comm_d_new] =
                [&fields.comm_r_old, &fields.comm_r_new, &fields.comm_d_new].map(|it| Base64(it.clone()));
            Input::of_snap(
                REQUEST,
                SnapInput { proof_type, comm_r_old, comm_r_new, comm_d_new, vanilla_proofs },
            )
        }
        kind => {
            let (randomness, partition_index) = (Base64(fields.randomness.clone()), fields.partition_index);
            Input::of_post(
                REQUEST,
                kind,
                PostInput { proof_type, randomness, vanilla_proofs, partition_index },
            )
        }
    }
}

/// Reads the input in a file, and verifies its vanilla proofs.
pub(super) fn read_partitions(path: &Path, submission: &Submission) -> Result<Partitions> {
    parse(&path.display().to_string(), submission, &read_input(path, submission.input)?)?.check()
}

/// The name of the key for the input in a file. Its vanilla proofs are left to the node that takes the job.
pub fn key_name(path: &Path, submission: &Submission, text: &str) -> Result<String> {
    Ok(parse(&path.display().to_string(), submission, text)?.proof_type().key_name())
}
