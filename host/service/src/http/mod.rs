//! The service over HTTP/1.1.

mod guard;
mod jobs;
mod openapi;
mod reply;
mod routes;
mod submit;

pub(crate) use guard::Guard;
pub(crate) use reply::ErrorReply;

use crate::address::Stream;
use crate::server::{Closing, LINGER, Protocol};
use crate::service::Service;
use crate::{InputKind, ServiceError, job_log, millis};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::Service as _;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

pub(crate) struct Http {
    service: Arc<Service>,
    guard: Guard,
    router: TowerToHyperService<axum::Router>,
}

impl Http {
    pub(crate) fn new(service: &Arc<Service>, guard: Guard) -> Self {
        let router = TowerToHyperService::new(routes::router().with_state(Arc::clone(service)));
        Self { service: Arc::clone(service), guard, router }
    }

    /// With a `refusal`, that is the answer to any request.
    async fn answer(
        &self,
        request: Request<Incoming>,
        refusal: Option<&ServiceError>,
    ) -> Result<Response, Infallible> {
        let job_uri = is_job(&request).then(|| request.uri().clone());
        let response = match refusal.cloned().map_or_else(|| self.check(&request), Err) {
            Ok(()) => self.router.call(request).await?,
            Err(error) => error.into_response(),
        };
        if let Some(error) = response.extensions().get::<ServiceError>() {
            self.service.metrics.count_refusal(error.kind);
            job_uri.inspect(|uri| job_log::refused(&format!("POST {uri}"), error));
        }
        Ok((reply::COMMON_HEADERS, response).into_response())
    }

    fn check(&self, request: &Request<Incoming>) -> crate::Result<()> {
        let is_open = routes::OPEN_PATHS.contains(&request.uri().path());
        self.guard.check_site(request.headers())?;
        if is_open { Ok(()) } else { self.guard.check_token(request.headers()) }
    }
}

fn is_job(request: &Request<Incoming>) -> bool {
    let mut kinds = [InputKind::Witness].into_iter().chain(InputKind::FILECOIN);
    request.method() == Method::POST && kinds.any(|kind| kind.path() == request.uri().path())
}

impl Protocol for Http {
    async fn serve(self: Arc<Self>, mut stream: Box<dyn Stream>, mut closing: Closing) {
        {
            let answer = service_fn(|request| self.answer(request, None));
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(millis(self.service.settings.service.idle_timeout_ms));
            let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), answer));
            // A broken connection is its client's business.
            tokio::select! {
                _ = connection.as_mut() => {}
                _ = closing.changed() => {
                    connection.as_mut().graceful_shutdown();
                    return drop(connection.await);
                }
            }
        }
        linger(stream).await;
    }

    async fn turn_away(self: Arc<Self>, mut stream: Box<dyn Stream>, refusal: ServiceError) {
        let mut builder = http1::Builder::new();
        builder.keep_alive(false);
        let answer = service_fn(|request| self.answer(request, Some(&refusal)));
        let _ = timeout(LINGER, builder.serve_connection(TokioIo::new(&mut stream), answer)).await;
        linger(stream).await;
    }
}

/// Closing a connection on a body that is still coming would reset it, and the client would never see why it was refused.
async fn linger(mut stream: Box<dyn Stream>) {
    let discard = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, discard).await;
}
