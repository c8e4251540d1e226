//! The service's devices, keys and queue, as the protocol has them.

use super::schema::StatusReply;
use super::schema::status_reply::{self, Gpu, Queue, key::Tier};
use super::{jobs, keys};
use crate::job::Job;
use crate::service::Service;
use crate::{InputKind, JobState};
use proofrack_engine::{BackendStatus, DeviceChoice};
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

pub(super) fn of(service: &Service, uptime: Duration) -> StatusReply {
    let (backends, open) = (service.prover.engine().status(), service.jobs.open());
    let queue = |kind| {
        let of_kind = || open.iter().filter(move |job| job.submission.input == kind);
        let count = |state| of_kind().filter(|job| job.report().state == state).count() as u32;
        let proof_kind = queue_name(kind).into();
        Queue { proof_kind, pending: count(JobState::Queued), in_progress: count(JobState::Running) }
    };
    StatusReply {
        gpus: backends.iter().flat_map(|backend| gpus(backend, &open)).collect(),
        loaded_srs: loaded_keys(service, &backends, &open),
        queues: InputKind::FILECOIN.map(queue).into(),
        total_proofs_completed: service.metrics.jobs_that_ended(JobState::Done),
        total_proofs_failed: service.metrics.jobs_that_ended(JobState::Failed),
        uptime_seconds: uptime.as_secs(),
        ..StatusReply::default()
    }
}

fn queue_name(kind: InputKind) -> &'static str {
    match kind {
        InputKind::Commit1 => "porep-c2",
        InputKind::Snap => "snap-update",
        InputKind::WindowPost => "window-post",
        InputKind::WinningPost => "winning-post",
        _ => "",
    }
}

fn gpus(backend: &BackendStatus, open: &[Arc<Job>]) -> Vec<Gpu> {
    // A job's report has its backend, but not its worker.
    let current = open
        .iter()
        .filter(|job| backend.workers.len() == 1 && jobs::came_by_cuzk(job) && job.is_on_a_worker())
        .filter(|job| job.report().backend.as_ref() == Some(&backend.name))
        .min_by_key(|job| Reverse(job.submission.priority));
    let workers = backend.workers.iter().enumerate();
    let with_devices = workers.filter(|(_, it)| it.device_memory.is_some() || !it.devices.is_empty());
    Vec::from_iter(with_devices.map(|(index, worker)| {
        let (held, free) = worker.device_memory.map_or((0, 0), |it| (it.held_bytes, it.free_bytes));
        Gpu {
            ordinal: match worker.devices.first() {
                Some(DeviceChoice::Index(ordinal)) => *ordinal,
                _ => index as u32,
            },
            name: format!("{}/{index}", backend.name),
            vram_total_bytes: held.saturating_add(free),
            vram_free_bytes: free,
            current_job_id: current.map(|job| job.id.clone()).unwrap_or_default(),
            current_proof_kind: current.map_or("", |job| queue_name(job.submission.input)).into(),
        }
    }))
}

fn loaded_keys(service: &Service, backends: &[BackendStatus], open: &[Arc<Job>]) -> Vec<status_reply::Key> {
    let named = service.prover.named_keys();
    let describe = |(circuit_id, name): (String, String)| {
        let (_, key) = named.iter().find(|(known, _)| *known == name)?;
        let held = keys::resident_bytes(key, backends);
        (held.is_some() || key.is_loaded()).then(|| status_reply::Key {
            circuit_id,
            tier: if held.is_some() { Tier::Hot } else { Tier::Warm }.into(),
            size_bytes: held.unwrap_or(0),
            ref_count: open.iter().filter(|job| job.submission.key == key.name()).count() as u32,
        })
    };
    keys::names().filter_map(describe).collect()
}
