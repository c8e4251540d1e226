//! `proofrack prepare`.

use crate::exit::{Code, Outcome};
use crate::phases::ms;
use crate::terminal::Progress;
use crate::{Context, filecoin};
use proofrack_engine::Result;
use proofrack_formats::Output;
use proofrack_plugin_api::now_ns;
use proofrack_prover::{Key, KeyFiles, PreparationStep, Prover};
use serde_json::json;
use std::cell::Cell;
use std::path::{Path, PathBuf};

/// With no terminal, progress is a line at each multiple of this percentage.
const PERCENT_IN_A_LINE: u8 = 10;

#[derive(clap::Args)]
pub struct Prepare {
    /// A .zkey or a bellperson parameter file, or the name of a key in the config
    #[arg(long, required_unless_present = "filecoin")]
    key: Option<PathBuf>,

    /// The circuit (.r1cs), unless the config gives it
    #[arg(long, value_name = "FILE")]
    r1cs: Option<PathBuf>,

    /// In place of both, a Filecoin proof type by Rust's name, Go's or its key's: StackedDrg32GiBV1_1, porep-32GiB
    #[arg(long, value_name = "TYPE", conflicts_with_all = ["key", "r1cs"])]
    filecoin: Option<String>,

    /// Where to write the prepared key, which must not exist yet [default: the config's, or else the key's name ending in .prepared]
    #[arg(long, value_name = "FILE")]
    prepared: Option<PathBuf>,

    /// Use this backend [default: the first that can]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
}

pub fn run(args: &Prepare, context: &Context) -> Result<Outcome> {
    let (prover, progress, start_ns) = (context.prover()?, context.progress(), now_ns());
    let files = key_files(args, context)?;
    let path =
        args.prepared.clone().or(files.prepared.clone()).unwrap_or_else(|| files.usual_prepared_path());
    Output::check_new(&path)?;
    let key = prover
        .open_key(KeyFiles { r1cs: args.r1cs.clone().or(files.r1cs), prepared: None, ..files }, None)?;
    let (backend, saving) = write(&prover, &key, &path, args.backend.as_deref(), &progress)?;

    let (name, total_ms) = (path.display().to_string(), ms(now_ns() - start_ns));
    // A Filecoin key finds the file beside it, now that there is one.
    let is_found = key_files(args, context)?.prepared == Some(path);
    let lines = [
        Some(format!("made {name} on {backend} in {:.1} s", total_ms / 1000.0)),
        (!is_found).then(|| "to use it, give it with --prepared, or as `prepared` in the key's entry".into()),
    ];
    Ok(Outcome {
        code: Code::Success,
        lines: lines.into_iter().flatten().collect(),
        json: json!({ "prepared": name, "backend": backend, "expected_saving": saving, "total_ms": total_ms }),
    })
}

fn key_files(args: &Prepare, context: &Context) -> Result<KeyFiles> {
    match (&args.key, &args.filecoin) {
        (Some(key), _) => context.config.key_files(key),
        (None, Some(proof_type)) => filecoin::key_files(proof_type, &context.config),
        (None, None) => unreachable!("clap asks for one or the other"),
    }
}

/// Makes the file. Returns the backend, and the share of H that proofs are expected to skip.
pub fn write(
    prover: &Prover,
    key: &Key,
    path: &Path,
    backend: Option<&str>,
    progress: &Progress,
) -> Result<(String, f64)> {
    let (saving, last_percent) = (Cell::new(0.0), Cell::new(0));
    let on_step = |step: PreparationStep<'_>| match step {
        PreparationStep::ReadingCircuit => progress.say("reading the circuit"),
        PreparationStep::ExpectedSaving(share) => {
            saving.set(share);
            progress.announce(&describe_saving(share));
        }
        PreparationStep::Transforming(backend, percent) => {
            let message = format!("{backend}: preparing the key, {percent}%");
            match percent / PERCENT_IN_A_LINE == last_percent.replace(percent) / PERCENT_IN_A_LINE {
                true => progress.say(message),
                false => progress.announce(&message),
            }
        }
    };
    Ok((prover.prepare(key, path, backend, &on_step)?, saving.get()))
}

fn describe_saving(share: f64) -> String {
    format!("proofs will take four NTTs for six, and skip about {:.0}% of H", 100.0 * share)
}
