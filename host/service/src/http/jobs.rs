//! The routes that submit, show and cancel jobs.

use super::reply::{json, query};
use super::routes::{PathName, Shared};
use crate::job::Job;
use crate::service::{QueueDepth, Service};
use crate::upload::Upload;
use crate::{InputKind, JobReport, Result, ServiceError, ServiceErrorKind, Submission, millis};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::header::{HeaderValue, LOCATION};
use hyper::{StatusCode, Uri};
use proofrack_engine::{Error, Priority};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{IntoParams, IntoResponses, ToSchema};

/// How many open jobs, and how many that have ended, the list shows.
const LISTED_JOBS: usize = 25;

/// A body's buffer starts at this size and grows by this factor, up to the length that its request declares.
const FIRST_BUFFER_BYTES: usize = 1 << 20;
const BUFFER_GROWTH: usize = 16;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SubmitQuery {
    /// The key's name. A witness needs it, and Filecoin's inputs name their own.
    key: Option<String>,
    /// For commit phase 2, with `sector`: the miner's id. The two and the ticket must give the replica id.
    miner: Option<u64>,
    /// For commit phase 2, with `miner`: the sector's number.
    sector: Option<u64>,
    #[serde(default)]
    priority: Priority,
    /// Use this backend, and do not fall back.
    backend: Option<String>,
    /// Fail the job if it has no proof this long after it arrived.
    deadline_ms: Option<u32>,
    /// Reply once the job has ended.
    #[serde(default)]
    wait: bool,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
struct SubmitHeaders {
    /// A request with the same one gets the same job, for as long as that is kept.
    #[param(rename = "Idempotency-Key", min_length = 1, max_length = 255)]
    idempotency_key: Option<String>,
}

#[derive(IntoResponses)]
#[allow(dead_code, reason = "it only describes the replies")]
enum Submitted {
    /// The job has ended, with or without a proof.
    #[response(status = OK)]
    Ended(JobReport),
    /// The job is accepted. Location has its path.
    #[response(status = ACCEPTED)]
    Accepted(JobReport),
}

/// Submit a job
#[utoipa::path(
    post,
    path = "/v1/jobs",
    operation_id = "submitJob",
    params(SubmitQuery, SubmitHeaders),
    responses(Submitted),
    request_body(
        description = "A .wtns file, or a packed witness.",
        content_type = "application/octet-stream"
    )
)]
pub(super) async fn submit_witness(State(service): Shared, request: Request) -> Result<Response> {
    submit(&service, InputKind::Witness, request).await
}

/// Submit Filecoin's commit phase 2 of one sector, as a job
#[utoipa::path(
    post,
    path = "/v1/filecoin/commit2",
    operation_id = "submitSector",
    params(SubmitQuery, SubmitHeaders),
    responses(Submitted),
    request_body(description = "The output of commit phase 1.", content_type = "application/json")
)]
pub(super) async fn submit_sector(State(service): Shared, request: Request) -> Result<Response> {
    submit(&service, InputKind::Commit1, request).await
}

/// Submit a Filecoin WindowPoSt, as a job
#[utoipa::path(
    post,
    path = "/v1/filecoin/window-post",
    operation_id = "submitWindowPost",
    params(SubmitQuery, SubmitHeaders),
    responses(Submitted),
    request_body(
        description = "Its proof_type, randomness and vanilla_proofs.",
        content_type = "application/json"
    )
)]
pub(super) async fn submit_window_post(State(service): Shared, request: Request) -> Result<Response> {
    submit(&service, InputKind::WindowPost, request).await
}

/// Submit a Filecoin WinningPoSt, as a job
#[utoipa::path(
    post,
    path = "/v1/filecoin/winning-post",
    operation_id = "submitWinningPost",
    params(SubmitQuery, SubmitHeaders),
    responses(Submitted),
    request_body(
        description = "Its proof_type, randomness and vanilla_proofs.",
        content_type = "application/json"
    )
)]
pub(super) async fn submit_winning_post(State(service): Shared, request: Request) -> Result<Response> {
    submit(&service, InputKind::WinningPost, request).await
}

/// Submit a Filecoin SnapDeals update of one sector, as a job
#[utoipa::path(
    post,
    path = "/v1/filecoin/snap",
    operation_id = "submitSnap",
    params(SubmitQuery, SubmitHeaders),
    responses(Submitted),
    request_body(
        description = "Its proof_type, three commitments and vanilla_proofs.",
        content_type = "application/json"
    )
)]
pub(super) async fn submit_snap(State(service): Shared, request: Request) -> Result<Response> {
    submit(&service, InputKind::Snap, request).await
}

