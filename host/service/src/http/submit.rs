//! `POST /v1/jobs` and `/v1/filecoin/commit2`. All that can refuse a job without its body comes before the body is read.

use super::reply::{self, Reply};
use super::routes::query;
use crate::job::{Idempotency, Job};
use crate::ledger::Ticket;
use crate::service::{Arrival, Service, as_retry, blocking};
use crate::{Order, Problem, Refusal, millis, new_id};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{HeaderValue, LOCATION};
use hyper::{Request, StatusCode};
use proofrack_engine::Priority;
use proofrack_plugin_api::now_ns;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::sync::Arc;

const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    key: Option<String>,
    #[serde(default)]
    priority: Priority,
    backend: Option<String>,
    deadline_ms: Option<u32>,
    #[serde(default)]
    wait: bool,
}

/// What a request's body is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Witness,
    /// The output of Filecoin's commit phase 1.
    Sector,
}

pub(super) async fn submit(
    service: &Arc<Service>,
    content: Content,
    request: Request<Incoming>,
) -> Result<Reply, Problem> {
    let Parameters { key, priority, backend, deadline_ms, wait } = query(&request)?;
    match (content, &key) {
        (Content::Witness, None) => {
            return Err(Problem::bad_input("the query is wrong: missing field `key`"));
        }
        (Content::Sector, Some(_)) => {
            return Err(Problem::bad_input("the query is wrong: a sector's proof type names its `key`"));
        }
        _ => {}
    }
    let order = Order { key: key.unwrap_or_default(), priority, backend, deadline_ms };
    let mut upload = Upload::new(service, &order, request)?;
    // A retry needs no room, so it is answered even by a service that is full or stopping.
    let earlier =
        upload.idempotency.as_ref().and_then(|(key, _)| service.ledger.job_with_idempotency_key(key));
    let job = match (earlier, content) {
        (Some(earlier), _) => as_retry(earlier, upload.receive(|_| Ok(())).await?.as_ref())?,
        (None, Content::Witness) => take_witness(service, order, &mut upload).await?,
        (None, Content::Sector) => take_sector(service, order, &mut upload).await?,
    };
    if wait {
        job.ended().await;
    }
    let report = job.collect();
    let status = if report.state.is_final() { StatusCode::OK } else { StatusCode::ACCEPTED };
    let mut reply = reply::with_status(status, reply::json(&*report));
    let location = HeaderValue::try_from(format!("/v1/jobs/{}", job.id));
    reply.headers_mut().extend(location.map(|location| (LOCATION, location)));
    Ok(reply)
}

async fn take_witness(
    service: &Arc<Service>,
    order: Order,
    upload: &mut Upload<'_>,
) -> Result<Arc<Job>, Problem> {
    let (arrival_ns, (key, engine)) = (now_ns(), service.check(&order)?);
    let (ticket, witness, idempotency) = upload.keep(order.priority, "a witness (.wtns)").await?;
    let job = Job::new(new_id(), order, idempotency, arrival_ns);
    service.accept(Arrival { job, key, engine, ticket, witness }).await
}

async fn take_sector(
    service: &Arc<Service>,
    order: Order,
    upload: &mut Upload<'_>,
) -> Result<Arc<Job>, Problem> {
    let (arrival_ns, service) = (now_ns(), Arc::clone(service));
    service.sectors.reader()?;
    order.backend.as_deref().map_or(Ok(()), |name| service.rack.engine().check_backend(name))?;
    let (ticket, body, idempotency) = upload.keep(order.priority, "the output of commit phase 1").await?;
    blocking(move || {
        let sector = service.sectors.admit(&body, &service.rack)?;
        let job = Job::new(new_id(), Order { key: sector.name.clone(), ..order }, idempotency, arrival_ns);
        service.accept_sector(job, sector, ticket)
    })
    .await
}

/// A request's body, within the limits.
struct Upload<'a> {
    service: &'a Service,
    body: Incoming,
    idempotency: Option<(String, Sha256)>,
}

impl<'a> Upload<'a> {
    fn new(service: &'a Service, order: &Order, request: Request<Incoming>) -> Result<Self, Problem> {
        let read_key = |key: &HeaderValue| {
            let key = key.to_str().ok().filter(|key| (1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len()));
            key.map(String::from)
                .ok_or_else(|| Problem::bad_input("an Idempotency-Key has 1 to 255 ASCII characters"))
        };
        let key = request.headers().get("idempotency-key").map(read_key).transpose()?;
        // A client that retries may well ask for less time.
        let options = || format!("{:?}", (&order.key, order.priority, &order.backend));
        let idempotency = key.map(|key| (key, Sha256::new_with_prefix(options())));
        let upload = Self { service, body: request.into_body(), idempotency };
        upload.check_size(upload.body.size_hint().lower()).map(|()| upload)
    }

    fn check_size(&self, bytes: u64) -> Result<(), Problem> {
        let most = self.service.settings.max_body.0.min(self.service.settings.max_queued.0);
        if bytes > most {
            return Err(Refusal::TooLarge.because(format_args!("a body may have at most {most} bytes")));
        }
        Ok(())
    }

    /// Takes room in the queue for the body, and reads it.
    async fn keep(
        &mut self,
        priority: Priority,
        expected: &str,
    ) -> Result<(Ticket, Vec<u8>, Option<Idempotency>), Problem> {
        let (mut ticket, mut body) = (self.service.ledger.ticket(priority)?, Vec::<u8>::new());
        let declared = self.body.size_hint().lower();
        let mut make_room = |body: &mut Vec<u8>, more: usize| {
            ticket.resize(declared.max((body.len() + more) as u64))?;
            body.try_reserve(more)
                .map_err(|_| Refusal::Busy.because("the service has no memory for the body"))
        };
        make_room(&mut body, declared as usize)?;
        let idempotency = self
            .receive(|part| make_room(&mut body, part.len()).map(|()| body.extend_from_slice(part)))
            .await?;
        if body.is_empty() {
            return Err(Problem::bad_input(format_args!("the body is empty: it must be {expected}")));
        }
        Ok((ticket, body, idempotency))
    }

    async fn receive(
        &mut self,
        mut keep: impl FnMut(&[u8]) -> Result<(), Problem>,
    ) -> Result<Option<Idempotency>, Problem> {
        let (patience, mut bytes) = (millis(self.service.settings.idle_timeout_ms), 0);
        let stalled = |_| Refusal::Timeout.because("the body stopped coming");
        while let Some(frame) = tokio::time::timeout(patience, self.body.frame()).await.map_err(stalled)? {
            let frame =
                frame.map_err(|cause| Problem::bad_input(format_args!("the body is broken: {cause}")))?;
            let Some(part) = frame.data_ref() else { continue };
            bytes += part.len() as u64;
            self.check_size(bytes)?;
            keep(part)?;
            self.idempotency.iter_mut().for_each(|(_, digest)| digest.update(part));
        }
        Ok(self.idempotency.take().map(|(key, digest)| Idempotency { key, digest: digest.finalize().into() }))
    }
}
