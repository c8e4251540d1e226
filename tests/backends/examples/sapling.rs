//! Writes the Sapling circuits and their keys as files. The README has the commands.

use proofrack_backend_tests::{Sapling, pack_key};
use proofrack_circuits::{record, write_r1cs, write_wtns};
use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [command, folder] if command == "pack" => for_both(folder.as_ref(), pack),
        [command, folder] if command == "export" => for_both(folder.as_ref(), export),
        _ => Err("usage: sapling pack FOLDER | sapling export FOLDER".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn for_both(folder: &Path, write: fn(Sapling, &Path) -> Outcome) -> Outcome {
    fs::create_dir_all(folder)?;
    [Sapling::Output, Sapling::Spend]
        .into_iter()
        .try_for_each(|circuit| write(circuit, &folder.join(circuit.name())))
}

fn pack(circuit: Sapling, stem: &Path) -> Outcome {
    Ok(fs::write(stem.with_extension("packed"), pack_key(&circuit.parameters()?)?)?)
}

fn export(circuit: Sapling, stem: &Path) -> Outcome {
    let (parameters, instance) = (circuit.parameters()?, circuit.instance());
    let create = |extension| File::create(stem.with_extension(extension));
    write_r1cs(record(&instance)?.view(), create("r1cs")?)?;
    write_wtns(instance.witness().view(), create("wtns")?)?;
    let mut key = BufWriter::new(create("params")?);
    parameters.write(&mut key)?;
    Ok(key.flush()?)
}
