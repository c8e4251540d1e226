//! Takes any bytes through each parser, as far as they go. The seeded tests and the fuzzer share these.
//!
//! None may panic, nor take much more memory than its input.

mod circom;
mod recording;

pub use circom::{GRAPH, INPUT, circuit_input, graph};
pub use recording::recording;
#[cfg(feature = "filecoin")]
pub mod filecoin;

use proofrack_formats::{
    FileKind, ProvingKey, R1cs, Result, Source, Witness, WitnessFile, WitnessShape, Wtns, read_proof,
    read_scalars, read_verifying_key,
};
use proofrack_groth16::CurveKind;
use proofrack_plugin_api::Query;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::Write;

/// A parser, from its input to its last check.
pub type Parser = fn(&[u8]) -> Result<()>;

/// A file in memory.
pub fn source(bytes: &[u8]) -> Result<Source> {
    let mut file = File::from(memfd_create("input", MemfdFlags::CLOEXEC).expect("there is room for a file"));
    file.write_all(bytes).expect("there is room for the input");
    Source::new("input".into(), file)
}

/// A zkey, with its matrices and every point that a backend would read, or a parameter file.
pub fn proving_key(bytes: &[u8]) -> Result<()> {
    let key = ProvingKey::open(source(bytes)?)?;
    key.root_and_shift();
    if key.constraints().is_none() {
        return key.check_points().map(drop);
    }
    let circuit = key.read_circuit(None)?;
    let [a, b] = circuit.used_wires().map(|wires| wires.count());
    let [h, l] = [Query::H, Query::L].map(|query| key.stored_points(query));
    [(Query::H, h), (Query::L, l), (Query::A, a), (Query::BG1, b), (Query::BG2, 2 * b)]
        .into_iter()
        .try_for_each(|(query, size)| {
            key.read_points(&circuit, query, 0, &mut vec![0; size * key.curve().g1_limbs()])
        })
}

/// A verifying key in any form.
pub fn verifying_key(bytes: &[u8]) -> Result<()> {
    read_verifying_key(&source(bytes)?).map(drop)
}

/// An `.r1cs` file.
pub fn circuit(bytes: &[u8]) -> Result<()> {
    let r1cs = R1cs::open(source(bytes)?)?;
    r1cs.read().and(r1cs.read_whole()).map(drop)
}

/// A `.wtns` file.
pub fn witness(bytes: &[u8]) -> Result<()> {
    Wtns::open(source(bytes)?)?.read().map(drop)
}

/// A witness in either form, for a key on BN254. Each value of a JSON list must be read as a public input would be.
pub fn json_witness(bytes: &[u8]) -> Result<()> {
    let shape = WitnessShape { key: "key".into(), curve: CurveKind::Bn254, wires: None };
    let witness = WitnessFile::open(source(bytes)?, Some(shape))?.read()?;
    if !bytes.starts_with(b"wtns") {
        assert!(
            read_scalars(&source(bytes)?, CurveKind::Bn254).is_ok_and(|list| witness.view().iter().eq(list))
        );
    }
    message(&witness.to_message()).map_err(|error| panic!("its packed form is refused: {error}"))
}

/// A witness as the service takes it. One that is accepted must come back the same from its packed form.
pub fn message(bytes: &[u8]) -> Result<()> {
    let packed = Witness::from_message("input", bytes.into())?.to_message();
    assert!(Witness::from_message("packed", packed.clone()).is_ok_and(|again| again.to_message() == packed));
    Ok(())
}

/// A proof in any form. One that is accepted must come back the same from its bytes.
pub fn proof(bytes: &[u8]) -> Result<()> {
    let proof = read_proof(&source(bytes)?, None)?;
    assert_eq!(read_proof(&source(&proof.to_bytes())?, Some(proof.curve())).ok(), Some(proof));
    Ok(())
}

/// A list of public inputs, after the guess at a file's kind.
pub fn public_inputs(bytes: &[u8]) -> Result<()> {
    let source = source(bytes)?;
    FileKind::of(&source);
    read_scalars(&source, CurveKind::Bls12_381).map(drop)
}
