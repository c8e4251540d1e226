//! The readers of circom's inputs and of witness graphs.

use proofrack_circom::{Calculator, Error, Run};
use proofrack_formats::Result;
use std::sync::LazyLock;

/// A graph with the inputs `a[2]` and `p.x`, whose wires are 1, those, and `a[0] / a[1]`.
pub const GRAPH: &[u8] = b"wtns.graph.001\x05\0\0\0\0\0\0\0\
    \x02\x0a\0\x04\x0a\x02\x08\x01\x04\x0a\x02\x08\x02\x04\x0a\x02\x08\x03\x08\x22\x06\x08\x01\x10\x01\x18\x02\
    \x1f\x0a\x05\0\x01\x02\x03\x04\x12\x09\x0a\x01a\x12\x04\x08\x01\x10\x02\x12\x0b\x0a\x03p.x\x12\x04\x08\x03\x10\x01";

/// An input for [`GRAPH`].
pub const INPUT: &str = r#"{"a": [["-0x1f"], 2.50e1], "p": {"x": "123456789012345678901234567890"}}"#;

fn file_error(error: Error) -> proofrack_formats::Error {
    match error {
        Error::File(error) => error,
        other => panic!("a graph has no assertions: {other}"),
    }
}

/// An input that is accepted must give a witness.
fn calculate(calculator: &Calculator, json: &[u8]) -> Result<()> {
    let input = calculator.read_input("input", json).map_err(file_error)?;
    let witness = calculator.calculate(&input, Run::default()).expect("its input is good");
    assert_eq!(witness.view().wires(), calculator.wires());
    let modulus = calculator.curve().modulus().limbs;
    assert!(witness.view().iter().all(|value| value.limbs.iter().rev().lt(modulus.iter().rev())));
    Ok(())
}

/// A graph, which is then run if it takes [`INPUT`].
pub fn graph(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(b"\0asm") {
        return Err(proofrack_formats::Error::new("graph", "this is a module"));
    }
    calculate(&Calculator::new("graph", bytes.into(), None).map_err(file_error)?, INPUT.as_bytes())
}

/// An input for [`GRAPH`].
pub fn circuit_input(bytes: &[u8]) -> Result<()> {
    static CALCULATOR: LazyLock<Calculator> =
        LazyLock::new(|| Calculator::new("graph", GRAPH.into(), None).expect("it is a good graph"));
    calculate(&CALCULATOR, bytes)
}
