//! Accepts connections for any protocol, and limits how many there are.

use crate::address::{Listener, Stream};
use crate::{Result, ServiceConfig, ServiceError, ServiceErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// How long a connection that is over, or is refused, is kept so that its client can read why.
pub(crate) const LINGER: Duration = Duration::from_secs(2);

/// The refused connections that are being told so. Any more are just closed.
const MAX_TURNED_AWAY: usize = 64;

/// A failure to accept is a want of descriptors or memory, which takes a while to pass.
const AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// It changes when the server closes, and the server waits until each one has been dropped.
pub(crate) type Closing = watch::Receiver<()>;

/// What is spoken on a listener's connections.
pub(crate) trait Protocol: Send + Sync + 'static {
    /// Fails for an address that may not connect.
    fn check_peer(&self, _peer: IpAddr) -> Result<()> {
        Ok(())
    }

    fn serve(self: Arc<Self>, stream: Box<dyn Stream>, closing: Closing) -> impl Future<Output = ()> + Send;

    /// Answers with the refusal, and soon closes the connection.
    fn turn_away(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        refusal: ServiceError,
    ) -> impl Future<Output = ()> + Send;
}

pub(crate) struct Server {
    /// For each listener, so that the clients of one cannot shut out those of another.
    max_connections: usize,
    closing: watch::Sender<()>,
}

impl Server {
    pub(crate) fn new(limits: &ServiceConfig) -> Self {
        Self { max_connections: limits.max_connections.get().into(), closing: watch::Sender::new(()) }
    }

    pub(crate) fn listen(&self, listener: Listener, protocol: impl Protocol) {
        tokio::spawn(accept(listener, Arc::new(protocol), self.max_connections, self.closing.subscribe()));
    }

    /// Lets the replies that are on their way go out.
    pub(crate) async fn close(self) {
        self.closing.send_replace(());
        // A client that does not read is no reason to stay.
        let _ = timeout(LINGER, self.closing.closed()).await;
    }
}

async fn accept(
    listener: Listener,
    protocol: Arc<impl Protocol>,
    max_connections: usize,
    mut closing: Closing,
) {
    let [served, turned_away] = [max_connections, MAX_TURNED_AWAY].map(Semaphore::new).map(Arc::new);
    let too_many = |_| ServiceError::new(ServiceErrorKind::Busy, "the service has too many connections");
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            // Once `closing` is dropped the process may end, and a Unix socket's file must be gone by then.
            _ = closing.changed() => return drop(listener),
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|cause| log::warn!("cannot accept a connection: {cause}"))
        else {
            sleep(AFTER_A_FAILED_ACCEPT).await;
            continue;
        };
        let (protocol, closing) = (Arc::clone(&protocol), closing.clone());
        let allowed = peer.map_or(Ok(()), |peer| protocol.check_peer(peer));
        match allowed.and_then(|()| Arc::clone(&served).try_acquire_owned().map_err(too_many)) {
            Ok(permit) => {
                drop(tokio::spawn(async move { (protocol.serve(stream, closing).await, permit).0 }))
            }
            Err(refusal) => {
                let Ok(permit) = Arc::clone(&turned_away).try_acquire_owned() else { continue };
                tokio::spawn(async move { (protocol.turn_away(stream, refusal).await, permit).0 });
            }
        }
    }
}
