//! Times a calculator: `witness_time CALCULATOR INPUT [RUNS]`. Each run goes from the JSON to a packed witness.

use proofrack_circom::{Calculator, Run};
use std::error::Error;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [calculator, input, rest @ ..] = &arguments[..] else {
        return Err("usage: witness_time CALCULATOR INPUT [RUNS]".into());
    };
    let (json, runs) = (std::fs::read(input)?, rest.first().map_or(Ok(21), |runs| runs.parse::<usize>())?);
    let start = Instant::now();
    let calculator = Calculator::open(calculator.as_ref(), None)?;
    let form =
        calculator.why_compiled().map_or("a program".into(), |reason| format!("compiled, because {reason}"));
    println!("{} wires, loaded with no cache in {:.1?}: {form}", calculator.wires(), start.elapsed());
    let mut times = Vec::new();
    for _ in 0..runs.max(1) {
        let start = Instant::now();
        calculator.calculate(&calculator.read_input(input, &json)?, Run::default())?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("median {:.2?}, least {:.2?}", times[times.len() / 2], times[0]);
    Ok(())
}
