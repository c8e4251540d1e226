//! The routes that show and cancel jobs.

use super::reply::{json, query};
use super::routes::{PathName, Shared};
use crate::job::Job;
use crate::service::{QueueDepth, Service};
use crate::{JobReport, JobState, Result, ServiceError};
use axum::extract::State;
use axum::response::Response;
use hyper::Uri;
use proofrack_engine::Error;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};

/// How many open jobs, and how many that have ended, the list shows.
const LISTED_JOBS: usize = 25;

#[derive(Serialize, ToSchema)]
struct Jobs {
    queue: QueueDepth,
    /// The 25 open jobs that are running or next in line, and the last 25 to end, without their proofs.
    jobs: Vec<JobReport>,
}

/// Show the queue and recent jobs
#[utoipa::path(get, path = "/v1/jobs", operation_id = "listJobs", responses((status = OK, body = Jobs)))]
pub(super) async fn list(State(service): Shared) -> Response {
    let (mut open, ended) = (service.jobs.open(), service.jobs.ended(LISTED_JOBS));
    open.sort_by_cached_key(|job| {
        (job.report().state != JobState::Running, Reverse(job.submission.priority))
    });
    let jobs =
        open.iter().take(LISTED_JOBS).rev().chain(&ended).map(|job| job.current().without_proof()).collect();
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
    service.jobs.find(id).ok_or_else(ServiceError::no_such_job)
}
