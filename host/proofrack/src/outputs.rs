//! Finds out before the work, not after it, that an output is unwritable or would destroy another file.

use proofrack_engine::{Error, Result};
use proofrack_formats::{FileKind, Output};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static STDOUT_HAS_OUTPUT: AtomicBool = AtomicBool::new(false);
static STDERR_HAS_OUTPUT: AtomicBool = AtomicBool::new(false);

/// What makes two paths the same file, whatever links lead there.
#[derive(PartialEq)]
enum FileId {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

/// It also notes which of the standard streams will hold an output.
pub fn check<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    check_replacing(None, outputs, inputs)
}

/// As [`check`], for outputs that may replace a key or a witness of their own kind.
pub fn check_replacing<'a>(
    kind: Option<FileKind>,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let outputs = Vec::from_iter(outputs);
    for output in &outputs {
        STDOUT_HAS_OUTPUT.fetch_or(Output::shares_stream(output, io::stdout()), Relaxed);
        STDERR_HAS_OUTPUT.fetch_or(Output::shares_stream(output, io::stderr()), Relaxed);
    }
    let mut taken: Vec<_> = inputs.into_iter().filter_map(|input| FileId::of(input)).collect();
    // Several outputs may follow one another in a stream, but no other may replace the file that it leads to.
    let (streams, files): (Vec<_>, Vec<_>) =
        outputs.into_iter().partition(|output| Output::is_stream(output));
    for (index, output) in files.iter().chain(&streams).enumerate() {
        match FileId::of(output) {
            Some(id) if taken.contains(&id) => {
                let output = output.display();
                return Err(Error::bad_input(format_args!(
                    "{output}: this output would overwrite another file of the job: give it another name"
                )));
            }
            id => taken.extend(id.filter(|_| index < files.len())),
        }
        Output::check_replacing(output, kind)?;
    }
    Ok(())
}

/// Where the command's summary goes: the first standard stream that holds no output.
pub fn summary_stream() -> Box<dyn io::Write> {
    match (STDOUT_HAS_OUTPUT.load(Relaxed), STDERR_HAS_OUTPUT.load(Relaxed)) {
        (false, _) => Box::new(io::stdout()),
        (true, false) => Box::new(io::stderr()),
        (true, true) => Box::new(io::sink()),
    }
}

impl FileId {
    /// A pipe or a device has nothing to overwrite, and gets `None`.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(found) => found.is_file().then(|| Self::Existing { device: found.dev(), inode: found.ino() }),
            Err(_) => Output::target(path).map(Self::New),
        }
    }
}

/// Whether a proof's name asks for snarkjs' JSON.
pub fn is_json(proof: &Path) -> bool {
    proof.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Fails for outputs that a sector does not have.
#[cfg(feature = "cli")]
pub fn check_sector(proof: &Path, public: Option<&Path>) -> Result<()> {
    match public.or(is_json(proof).then_some(proof)) {
        Some(path) => Err(Error::bad_input(format_args!(
            "{}: a sector's proof is only bytes, with no JSON and no public inputs",
            path.display()
        ))),
        None => Ok(()),
    }
}
