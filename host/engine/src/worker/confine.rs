//! Keeps a plugin that ignores its settings to the devices and cores that the config gave it.

use super::Placement;
use proofrack_plugin_api::abi::{CAPABILITY_DEVICE_CHOICE, CAPABILITY_THREAD_BUDGET};
use proofrack_plugin_api::{Error, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// What a worker process is held to, before it loads its plugin.
#[derive(Serialize, Deserialize)]
pub(crate) struct Confinement {
    devices: Vec<u32>,
    cores: Option<usize>,
    /// Where those begin, counted round the cores that are allowed.
    first_core: usize,
}

impl Confinement {
    /// What a plugin with these capabilities needs, if anything. Its devices are renumbered as it will see them.
    pub(crate) fn take(placement: &mut Placement, first_core: usize, capabilities: u64) -> Option<Self> {
        let devices = match capabilities & CAPABILITY_DEVICE_CHOICE {
            0 => placement
                .devices
                .iter_mut()
                .zip(0..)
                .map(|(device, seen)| std::mem::replace(device, seen))
                .collect(),
            _ => Vec::new(),
        };
        let cores = placement.threads.filter(|_| capabilities & CAPABILITY_THREAD_BUDGET == 0);
        (cores.is_some() || !devices.is_empty()).then_some(Self { devices, cores, first_core })
    }

    /// Call it in a worker process only.
    pub(super) fn apply(&self) -> Result<()> {
        if !self.devices.is_empty() {
            let visible = narrow(std::env::var(VISIBLE_DEVICES).ok().as_deref(), &self.devices)?;
            // SAFETY: the process's only other thread is the watchdog, which never reads the environment.
            unsafe { std::env::set_var(VISIBLE_DEVICES, visible) };
        }
        let kept = self.cores.map_or(Ok(()), |count| keep_cores(self.first_core, count));
        kept.map_err(|cause| Error::failed(format!("cannot limit the worker's cores: {cause}")))
    }
}

/// The chosen devices, which are numbered within those that are visible already.
fn narrow(visible: Option<&str>, chosen: &[u32]) -> Result<String> {
    let name = |&index: &u32| match visible {
        None => Ok(index.to_string()),
        Some(list) => list.split(',').nth(index as usize).map(String::from).ok_or_else(|| {
            Error::unavailable(format!(
                "{VISIBLE_DEVICES} hides device {index}; change it, or `devices` in the config"
            ))
        }),
    };
    Ok(chosen.iter().map(name).collect::<Result<Vec<_>>>()?.join(","))
}

/// Threads that this one starts later inherit the limit.
fn keep_cores(first: usize, count: usize) -> rustix::io::Result<()> {
    let (allowed, mut kept) = (sched_getaffinity(None)?, CpuSet::new());
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    cores.iter().copied().cycle().skip(first % cores.len()).take(count).for_each(|core| kept.set(core));
    sched_setaffinity(None, &kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_chosen_among_those_that_are_visible() {
        assert_eq!(narrow(None, &[2, 0]).unwrap(), "2,0");
        assert_eq!(narrow(Some("5,GPU-ab"), &[1]).unwrap(), "GPU-ab");
        assert!(narrow(Some("5"), &[1]).is_err());
    }
}
