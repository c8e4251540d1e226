//! The service over HTTP/1.1: connections, and their limits.

mod guard;
mod jobs;
mod openapi;
mod reply;
mod routes;

pub(crate) use guard::Guard;
pub(crate) use reply::ErrorReply;

use crate::address::{Listener, Stream};
use crate::service::Service;
use crate::{ServiceError, ServiceErrorKind, millis};
use axum::response::{IntoResponse, Response};
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::Service as _;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// How long a connection that is over goes on reading. Closing it on a body that is still coming would
/// reset it, and the client would never see why it was refused.
const LINGER: Duration = Duration::from_secs(2);

/// The connections over the limit that are being told so. Any more are just closed.
const MAX_TURNED_AWAY: usize = 64;

/// A failure to accept is a want of descriptors or memory, which takes a while to pass.
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub(crate) struct Server {
    /// Each task of the server holds a receiver.
    closing: watch::Sender<()>,
}

struct Handler {
    service: Arc<Service>,
    guard: Guard,
    router: TowerToHyperService<axum::Router>,
}

impl Handler {
    async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let is_open = routes::OPEN_PATHS.contains(&request.uri().path());
        let headers = request.headers();
        let allowed = self
            .guard
            .check_site(headers)
            .and_then(|()| if is_open { Ok(()) } else { self.guard.check_token(headers) });
        Ok(self.finish(match allowed {
            Ok(()) => self.router.call(request).await?,
            Err(error) => error.into_response(),
        }))
    }

    /// Counts a refusal, and adds the headers that every reply has.
    fn finish(&self, response: Response) -> Response {
        response.extensions().get().inspect(|kind| self.service.metrics.count_refusal(**kind));
        (reply::COMMON_HEADERS, response).into_response()
    }
}

impl Server {
    pub(crate) fn start(listener: Listener, guard: Guard, service: &Arc<Service>) -> Self {
        let (closing, is_closing) = watch::channel(());
        let router = TowerToHyperService::new(routes::router().with_state(Arc::clone(service)));
        let handler = Handler { service: Arc::clone(service), guard, router };
        tokio::spawn(accept(listener, Arc::new(handler), is_closing));
        Self { closing }
    }

    /// Lets the replies that are on their way go out.
    pub(crate) async fn close(self) {
        self.closing.send_replace(());
        // A client that does not read is no reason to stay.
        let _ = timeout(LINGER, self.closing.closed()).await;
    }
}

async fn accept(listener: Listener, handler: Arc<Handler>, mut closing: watch::Receiver<()>) {
    let [served, turned_away] =
        [handler.service.settings.service.max_connections.get().into(), MAX_TURNED_AWAY]
            .map(Semaphore::new)
            .map(Arc::new);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            // Once `closing` is dropped the process may end, and a Unix socket's file must be gone by then.
            _ = closing.changed() => return drop(listener),
        };
        let Ok(stream) = accepted.inspect_err(|cause| log::warn!("cannot accept a connection: {cause}"))
        else {
            sleep(AFTER_A_FAILED_ACCEPT).await;
            continue;
        };
        let (handler, closing) = (Arc::clone(&handler), closing.clone());
        if let Ok(permit) = Arc::clone(&served).try_acquire_owned() {
            tokio::spawn(async move { (serve_connection(stream, &handler, closing).await, permit).0 });
        } else if let Ok(permit) = Arc::clone(&turned_away).try_acquire_owned() {
            tokio::spawn(async move { (turn_away(stream, &handler).await, permit).0 });
        }
    }
}

async fn serve_connection(mut stream: Box<dyn Stream>, handler: &Handler, mut closing: watch::Receiver<()>) {
    {
        let answer = service_fn(|request| handler.answer(request));
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(millis(handler.service.settings.service.idle_timeout_ms));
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

async fn turn_away(mut stream: Box<dyn Stream>, handler: &Handler) {
    let error = ServiceError::new(ServiceErrorKind::Busy, "the service has too many connections");
    let mut builder = http1::Builder::new();
    builder.keep_alive(false);
    let answer = service_fn(|_| async { Ok::<_, Infallible>(handler.finish(error.clone().into_response())) });
    let _ = timeout(LINGER, builder.serve_connection(TokioIo::new(&mut stream), answer)).await;
    linger(stream).await;
}

async fn linger(mut stream: Box<dyn Stream>) {
    let discard = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, discard).await;
}
