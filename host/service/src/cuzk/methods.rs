//! The protocol's eight methods.

use super::call::Deadline;
use super::jobs::{self, Caller};
use super::schema::proving_engine_server::ProvingEngine;
use super::schema::{
    self, AwaitRequest, CancelReply, CancelRequest, Empty, EvictReply, JobResult, KeyRequest,
};
use super::schema::{MetricsReply, PreloadReply, ProveReply, ProveRequest, StatusReply, SubmitReply};
use super::{keys, result, status};
use crate::service::{Service, blocking};
use crate::{JobState, ServiceError};
use proofrack_engine::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::{Request, Response, Status};

type Reply<T> = Result<Response<T>, Status>;

pub(super) struct Methods {
    service: Arc<Service>,
    started: Instant,
}

impl Methods {
    pub(super) fn new(service: &Arc<Service>) -> Self {
        Self { service: Arc::clone(service), started: Instant::now() }
    }
}

#[tonic::async_trait]
impl ProvingEngine for Methods {
    async fn prove(&self, request: Request<ProveRequest>) -> Reply<ProveReply> {
        let deadline = request.extensions().get().map(|Deadline(instant)| *instant);
        let no_job = || ServiceError::bad_input("the request has no job in its field `submit`");
        let message = request.into_inner().submit.ok_or_else(no_job)?;
        let job = jobs::submit(&self.service, message, Caller::WaitsForEnd(deadline)).await?;
        Ok(Response::new(ProveReply { result: Some(result::of(&job.collect())) }))
    }

    async fn submit_proof(&self, request: Request<schema::Job>) -> Reply<SubmitReply> {
        let job = jobs::submit(&self.service, request.into_inner(), Caller::WaitsForId).await?;
        let queue_position = jobs::position(&self.service, &job);
        Ok(Response::new(SubmitReply { job_id: job.id.clone(), queue_position, assigned_gpu: String::new() }))
    }

    async fn await_proof(&self, request: Request<AwaitRequest>) -> Reply<JobResult> {
        let AwaitRequest { job_id, timeout_ms } = request.into_inner();
        let job = jobs::find(&self.service, &job_id)?;
        let limit = if timeout_ms == 0 { Duration::MAX } else { Duration::from_millis(timeout_ms) };
        // The result says so if the job has not ended.
        let _ = tokio::time::timeout(limit, job.ended()).await;
        Ok(Response::new(result::of(&job.collect())))
    }

    async fn cancel_proof(&self, request: Request<CancelRequest>) -> Reply<CancelReply> {
        let job = jobs::find(&self.service, &request.into_inner().job_id)?;
        let was_running = job.report().state == JobState::Running;
        self.service.give_up(&job, Error::cancelled().into());
        Ok(Response::new(CancelReply { was_running }))
    }

    async fn get_status(&self, _: Request<Empty>) -> Reply<StatusReply> {
        Ok(Response::new(status::of(&self.service, self.started.elapsed())))
    }

    async fn get_metrics(&self, _: Request<Empty>) -> Reply<MetricsReply> {
        Ok(Response::new(MetricsReply { prometheus_text: self.service.render_metrics() }))
    }

    async fn preload_srs(&self, request: Request<KeyRequest>) -> Reply<PreloadReply> {
        let (service, id) = (Arc::clone(&self.service), request.into_inner().circuit_id);
        Ok(Response::new(blocking(move || keys::preload(&service, &id)).await?))
    }

    async fn evict_srs(&self, request: Request<KeyRequest>) -> Reply<EvictReply> {
        let (service, id) = (Arc::clone(&self.service), request.into_inner().circuit_id);
        Ok(Response::new(blocking(move || keys::evict(&service, &id)).await?))
    }
}
