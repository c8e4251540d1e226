//! How a command ends: what it prints, and its exit code.

use crate::outputs::summary_stream;
use proofrack_engine::{Attempt, Error, ErrorKind, Result};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Clone, Copy)]
pub enum Code {
    Success = 0,
    Invalid = 1,
    BadInput = 2,
    NoBackend = 3,
}

/// A command's result, for people and for scripts.
pub struct Outcome {
    pub code: Code,
    pub lines: Vec<String>,
    pub json: Value,
}

impl Code {
    fn of(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::UnsatisfiedWitness | ErrorKind::BadWitnessOrKey => Self::Invalid,
            ErrorKind::BadInput | ErrorKind::BadKey | ErrorKind::WrongCircuit | ErrorKind::Synthesis => {
                Self::BadInput
            }
            _ => Self::NoBackend,
        }
    }
}

/// The line for a backend that was tried before the one that made a proof.
pub fn passed_over(attempt: &Attempt) -> String {
    format!("passed over {}: {}", attempt.backend, attempt.fault)
}

/// Prints how a command ended.
pub fn finish(result: Result<Outcome>, as_json: bool) -> ExitCode {
    let outcome = result.unwrap_or_else(|error| {
        complain(&error);
        Outcome {
            code: Code::of(error.kind),
            lines: Vec::new(),
            json: json!({ "error": error, "attempts": error.attempts }),
        }
    });
    let printed = match as_json {
        true => writeln!(summary_stream(), "{}", outcome.json),
        false => print(summary_stream(), &outcome.lines),
    };
    match printed {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            complain(&Error::bad_input(format_args!("cannot write to standard output: {cause}")));
            ExitCode::from(Code::BadInput as u8)
        }
        _ => ExitCode::from(outcome.code as u8),
    }
}

/// One line, unless the backends' own reasons are all there is to say.
fn complain(error: &Error) {
    let attempts = error.attempts.iter().filter(|_| error.kind == ErrorKind::NoBackend);
    let reasons = attempts.map(|attempt| format!("  {}: {}", attempt.backend, attempt.fault));
    // With standard error closed, the exit code is all that can be said.
    let _ = print(io::stderr(), &Vec::from_iter([format!("error: {error}")].into_iter().chain(reasons)));
}

/// File names and plugins' words are part of these lines, and must not steer the terminal.
fn print(mut out: impl Write, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{}", line.replace(char::is_control, " ")))
}
