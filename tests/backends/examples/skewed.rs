//! Writes circuits of one shape whose witnesses are skewed in different ways, for benchmarks.
//!
//! Usage: `skewed LOG_DOMAIN FOLDER`. Each kind gets `KIND.r1cs` and `KIND.wtns`.

use bellperson::gadgets::num::AllocatedNum;
use bellperson::{Circuit, ConstraintSystem, SynthesisError};
use blstrs::Scalar;
use ff::Field;
use proofrack_circuits::{record, synthesize, write_r1cs, write_wtns};
use rand::Rng;
use std::error::Error;
use std::fs::File;
use std::path::Path;

const KINDS: [&str; 5] = ["random", "equal", "minus-one", "small", "huge-bucket"];

/// xᵢ·xᵢ₊₁ = factor·zᵢ. When every x is the factor, so is every z.
#[derive(Clone, Copy)]
struct Products<'a> {
    values: &'a [Scalar],
    factor: Scalar,
}

impl Circuit<Scalar> for Products<'_> {
    fn synthesize<CS: ConstraintSystem<Scalar>>(self, cs: &mut CS) -> Result<(), SynthesisError> {
        let over_factor = self.factor.invert().into_option().ok_or(SynthesisError::DivisionByZero)?;
        let mut left = AllocatedNum::alloc(&mut *cs, || Ok(self.values[0]))?;
        for pair in self.values.windows(2) {
            let right = AllocatedNum::alloc(&mut *cs, || Ok(pair[1]))?;
            let out = cs.alloc(|| "", || Ok(pair[0] * pair[1] * over_factor))?;
            cs.enforce(
                || "",
                |a| a + left.get_variable(),
                |b| b + right.get_variable(),
                |c| c + (self.factor, out),
            );
            left = right;
        }
        Ok(())
    }
}

fn write(kind: &str, rows: usize, folder: &Path) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut rng = proofrack_backend_tests::seeded(1);
    let common = Scalar::random(&mut rng);
    let mut value = || match kind {
        "random" => Scalar::random(&mut rng),
        "minus-one" => -Scalar::ONE,
        "small" => rng.gen_range(2..256u64).into(),
        "huge-bucket" if rng.gen_ratio(1, 4) => Scalar::random(&mut rng),
        _ => common,
    };
    let values: Vec<_> = (0..rows).map(|_| value()).collect();
    let factor = if matches!(kind, "equal" | "minus-one") { values[0] } else { Scalar::ONE };
    let (circuit, file) =
        (Products { values: &values, factor }, |end| File::create(folder.join(format!("{kind}.{end}"))));
    write_r1cs(record(circuit)?.view(), file("r1cs")?)?;
    Ok(write_wtns(synthesize(circuit)?.view(), file("wtns")?)?)
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [log_domain, folder] = &arguments[..] else { return Err("usage: skewed LOG_DOMAIN FOLDER".into()) };
    let rows = 1usize
        .checked_shl(log_domain.parse()?)
        .filter(|&domain| domain > 4)
        .ok_or("LOG_DOMAIN is out of range")?
        - 2;
    std::fs::create_dir_all(folder)?;
    std::thread::scope(|scope| {
        let writers = KINDS.map(|kind| scope.spawn(move || write(kind, rows, folder.as_ref())));
        writers.into_iter().try_for_each(|writer| writer.join().expect("writing does not panic"))
    })
}
