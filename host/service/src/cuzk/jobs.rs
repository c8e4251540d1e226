//! From the protocol's message to a job of the service, which lasts only as long as its caller does.

use super::schema::{self, job};
use crate::job::Job;
use crate::service::Service;
use crate::upload::{Payload, Upload};
use crate::{FilecoinFields, InputKind, Result, ServiceError, ServiceErrorKind, Submission};
use proofrack_engine::Priority;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::oneshot;

/// It is kept with the job's result. Curio's have about 50 bytes.
const MAX_REQUEST_ID_BYTES: usize = 1024;

/// What the call that brings a job waits for. If the call ends before that has come, the job is cancelled.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    WaitsForId,
    /// With the call's deadline, which is then the job's.
    WaitsForEnd(Option<Instant>),
}

pub(super) async fn submit(service: &Arc<Service>, message: schema::Job, caller: Caller) -> Result<Arc<Job>> {
    let submission = submission_of(&message, caller)?;
    let label = submission.shown_label().map(|label| format!("{label}: ")).unwrap_or_default();
    let outcome = run(service, submission, message, caller).await;
    outcome.map_err(|error| ServiceError { message: label + &error.message, ..error })
}

async fn run(
    service: &Arc<Service>,
    submission: Submission,
    message: schema::Job,
    caller: Caller,
) -> Result<Arc<Job>> {
    let mut upload = Upload::begin(service, submission, None)?;
    upload.reserve(prost::Message::encoded_len(&message) as u64)?;
    let (service, (mut reply, answer)) = (Arc::clone(service), oneshot::channel());
    // A call that ends drops its future, and with it `answer`. This task outlives it, to cancel the job.
    tokio::spawn(async move {
        let outcome = upload.finish(Payload::Fields(fields_of(message).into()), false).await;
        if let (Ok(job), Caller::WaitsForEnd(_)) = (&outcome, caller) {
            tokio::select! {
                () = job.ended() => {}
                () = reply.closed() => {}
            }
        }
        if let Err(Ok(job)) = reply.send(outcome) {
            let reason = "its caller has gone, or has stopped waiting";
            service.give_up(&job, ServiceError::new(ServiceErrorKind::Cancelled, reason));
        }
    });
    answer.await.unwrap_or_else(|_| Err(ServiceError::panicked()))
}

fn submission_of(message: &schema::Job, caller: Caller) -> Result<Submission> {
    let out_of_range = |field: &str, value: i32, range: &str| {
        Err(ServiceError::bad_input(format_args!("`{field}` is {value}, and must be from {range}")))
    };
    let input = match job::Kind::try_from(message.proof_kind) {
        Ok(job::Kind::Porep) => InputKind::Commit1,
        Ok(job::Kind::Snap) => InputKind::Snap,
        Ok(job::Kind::WindowPost) => InputKind::WindowPost,
        Ok(job::Kind::WinningPost) => InputKind::WinningPost,
        Ok(job::Kind::Unset) | Err(_) => return out_of_range("proof_kind", message.proof_kind, "1 to 4"),
    };
    let priority = match job::Priority::try_from(message.priority) {
        Ok(job::Priority::Unset) => input.default_priority(),
        Ok(job::Priority::Low) => Priority::Low,
        Ok(job::Priority::Normal) => Priority::Normal,
        Ok(job::Priority::High) => Priority::High,
        Ok(job::Priority::Urgent) => Priority::Urgent,
        Err(_) => return out_of_range("priority", message.priority, "0 to 4"),
    };
    if message.request_id.len() > MAX_REQUEST_ID_BYTES {
        let rule = format!("`request_id` may have at most {MAX_REQUEST_ID_BYTES} bytes");
        return Err(ServiceError::bad_input(rule));
    }
    let deadline_ms = match caller {
        Caller::WaitsForEnd(Some(end)) => {
            end.saturating_duration_since(Instant::now()).as_millis().try_into().ok()
        }
        _ => None,
    };
    let miner = Some(message.miner_id).filter(|&id| id != 0);
    // A sector's number may be 0, so it counts as given with the miner. A PoSt is not about one sector.
    let sector = miner.and(Some(message.sector_number));
    let sector = sector.filter(|_| matches!(input, InputKind::Commit1 | InputKind::Snap));
    let request_id = Some(message.request_id.clone());
    Submission {
        input,
        priority,
        deadline_ms,
        label: request_id.clone(),
        request_id,
        ..Submission::default()
    }
    .about(miner, sector)
    .map_err(ServiceError::bad_input)
}

fn fields_of(message: schema::Job) -> FilecoinFields {
    FilecoinFields {
        commit1: message.vanilla_proof,
        proof_type: message.registered_proof,
        vanilla_proofs: message.vanilla_proofs,
        randomness: message.randomness,
        partition_index: message.partition_index,
        comm_r_old: message.comm_r_old,
        comm_r_new: message.comm_r_new,
        comm_d_new: message.comm_d_new,
    }
}

pub(super) fn came_by_cuzk(job: &Job) -> bool {
    job.submission.request_id.is_some()
}

/// The job of this id. cuzk's own ids are the clients' `request_id`s, so one of those serves too, if no two jobs have it.
pub(super) fn find(service: &Service, id: &str) -> Result<Arc<Job>> {
    if let Some(job) = service.jobs.find(id).filter(|job| came_by_cuzk(job)) {
        return Ok(job);
    }
    let mut found = if id.is_empty() { Vec::new() } else { service.jobs.with_request_id(id) };
    if found.len() > 1 {
        let count = found.len();
        let advice = format!("{count} jobs have that request_id: give the job_id that SubmitProof returned");
        return Err(ServiceError::bad_input(advice));
    }
    found.pop().ok_or_else(ServiceError::no_such_job)
}

/// How many open jobs are ahead of one.
pub(super) fn position(service: &Service, job: &Job) -> u32 {
    let rank = |job: &Job| (Reverse(job.submission.priority), job.arrival_ns);
    service.jobs.open().iter().filter(|other| rank(other) < rank(job)).count() as u32
}
