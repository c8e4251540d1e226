//! `proofrack groth16 calldata`, which snarkjs calls `zkey export soliditycalldata`.

use crate::exit::{Code, Outcome};
use proofrack_engine::Result;
use proofrack_formats::{Source, read_proof, read_scalars};
use proofrack_groth16::CurveKind;
use serde_json::json;
use std::path::PathBuf;

/// The bytes of an EVM word.
const WORD_BYTES: usize = 32;

#[derive(clap::Args)]
pub struct Calldata {
    /// The public inputs
    #[arg(default_value = "public.json")]
    public: PathBuf,

    /// The proof
    #[arg(default_value = "proof.json")]
    proof: PathBuf,
}

pub fn run(args: &Calldata) -> Result<Outcome> {
    let (public, source) = (Source::open(&args.public)?, Source::open(&args.proof)?);
    let proof = read_proof(&source, None)?;
    if proof.curve() != CurveKind::Bn254 {
        let cause =
            format!("this proof is on {}, and snarkjs' Solidity verifier is for BN254", proof.curve());
        return Err(source.error(cause).into());
    }
    // A proof's bytes are already in the order of the precompile, which takes c1 before c0.
    let words: Vec<_> = proof.to_bytes().chunks(WORD_BYTES).map(literal).collect();
    let inputs: Vec<_> = read_scalars(&public, proof.curve())?
        .iter()
        .map(|input| {
            literal(&input.limbs.iter().rev().flat_map(|limb| limb.to_be_bytes()).collect::<Vec<_>>())
        })
        .collect();
    let [a, b0, b1, c] = [0, 2, 4, 6].map(|first| &words[first..first + 2]);
    // The spaces are where snarkjs has them.
    let line = format!("{a:?},[{b0:?},{b1:?}],{c:?},{}", json!(inputs));
    let json = json!({ "a": a, "b": [b0, b1], "c": c, "public_inputs": inputs });
    Ok(Outcome { code: Code::Success, lines: vec![line], json })
}

fn literal(word: &[u8]) -> String {
    format!("0x{}", hex::encode(word))
}
