//! Filecoin's readers. Each function says whether some kind of proof takes the bytes.

use proofrack_filecoin::{Base64, Input, Kind, PostInput, ProofTypeName, SnapInput};

fn is_taken(kind: Kind, text: &str) -> bool {
    let Ok(partitions) = Input::parse("input", kind, text, None).and_then(Input::check) else { return false };
    // A larger sector's witness may take gigabytes.
    if partitions.proof_type().sector_bytes() == 2048 {
        partitions.native_witness(0).expect("an input that is taken has a witness");
    }
    true
}

/// The JSON of any kind.
pub fn json(bytes: &[u8]) -> bool {
    let kinds = [Kind::PoRep, Kind::WindowPost, Kind::WinningPost, Kind::Snap];
    str::from_utf8(bytes).is_ok_and(|text| kinds.into_iter().any(|kind| is_taken(kind, text)))
}

/// Three values of 32 bytes, and then the bincode of one vanilla proof at 2 KiB, which spares a fuzzer base64.
///
/// The values are an update's comm_r_old, comm_r_new and comm_d_new. A PoSt takes the first as its randomness.
pub fn vanilla_proof(bytes: &[u8]) -> bool {
    let Some((values, proof)) = bytes.split_at_checked(96) else { return false };
    let value = |index: usize| Base64::from(values[32 * index..][..32].to_vec());
    let (name, proofs) =
        (|name: &str| ProofTypeName::Name(name.into()), || vec![Base64::from(proof.to_vec())]);
    let post = |key| {
        let input = PostInput {
            proof_type: name(key),
            randomness: value(0),
            vanilla_proofs: proofs(),
            partition_index: 0,
        };
        serde_json::to_string(&input)
    };
    let snap = SnapInput {
        proof_type: name("snap-2KiB"),
        comm_r_old: value(0),
        comm_r_new: value(1),
        comm_d_new: value(2),
        vanilla_proofs: proofs(),
    };
    let inputs = [
        (Kind::WindowPost, post("window-post-2KiB")),
        (Kind::WinningPost, post("winning-post-2KiB")),
        (Kind::Snap, serde_json::to_string(&snap)),
    ];
    inputs.into_iter().any(|(kind, text)| is_taken(kind, &text.expect("an input can be written")))
}