async fn submit(service: &Arc<Service>, input: InputKind, request: Request) -> Result<Response> {
    let SubmitQuery { key, miner, sector, priority, backend, deadline_ms, wait } = query(request.uri())?;
    let key = match (input, key) {
        (InputKind::Witness, key) => key.ok_or("missing field `key`"),
        (_, Some(_)) => Err("a sector's proof type names its `key`"),
        (_, None) => Ok(String::new()),
    };
    let miner_and_sector = match (input, miner, sector) {
        (_, None, None) | (InputKind::Commit1, Some(_), Some(_)) => Ok(miner.zip(sector)),
        _ => Err("`miner` and `sector` go together, and only with commit phase 2"),
    };
    let wrong = |cause| ServiceError::bad_input(format_args!("the query is wrong: {cause}"));
    let (key, miner_and_sector) = (key.map_err(wrong)?, miner_and_sector.map_err(wrong)?);
    let headers = SubmitHeaders {
        idempotency_key: request.headers().get("idempotency-key").map(idempotency_key).transpose()?,
    };
    let body = request.into_body();
    check_length(service, body.size_hint().lower())?;
    let mut upload = Upload::begin(
        service,
        Submission { key, priority, backend, deadline_ms, input, miner_and_sector },
        headers.idempotency_key,
    )?;
    let bytes = receive(service, body, &mut upload).await?;
    let job = upload.finish(bytes, wait).await?;
    if wait {
        job.ended().await;
    }
    let report = job.collect();
    let status = if report.state.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok((status, [(LOCATION, format!("/v1/jobs/{}", job.id))], json(&*report)).into_response())
}

fn idempotency_key(value: &HeaderValue) -> Result<String> {
    let key = value.to_str().ok().filter(|key| (1..=255).contains(&key.len())).map(String::from);
    key.ok_or_else(|| ServiceError::bad_input("an Idempotency-Key has 1 to 255 ASCII characters"))
}

fn check_length(service: &Service, bytes: u64) -> Result<()> {
    let most = service.settings.service.max_body.0.min(service.settings.service.max_queued.0);
    if bytes > most {
        return Err(ServiceError::new(
            ServiceErrorKind::TooLarge,
            format_args!("a body may have at most {most} bytes"),
        ));
    }
    Ok(())
}

/// A declared length that has no room is refused before the body is read, but only what has arrived takes room.
async fn receive(service: &Service, mut body: Body, upload: &mut Upload) -> Result<Vec<u8>> {
    let declared = body.size_hint().lower();
    upload.reserve(declared).and_then(|()| upload.reserve(0))?;
    let idle_timeout = millis(service.settings.service.idle_timeout_ms);
    let stalled = |_| ServiceError::new(ServiceErrorKind::Timeout, "the body stopped coming");
    let mut bytes = Vec::new();
    while let Some(frame) = tokio::time::timeout(idle_timeout, body.frame()).await.map_err(stalled)? {
        let frame =
            frame.map_err(|cause| ServiceError::bad_input(format_args!("the body is broken: {cause}")))?;
        let Some(part) = frame.data_ref() else { continue };
        let length = bytes.len() + part.len();
        check_length(service, length as u64).and_then(|()| upload.reserve(length as u64))?;
        if length > bytes.capacity() {
            let capacity =
                (BUFFER_GROWTH * length).max(FIRST_BUFFER_BYTES).min(declared as usize).max(length);
            let no_room = |cause| proofrack_formats::Error::no_room("the request", "the body", cause);
            bytes.try_reserve(capacity - bytes.len()).map_err(no_room)?;
        }
        bytes.extend_from_slice(part);
    }
    Ok(bytes)
}

#[derive(Serialize, ToSchema)]
struct Jobs {
    queue: QueueDepth,
    /// The 25 oldest open jobs and the last 25 to end, without their proofs.
    jobs: Vec<JobReport>,
}

/// Show the queue and recent jobs
#[utoipa::path(get, path = "/v1/jobs", operation_id = "listJobs", responses((status = OK, body = Jobs)))]
pub(super) async fn list(State(service): Shared) -> Response {
    let (open, ended) = (service.jobs.open(), service.jobs.ended(LISTED_JOBS));
    let jobs =
        open.iter().take(LISTED_JOBS).rev().chain(&ended).map(|job| job.report().without_proof()).collect();
    json(&Jobs { queue: service.depth(), jobs })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ShowQuery {
    /// Reply once the job has ended.
    #[serde(default)]
    wait: bool,
}

/// Show a job
#[utoipa::path(
    get, path = "/v1/jobs/{id}", operation_id = "getJob",
    params(("id" = String, Path), ShowQuery), responses((status = OK, body = JobReport))
)]
pub(super) async fn show(State(service): Shared, id: PathName, uri: Uri) -> Result<Response> {
    let job = find(&service, &id?)?;
    if query::<ShowQuery>(&uri)?.wait {
        job.ended().await;
    }
    Ok(json(&*job.collect()))
}

/// Cancel a job. One that has ended is unchanged
#[utoipa::path(
    delete, path = "/v1/jobs/{id}", operation_id = "cancelJob",
    params(("id" = String, Path)), responses((status = OK, body = JobReport))
)]
pub(super) async fn cancel(State(service): Shared, id: PathName) -> Result<Response> {
    let job = find(&service, &id?)?;
    service.give_up(&job, Error::cancelled().into());
    Ok(json(&*job.collect()))
}

fn find(service: &Service, id: &str) -> Result<Arc<Job>> {
    let unknown =
        || ServiceError::new(ServiceErrorKind::NotFound, "there is no such job, or its result has expired");
    service.jobs.find(id).ok_or_else(unknown)
}
