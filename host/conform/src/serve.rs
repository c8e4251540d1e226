//! The worker's side: the only place that loads the plugin.

use crate::protocol::{Order, Reply, receive, send};
use crate::{Case, PluginReport, Subject};
use proofrack_loader::{Plugin, Settings};
use proofrack_plugin_api::{Error, abi};
use rustix::process::{Signal, set_parent_process_death_signal};
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

/// Their number is odd, so that each meets each quotient form.
const HINTS: [Option<u64>; 3] = [Some(1), None, Some(2)];

/// Serves the [`certify`](crate::certify) that started this process, until that ends it. `cpu` is the
/// backend that the plugin's speed is compared with.
///
/// # Errors
/// When nothing is at the other end of standard input, or not that.
pub fn serve(cpu: Plugin) -> io::Result<()> {
    // This works whatever the plugin is stuck in.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let mut orders = BufReader::new(&socket);
    let out_of_turn = || io::Error::other("an order came out of turn");
    let refuse = |error: Error| {
        let bad_input = error.status() == abi::STATUS_BAD_INPUT;
        send(&socket, &Reply::Refused { bad_input, message: error.to_string() })
    };

    let Order::Load { library } = receive(&mut orders)? else { return Err(out_of_turn()) };
    // SAFETY: nothing vouches for the library, which is why this process holds nothing else.
    let plugin = match unsafe { Plugin::load(library.as_ref()) } {
        Ok(plugin) => plugin,
        Err(error) => return refuse(error),
    };
    let description = plugin.describe();
    let cases = Case::all(&description);
    let loaded = Reply::Loaded {
        plugin: PluginReport::new(&description),
        chooses_devices: description.capabilities & abi::CAPABILITY_DEVICE_CHOICE != 0,
        cases: cases.iter().map(|case| case.name.clone()).collect(),
    };
    send(&socket, &loaded)?;

    let Order::Open { devices, options } = receive(&mut orders)? else { return Err(out_of_turn()) };
    let settings = Settings { devices, options, threads: None };
    let subject = match plugin.open(&settings) {
        Ok(backend) => Subject { plugin, settings, backend, hints: HINTS.into(), cpu: Some(cpu) },
        Err(error) => return refuse(error),
    };
    send(&socket, &Reply::Opened)?;

    loop {
        let Order::Run { case, scope } = receive(&mut orders)? else { return Err(out_of_turn()) };
        let case = cases.iter().find(|known| known.name == case).ok_or_else(out_of_turn)?;
        // If the other end has gone, the reply below finds out.
        let report = case.run(&subject, scope, &|trial| drop(send(&socket, &Reply::Trying(trial.into()))));
        send(&socket, &Reply::Ran(report))?;
    }
}
