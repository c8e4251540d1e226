//! The steps from a backend's code to an open backend.

use super::channel::Channel;
use super::link::{Deadline, Link};
use super::protocol::{Control, Placement, Reply};
use super::slot::{START_TIMEOUT, Worker};
use crate::config::BackendEntry;
use crate::library::Code;
use crate::{Cause, Device, Fault, Isolation, PluginReport};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

/// A worker that has loaded its plugin, and not yet opened it.
pub(crate) struct Starting {
    link: Link,
    deadline: Deadline,
    plugin: PluginReport,
    can_stop: bool,
}

fn ask(
    link: &Link,
    request: &Control,
    attached: &[BorrowedFd<'_>],
    deadline: Deadline,
) -> Result<(Reply, Vec<OwnedFd>), Fault> {
    link.send(&link.control, request, attached)?;
    link.receive(&link.control, deadline)
}

impl Starting {
    pub(crate) fn new(entry: &BackendEntry, code: &Code, executable: Option<&Path>) -> Result<Self, Fault> {
        let link = Link::spawn(entry, code, executable).map_err(|cause| {
            let named =
                entry.worker.as_ref().map(|path| format!(" ({})", path.display())).unwrap_or_default();
            Fault::new(Cause::Unavailable, format_args!("cannot start a worker{named}: {cause}"))
        })?;
        let (request, copy) = match code {
            Code::Builtin(builtin) => (Control::LoadBuiltin { library: builtin.library.into() }, None),
            Code::Library(library) => {
                let (path, sha256) =
                    (library.report.path.display().to_string(), library.report.sha256.clone());
                // A running process cannot be given more folders to find the copy's dependencies in.
                if entry.isolation == Isolation::None && !library.origin_folders.is_empty() {
                    (Control::LoadInPlace { path }, None)
                } else {
                    (Control::LoadCopy { path, sha256 }, Some(library.copy.as_fd()))
                }
            }
        };
        let deadline = Deadline::new("start", entry.load_timeout.unwrap_or(START_TIMEOUT));
        match ask(&link, &request, copy.as_slice(), deadline)? {
            (Reply::Loaded { plugin, can_stop }, _) => Ok(Self { link, deadline, plugin, can_stop }),
            _ => Err(link.garbled()),
        }
    }

    pub(crate) fn plugin(&self) -> &PluginReport {
        &self.plugin
    }

    pub(crate) fn devices(&self) -> Result<Vec<Device>, Fault> {
        match ask(&self.link, &Control::ListDevices, &[], self.deadline)? {
            (Reply::Devices(devices), _) => Ok(devices),
            _ => Err(self.link.garbled()),
        }
    }

    pub(crate) fn open(self, entry: &BackendEntry, placement: Placement) -> Result<Worker, Fault> {
        let open = Control::Open { placement, options: entry.options.clone() };
        match ask(&self.link, &open, &[], self.deadline)? {
            (Reply::Done, slots) if !slots.is_empty() => {
                let slots = slots.into_iter().map(Channel::from).collect();
                Ok(Worker::new(self.link, entry, self.plugin, self.can_stop, slots))
            }
            _ => Err(self.link.garbled()),
        }
    }
}
