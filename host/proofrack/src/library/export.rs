//! Circuits as files, for the command line and the service.

use bellperson::{Circuit, SynthesisError};
use blstrs::Scalar;
use proofrack_circuits::{record, synthesize};
use std::io::Write;

/// Writes a circuit's constraints as an `.r1cs` file. It asks for no value, so a blank circuit will do.
///
/// ```no_run
/// # fn export(circuit: impl bellperson::Circuit<blstrs::Scalar> + Clone) -> Result<(), Box<dyn std::error::Error>> {
/// proofrack::write_r1cs(circuit.clone(), std::fs::File::create("circuit.r1cs")?)?;
/// proofrack::write_wtns(circuit, std::fs::File::create("witness.wtns")?)?;
/// # Ok(())
/// # }
/// ```
pub fn write_r1cs(circuit: impl Circuit<Scalar>, out: impl Write) -> Result<(), SynthesisError> {
    proofrack_circuits::write_r1cs(record(circuit)?.view(), out).map_err(SynthesisError::IoError)
}

/// Writes a circuit's values as a `.wtns` file. It checks no constraint.
pub fn write_wtns(circuit: impl Circuit<Scalar>, out: impl Write) -> Result<(), SynthesisError> {
    proofrack_circuits::write_wtns(synthesize(circuit)?.view(), out).map_err(SynthesisError::IoError)
}
