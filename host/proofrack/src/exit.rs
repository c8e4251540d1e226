//! How a command ends: what it prints, and its exit code.

use proofrack_engine::{Attempt, ErrorKind as Kind, Failure};
use proofrack_service::Problem;
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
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

/// Why a command has no result.
#[derive(Serialize)]
pub struct Stop {
    kind: Kind,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    constraint: Option<usize>,
    #[serde(skip)]
    attempts: Vec<Attempt>,
}

impl Stop {
    fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), constraint: None, attempts: Vec::new() }
    }

    pub fn bad_input(message: impl Display) -> Self {
        Self::new(Kind::BadInput, message)
    }

    pub fn no_backend(message: impl Display) -> Self {
        Self::new(Kind::NoBackend, message)
    }

    /// A job that a service ended without a proof.
    pub fn remote(problem: Problem, attempts: Vec<Attempt>) -> Self {
        Self { constraint: problem.constraint, attempts, ..Self::new(problem.kind.as_error(), problem) }
    }

    fn code(&self) -> Code {
        match self.kind {
            Kind::UnsatisfiedWitness | Kind::BadWitnessOrKey => Code::Invalid,
            Kind::BadInput | Kind::BadKey => Code::BadInput,
            Kind::NoBackend | Kind::Cancelled | Kind::DeadlinePassed => Code::NoBackend,
        }
    }

    /// One line, unless the backends' own reasons are all there is to say.
    fn lines(&self) -> Vec<String> {
        let attempts = self.attempts.iter().filter(|_| matches!(self.kind, Kind::NoBackend));
        let reasons = attempts.map(|attempt| format!("  {}: {}", attempt.backend, attempt.fault));
        std::iter::once(format!("error: {}", self.message)).chain(reasons).collect()
    }
}

impl From<proofrack_formats::Error> for Stop {
    fn from(error: proofrack_formats::Error) -> Self {
        Self::bad_input(error)
    }
}

impl From<Failure> for Stop {
    fn from(Failure { error, attempts }: Failure) -> Self {
        Self { constraint: error.constraint(), attempts, ..Self::new(error.kind(), error) }
    }
}

impl From<proofrack_prover::Error> for Stop {
    fn from(error: proofrack_prover::Error) -> Self {
        let stop = Self::new(error.kind.for_scripts(), error.message);
        Self { constraint: error.constraint, attempts: error.attempts, ..stop }
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::remote(problem, Vec::new())
    }
}

/// Prints how a command ended.
pub fn finish(result: Result<Outcome, Stop>, as_json: bool) -> ExitCode {
    let outcome = result.unwrap_or_else(|stop| {
        complain(&stop);
        Outcome {
            code: stop.code(),
            lines: Vec::new(),
            json: json!({ "error": stop, "attempts": stop.attempts }),
        }
    });
    let printed = match as_json {
        true => writeln!(io::stdout(), "{}", outcome.json),
        false => print(io::stdout(), &outcome.lines),
    };
    match printed {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            complain(&Stop::bad_input(format_args!("cannot write to standard output: {cause}")));
            ExitCode::from(Code::BadInput as u8)
        }
        _ => ExitCode::from(outcome.code as u8),
    }
}

fn complain(stop: &Stop) {
    // With standard error closed, the exit code is all that can be said.
    let _ = print(io::stderr(), &stop.lines());
}

/// File names and plugins' words are part of these lines, and must not steer the terminal.
fn print(mut out: impl Write, lines: &[String]) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{}", line.replace(char::is_control, " ")))
}
