//! A run, from the process that never loads the plugin.

use crate::protocol::{Order, Reply};
use crate::worker::Worker;
use crate::{Case, CaseReport, Failure, PluginReport, Report, Scope, Status};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// What to certify, and how.
#[derive(Clone, Debug)]
pub struct Request {
    /// The shared library.
    pub library: PathBuf,
    /// The device to use, unless the plugin is to choose.
    pub device: Option<u32>,
    /// The plugin's own options.
    pub options: BTreeMap<String, String>,
    /// How much to try.
    pub scope: Scope,
    /// The cases to run, as [`Case::matches`] reads them. With none, all run.
    pub cases: Vec<String>,
    /// The longest that one trial, or starting the plugin, may take.
    pub timeout: Option<Duration>,
}

/// Why no case could run.
#[derive(Clone, Debug)]
pub enum Error {
    /// The library is no plugin, or the request names something that it does not have.
    BadInput(String),
    /// The plugin cannot start on this machine.
    Unavailable(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::BadInput(message) | Self::Unavailable(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}

/// Runs the cases in a process that `worker` makes, which calls [`serve`](crate::serve). After a failure
/// the next case gets a new process. `on_trial` hears of each case and what it is about to try.
pub fn certify(
    request: &Request,
    worker: &dyn Fn() -> Command,
    on_trial: &dyn Fn(&str, &str),
) -> Result<Report, Error> {
    let mut run = Run { request, worker, visible: None };
    let mut first = run.load()?;
    let unknown = |pattern: &&String| !first.cases.iter().any(|name| Case::matches(name, pattern));
    if let Some(pattern) = request.cases.iter().find(unknown) {
        let all = first.cases.join(", ");
        return Err(Error::BadInput(format!("this plugin has no case `{pattern}`; it has {all}")));
    }
    if let Some(device) = request.device.filter(|_| !first.chooses_devices) {
        run.visible = Some(visible_name(device)?);
        first = run.load()?;
    }
    let Loaded { worker, plugin, mut cases, .. } = first;
    cases.retain(|name| request.cases.is_empty() || request.cases.iter().any(|it| Case::matches(name, it)));

    let mut warm = Some(run.open(worker)?);
    let report = |name: String| {
        let mut trial = String::from("starting the plugin");
        let mut note = |next: String| {
            on_trial(&name, &next);
            trial = next;
        };
        let ran = run.case(&mut warm, &name, &mut note);
        ran.unwrap_or_else(|message| CaseReport {
            name,
            status: Status::Failed,
            failure: Some(Failure { trial, wrong: Vec::new(), message }),
            refusals: Vec::new(),
            speed: None,
        })
    };
    Ok(Report { plugin, cases: cases.into_iter().map(report).collect() })
}

/// A device's name for `CUDA_VISIBLE_DEVICES`. It is numbered among those that are visible already.
fn visible_name(device: u32) -> Result<String, Error> {
    let Ok(visible) = std::env::var(VISIBLE_DEVICES) else { return Ok(device.to_string()) };
    let hidden = || Error::Unavailable(format!("{VISIBLE_DEVICES} hides device {device}"));
    visible.split(',').nth(device as usize).map(String::from).ok_or_else(hidden)
}

struct Run<'a> {
    request: &'a Request,
    worker: &'a dyn Fn() -> Command,
    /// The one device that a plugin is shown, if it cannot choose.
    visible: Option<String>,
}

struct Loaded {
    worker: Worker,
    plugin: PluginReport,
    chooses_devices: bool,
    cases: Vec<String>,
}

const OUT_OF_TURN: &str = "the worker answered out of turn";

impl Run<'_> {
    /// The default limits are the engine's, so a plugin that passes does not time out there.
    fn start_timeout(&self) -> Duration {
        self.request.timeout.unwrap_or(Duration::from_secs(300))
    }

    fn trial_timeout(&self) -> Duration {
        let for_rows = Duration::from_micros(500 << self.request.scope.max_log_domain);
        self.request.timeout.unwrap_or(Duration::from_secs(60) + for_rows)
    }

    fn about_library(&self, message: impl fmt::Display) -> String {
        format!("{}: {message}", self.request.library.display())
    }

    fn load(&self) -> Result<Loaded, Error> {
        let mut command = (self.worker)();
        command.envs(self.visible.as_ref().map(|device| (VISIBLE_DEVICES, device)));
        let mut worker = Worker::start(command)
            .map_err(|cause| Error::Unavailable(format!("cannot start a worker: {cause}")))?;
        match worker.ask(&Order::Load { library: self.request.library.clone().into() }, self.start_timeout())
        {
            Ok(Reply::Loaded { plugin, chooses_devices, cases }) => {
                Ok(Loaded { worker, plugin, chooses_devices, cases })
            }
            Ok(Reply::Refused { message, .. }) => Err(Error::BadInput(message)),
            Ok(_) => Err(Error::Unavailable(OUT_OF_TURN.into())),
            Err(fate) => Err(Error::Unavailable(self.about_library(format_args!("while it loaded, {fate}")))),
        }
    }

    fn open(&self, mut worker: Worker) -> Result<Worker, Error> {
        let devices = self.request.device.map(|device| if self.visible.is_some() { 0 } else { device });
        let order =
            Order::Open { devices: devices.into_iter().collect(), options: self.request.options.clone() };
        match worker.ask(&order, self.start_timeout()) {
            Ok(Reply::Opened) => Ok(worker),
            Ok(Reply::Refused { bad_input: true, message }) => {
                Err(Error::BadInput(self.about_library(message)))
            }
            Ok(Reply::Refused { message, .. }) => Err(Error::Unavailable(self.about_library(message))),
            Ok(_) => Err(Error::Unavailable(OUT_OF_TURN.into())),
            Err(fate) => Err(Error::Unavailable(self.about_library(format_args!("in `open`, {fate}")))),
        }
    }

    /// Runs one case, and leaves its worker in `warm` unless it failed.
    fn case(
        &self,
        warm: &mut Option<Worker>,
        name: &str,
        note: &mut dyn FnMut(String),
    ) -> Result<CaseReport, String> {
        let fresh = || self.load().and_then(|loaded| self.open(loaded.worker));
        let mut worker = warm.take().map_or_else(fresh, Ok).map_err(|error| error.to_string())?;
        note("making the keys".into());
        let mut reply =
            worker.ask(&Order::Run { case: name.into(), scope: self.request.scope }, self.trial_timeout())?;
        while let Reply::Trying(trial) = reply {
            note(trial);
            reply = worker.next(self.trial_timeout())?;
        }
        let Reply::Ran(report) = reply else { return Err(OUT_OF_TURN.into()) };
        *warm = (report.status != Status::Failed).then_some(worker);
        Ok(report)
    }
}
