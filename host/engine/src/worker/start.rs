//! The steps from a backend's code to an open backend.

use super::Confinement;
use super::channel::Channel;
use super::connection::{Connection, ReplyDeadline};
use super::protocol::{ControlRequest, Placement, Reply};
use super::slot::{START_TIMEOUT, Worker};
use crate::config::BackendEntry;
use crate::library::PluginCode;
use crate::{Device, Fault, Isolation, PluginReport};
use proofrack_plugin_api::abi::CAPABILITY_CANCELLATION;
use std::os::fd::AsFd;
use std::path::Path;

/// A worker that has loaded its plugin, and not yet opened it.
pub(crate) struct StartingWorker {
    connection: Connection,
    deadline: ReplyDeadline,
    pub(crate) plugin: PluginReport,
    pub(crate) capabilities: u64,
}

impl StartingWorker {
    pub(crate) fn new(
        entry: &BackendEntry,
        code: &PluginCode,
        executable: Option<&Path>,
        confinement: Option<Confinement>,
    ) -> Result<Self, Fault> {
        let connection = Connection::spawn(entry, code, executable).map_err(|cause| {
            let named =
                entry.worker.as_ref().map(|path| format!(" ({})", path.display())).unwrap_or_default();
            Fault::of_start(format_args!("cannot start a worker{named}"), "", &cause)
        })?;
        let (request, copy) = match code {
            PluginCode::Builtin(builtin) => {
                (ControlRequest::LoadBuiltin { library: builtin.library.into() }, None)
            }
            PluginCode::Library(library) => {
                let (path, sha256) =
                    (library.report.path.display().to_string(), library.report.sha256.clone());
                // A running process cannot be given more folders to find the copy's dependencies in.
                if entry.isolation == Isolation::None && !library.origin_folders.is_empty() {
                    (ControlRequest::LoadInPlace { path }, None)
                } else {
                    (ControlRequest::LoadCopy { path, sha256 }, Some(library.copy.as_fd()))
                }
            }
        };
        let deadline = ReplyDeadline::new("start", entry.load_timeout.unwrap_or(START_TIMEOUT));
        if let Some(confinement) = confinement {
            connection.ask(&ControlRequest::Confine(confinement), &[], deadline)?;
        }
        match connection.ask(&request, copy.as_slice(), deadline)? {
            (Reply::Loaded { plugin, capabilities }, _) => {
                Ok(Self { connection, deadline, plugin, capabilities })
            }
            _ => Err(connection.garbled()),
        }
    }

    pub(crate) fn devices(&self) -> Result<Vec<Device>, Fault> {
        match self.connection.ask(&ControlRequest::ListDevices, &[], self.deadline)? {
            (Reply::Devices(devices), _) => Ok(devices),
            _ => Err(self.connection.garbled()),
        }
    }

    pub(crate) fn open(self, entry: &BackendEntry, placement: Placement) -> Result<Worker, Fault> {
        let open = ControlRequest::Open { placement, options: entry.options.clone() };
        match self.connection.ask(&open, &[], self.deadline)? {
            (Reply::Opened { summary }, slots) if !slots.is_empty() => {
                let slots = slots.into_iter().map(Channel::from).collect();
                Ok(Worker::new(
                    self.connection,
                    entry,
                    self.plugin,
                    summary,
                    self.capabilities & CAPABILITY_CANCELLATION != 0,
                    slots,
                ))
            }
            _ => Err(self.connection.garbled()),
        }
    }
}
