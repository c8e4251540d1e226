//! The service over HTTP/1.1: connections, and their limits.

mod guard;
mod reply;
mod routes;
mod submit;

pub(crate) use guard::Guard;

use crate::address::{Listener, Stream};
use crate::service::Service;
use crate::{Refusal, millis};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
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

struct Site {
    service: Arc<Service>,
    guard: Guard,
}

impl Server {
    pub(crate) fn start(listener: Listener, guard: Guard, service: &Arc<Service>) -> Self {
        let (closing, is_closing) = watch::channel(());
        tokio::spawn(accept(listener, Arc::new(Site { service: Arc::clone(service), guard }), is_closing));
        Self { closing }
    }

    /// Lets the replies that are on their way go out.
    pub(crate) async fn close(self) {
        self.closing.send_replace(());
        // A client that does not read is no reason to stay.
        let _ = timeout(LINGER, self.closing.closed()).await;
    }
}

async fn accept(listener: Listener, site: Arc<Site>, mut closing: watch::Receiver<()>) {
    let [served, turned_away] = [site.service.settings.max_connections.get().into(), MAX_TURNED_AWAY]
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
        let (site, closing) = (Arc::clone(&site), closing.clone());
        if let Ok(permit) = Arc::clone(&served).try_acquire_owned() {
            tokio::spawn(async move { (converse(stream, &site, closing).await, permit).0 });
        } else if let Ok(permit) = Arc::clone(&turned_away).try_acquire_owned() {
            tokio::spawn(async move { (turn_away(stream, &site).await, permit).0 });
        }
    }
}

async fn converse(mut stream: Box<dyn Stream>, site: &Site, mut closing: watch::Receiver<()>) {
    {
        let answer = service_fn(|request| async { Ok::<_, Infallible>(routes::answer(site, request).await) });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(millis(site.service.settings.idle_timeout_ms));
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

async fn turn_away(mut stream: Box<dyn Stream>, site: &Site) {
    let problem = Refusal::Busy.because("the service has too many connections");
    site.service.metrics.count_refusal(problem.kind);
    let mut builder = http1::Builder::new();
    builder.keep_alive(false);
    let answer = service_fn(|_| async { Ok::<_, Infallible>(reply::refusal(&problem)) });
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
