//! The routes that take jobs: one for each kind of input.

use super::reply::{json, query};
use super::routes::Shared;
use crate::service::Service;
use crate::upload::{Payload, Upload};
use crate::{InputKind, JobReport, Result, ServiceError, ServiceErrorKind, Submission, millis};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::header::{HeaderValue, LOCATION};
use proofrack_engine::Priority;
use serde::Deserialize;
use std::sync::Arc;
use utoipa::{IntoParams, IntoResponses};

/// A body's buffer starts at this size and grows by this factor, up to the length that its request declares.
const FIRST_BUFFER_BYTES: usize = 1 << 20;
const BUFFER_GROWTH: usize = 16;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SubmitQuery {
    /// The key's name. A witness needs it, and Filecoin's inputs name their own.
    key: Option<String>,
    /// For Filecoin: the miner's id. Commit phase 2 needs `sector` with it, and checks its replica id against them.
    miner: Option<u64>,
    /// For Filecoin: the sector's number.
    sector: Option<u64>,
    /// What to call the job in the status and the log. Only its first 200 characters are kept.
    label: Option<String>,
    /// By default urgent for a WinningPoSt, high for a WindowPoSt, and otherwise normal.
    priority: Option<Priority>,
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

/// Declares the route for each kind of input, and its part of `/openapi.json`.
macro_rules! submit_routes {
    ($($name:ident: $kind:ident, $operation:tt, $summary:tt, [$($content_type:tt),+], $body:tt;)*) => {$(
        #[utoipa::path(
            post,
            path = InputKind::$kind.path(),
            operation_id = $operation,
            summary = $summary,
            params(SubmitQuery, SubmitHeaders),
            responses(Submitted),
            request_body(description = $body, content($(($content_type)),+))
        )]
        pub(super) async fn $name(State(service): Shared, request: Request) -> Result<Response> {
            submit(&service, InputKind::$kind, request).await
        }
    )*};
}

submit_routes! {
    witness: Witness, "submitJob", "Submit a job",
        ["application/octet-stream", "application/json"],
        "A .wtns file or a packed witness. For a key that has a `witness` in the config, also the circuit's input.";
    sector: Commit1, "submitSector", "Submit Filecoin's commit phase 2 of one sector, as a job",
        ["application/json"], "The output of commit phase 1.";
    window_post: WindowPost, "submitWindowPost", "Submit a Filecoin WindowPoSt, as a job",
        ["application/json"], "Its proof_type, randomness and vanilla_proofs.";
    winning_post: WinningPost, "submitWinningPost", "Submit a Filecoin WinningPoSt, as a job",
        ["application/json"], "Its proof_type, randomness and vanilla_proofs.";
    snap: Snap, "submitSnap", "Submit a Filecoin SnapDeals update of one sector, as a job",
        ["application/json"], "Its proof_type, three commitments and vanilla_proofs.";
}

async fn submit(service: &Arc<Service>, input: InputKind, request: Request) -> Result<Response> {
    let SubmitQuery { key, miner, sector, label, priority, backend, deadline_ms, wait } =
        query(request.uri())?;
    let key = match (input, key) {
        (InputKind::Witness, key) => key.ok_or("missing field `key`"),
        (_, Some(_)) => Err("a sector's proof type names its `key`"),
        (_, None) => Ok(String::new()),
    };
    let priority = priority.unwrap_or(input.default_priority());
    let submission = key
        .map(|key| Submission { key, priority, backend, deadline_ms, input, label, ..Submission::default() })
        .and_then(|submission| submission.about(miner, sector))
        .map_err(|cause| ServiceError::bad_input(format_args!("the query is wrong: {cause}")))?;
    let headers = SubmitHeaders {
        idempotency_key: request.headers().get("idempotency-key").map(idempotency_key).transpose()?,
    };
    let body = request.into_body();
    check_length(service, body.size_hint().lower())?;
    let mut upload = Upload::begin(service, submission, headers.idempotency_key)?;
    let bytes = receive(service, body, &mut upload).await?;
    let job = upload.finish(Payload::Body(bytes), wait).await?;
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
    let most = service.settings.service.largest_body();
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
