//! What passes between the command and its worker: one line of JSON for each message.

use crate::{CaseReport, PluginReport, Scope};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, ErrorKind, Write};
use std::os::unix::net::UnixStream;

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Load { library: OsString },
    Open { devices: Vec<u32>, options: BTreeMap<String, String> },
    Run { case: String, scope: Scope },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Loaded {
        plugin: PluginReport,
        chooses_devices: bool,
        cases: Vec<String>,
    },
    Opened,
    /// The library did not load, or the backend did not open.
    Refused {
        bad_input: bool,
        message: String,
    },
    /// Comes any number of times before `Ran`.
    Trying(String),
    Ran(CaseReport),
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub(crate) fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    match socket.read_line(&mut line)? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        _ => Ok(serde_json::from_str(&line)?),
    }
}
