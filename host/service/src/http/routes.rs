//! What each route does. `openapi.json` describes them.

use super::Site;
use super::reply::{self, JSON, Reply};
use super::submit::{Content, submit};
use crate::service::{Service, blocking};
use crate::{Problem, Refusal};
use hyper::body::Incoming;
use hyper::header::{ALLOW, HeaderValue};
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;
use proofrack_engine::{BackendStatus, Error, NamedKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::Arc;

/// How many open jobs, and how many that have ended, the list shows.
const LISTED_JOBS: usize = 25;

/// The files that hold no secret, and so need no token.
const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/status.js", "text/javascript; charset=utf-8", include_str!("../../page/status.js")),
    ("/status.css", "text/css; charset=utf-8", include_str!("../../page/status.css")),
    ("/openapi.json", JSON, include_str!("../../openapi.json")),
];

#[derive(Clone, Copy)]
enum Route<'a> {
    File { content_type: &'static str, text: &'static str },
    Health,
    Metrics,
    Backends,
    Reload,
    Keys,
    Preload(&'a str),
    Evict(&'a str),
    Jobs,
    Job(&'a str),
    Commit2,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        if let Some((_, content_type, text)) = FILES.into_iter().find(|(name, ..)| *name == path) {
            return Some(Self::File { content_type, text });
        }
        Some(match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["healthz"] => Self::Health,
            ["metrics"] => Self::Metrics,
            ["v1", "backends"] => Self::Backends,
            ["v1", "reload"] => Self::Reload,
            ["v1", "keys"] => Self::Keys,
            ["v1", "keys", name, "preload"] => Self::Preload(name),
            ["v1", "keys", name, "evict"] => Self::Evict(name),
            ["v1", "jobs"] => Self::Jobs,
            ["v1", "jobs", id] => Self::Job(id),
            ["v1", "filecoin", "commit2"] => Self::Commit2,
            _ => return None,
        })
    }

    fn methods(self) -> &'static str {
        match self {
            Self::Reload | Self::Preload(_) | Self::Evict(_) | Self::Commit2 => "POST",
            Self::Jobs => "GET, HEAD, POST",
            Self::Job(_) => "GET, HEAD, DELETE",
            _ => "GET, HEAD",
        }
    }
}

/// A parameter that the route does not know is an error: a misspelt `deadline_ms` must not pass for none.
pub(super) fn query<T: DeserializeOwned>(request: &Request<Incoming>) -> Result<T, Problem> {
    serde_urlencoded::from_str(request.uri().query().unwrap_or_default())
        .map_err(|cause| Problem::bad_input(format_args!("the query is wrong: {cause}")))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wait {
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Where {
    backend: Option<String>,
}

pub(super) async fn answer(site: &Site, request: Request<Incoming>) -> Reply {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let route = Route::of(&path);
    dispatch(site, route, request).await.unwrap_or_else(|problem| {
        site.service.metrics.count_refusal(problem.kind);
        let mut reply = reply::refusal(&problem);
        let allowed = route.filter(|_| reply.status() == StatusCode::METHOD_NOT_ALLOWED);
        reply.headers_mut().extend(allowed.map(|route| (ALLOW, HeaderValue::from_static(route.methods()))));
        reply
    })
}

async fn dispatch(
    site: &Site,
    route: Option<Route<'_>>,
    request: Request<Incoming>,
) -> Result<Reply, Problem> {
    site.guard.check_site(request.headers())?;
    if !matches!(route, Some(Route::File { .. } | Route::Health)) {
        site.guard.check_token(request.headers())?;
    }
    let route =
        route.ok_or_else(|| Refusal::NotFound.because("there is no such route; see /openapi.json"))?;
    let (service, method) = (Arc::clone(&site.service), request.method().as_str());
    if !route.methods().split(", ").any(|allowed| allowed == method) {
        return Err(Refusal::MethodNotAllowed.because(format_args!("this route takes {}", route.methods())));
    }
    Ok(match route {
        Route::File { content_type, text } => reply::bytes(content_type, text),
        Route::Health => health(&service),
        Route::Metrics => {
            let text = service.metrics.render(&service.ledger.depth(), &service.rack.engine().status());
            reply::bytes("text/plain; version=0.0.4; charset=utf-8", text)
        }
        Route::Backends => reply::json(&json!({ "backends": service.rack.engine().status() })),
        Route::Reload => reply::json(&blocking(move || service.reload()).await?),
        Route::Keys => {
            let backends = service.rack.engine().status();
            reply::json(
                &json!({ "keys": Vec::from_iter(service.rack.keys().iter().map(|key| describe(key, &backends))) }),
            )
        }
        Route::Preload(name) => {
            let Where { backend } = query(&request)?;
            change_key(service, name, move |service, key| service.preload(key, backend.as_deref()).map(drop))
                .await?
        }
        Route::Evict(name) => {
            let evict = |service: &Service, key: &NamedKey| {
                service.rack.evict(key);
                Ok(())
            };
            change_key(service, name, evict).await?
        }
        Route::Jobs if method == "POST" => submit(&service, Content::Witness, request).await?,
        Route::Commit2 => submit(&service, Content::Sector, request).await?,
        Route::Jobs => {
            let (open, ended) = (service.ledger.open_jobs(), service.ledger.ended_jobs(LISTED_JOBS));
            let jobs =
                open.iter().take(LISTED_JOBS).rev().chain(&ended).map(|job| job.report().without_proof());
            reply::json(&json!({ "queue": service.ledger.depth(), "jobs": Vec::from_iter(jobs) }))
        }
        Route::Job(id) => {
            let unknown = || Refusal::NotFound.because("there is no such job, or its result has expired");
            let (job, Wait { wait }) = (service.ledger.job(id).ok_or_else(unknown)?, query(&request)?);
            if method == "DELETE" {
                service.give_up(&job, Error::Cancelled.into());
            } else if wait {
                job.ended().await;
            }
            reply::json(&*job.collect())
        }
    })
}

fn health(service: &Service) -> Reply {
    let reason = service.unready();
    let status = if reason.is_none() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    reply::with_status(status, reply::json(&json!({ "ready": reason.is_none(), "reason": reason })))
}

async fn change_key(
    service: Arc<Service>,
    name: &str,
    change: impl FnOnce(&Service, &NamedKey) -> Result<(), Problem> + Send + 'static,
) -> Result<Reply, Problem> {
    let key = service.key(name)?;
    blocking(move || {
        change(&service, &key).map(|()| reply::json(&describe(&key, &service.rack.engine().status())))
    })
    .await
}

fn describe(key: &NamedKey, backends: &[BackendStatus]) -> Value {
    let mut resident = Vec::new();
    for backend in backends {
        for (index, worker) in backend.workers.iter().enumerate() {
            let copies = worker.keys.iter().filter(|copy| copy.name.as_deref() == Some(key.name()));
            resident.extend(
                copies.map(|copy| json!({ "backend": backend.name, "worker": index, "bytes": copy.bytes })),
            );
        }
    }
    let shape = key.shape();
    json!({ "name": key.name(), "curve": shape.curve, "constraints": shape.constraints, "resident": resident })
}
