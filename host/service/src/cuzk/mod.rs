//! cuzk's gRPC protocol, in which Curio asks for Filecoin's proofs. `proto/cuzk.proto` is the schema.
//!
//! ```text
//! HTTP/2 connection -> call (deadline, limits) -> tonic -> methods -> jobs, keys, status
//! ```
//!
//! Its clients have no token. So they reach only Filecoin's keys, and only the jobs that came this way.

mod call;
mod config;
mod jobs;
mod keys;
mod methods;
mod result;
mod status;

#[allow(clippy::enum_variant_names, reason = "it is generated")]
mod schema {
    tonic::include_proto!("cuzk.v1");
}

pub use config::CuzkConfig;

use crate::address::Stream;
use crate::admission::Admission;
use crate::server::{Closing, LINGER, Protocol};
use crate::service::Service;
use crate::{Result, ServiceError, millis};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use methods::Methods;
use schema::proving_engine_server::ProvingEngineServer;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;

/// The largest message that Curio sends. A 32 GiB sector's has 50 MB, and a full WindowPoSt's 59 MB.
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

/// What may be in flight for one call, and for a connection. This fills a link of 10 Gbit/s up to a round trip of 3 ms.
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 4 * STREAM_WINDOW_BYTES;

pub(crate) struct Cuzk {
    service: Arc<Service>,
    methods: TowerToHyperService<ProvingEngineServer<Methods>>,
    /// The memory of the messages that are on their way in. A job's kind is not known until its message is whole,
    /// so they cannot be counted with the queue: a full one would refuse a PoSt.
    arriving: Arc<Admission>,
}

impl Cuzk {
    pub(crate) fn new(service: &Arc<Service>) -> Self {
        let limits = &service.settings.service;
        let methods = ProvingEngineServer::new(Methods::new(service))
            .max_decoding_message_size(limits.largest_body().min(MAX_MESSAGE_BYTES) as usize);
        Self {
            service: Arc::clone(service),
            methods: TowerToHyperService::new(methods),
            arriving: Admission::new(limits),
        }
    }

    /// Serves until the client leaves, or until `stop` has come and the calls under way have ended.
    async fn connection(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        refusal: Option<ServiceError>,
        stop: impl Future,
    ) {
        let idle_timeout = millis(self.service.settings.service.idle_timeout_ms);
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            // Curio has one connection. With a limit on its calls, a PoSt would wait in the client behind sectors.
            .max_concurrent_streams(None)
            // Only a ping finds out that a caller's machine has gone.
            .keep_alive_interval(idle_timeout)
            .keep_alive_timeout(idle_timeout);
        let answer = service_fn(move |request| Arc::clone(&self).answer(request, refusal.clone()));
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), answer));
        // A broken connection is its client's business.
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = stop => connection.as_mut().graceful_shutdown(),
        }
        let _ = tokio::time::timeout(LINGER, connection).await;
    }
}

impl Protocol for Cuzk {
    fn check_peer(&self, peer: IpAddr) -> Result<()> {
        self.service.settings.cuzk.check_peer(peer)
    }

    async fn serve(self: Arc<Self>, stream: Box<dyn Stream>, mut closing: Closing) {
        self.connection(stream, None, closing.changed()).await;
    }

    async fn turn_away(self: Arc<Self>, stream: Box<dyn Stream>, refusal: ServiceError) {
        self.connection(stream, Some(refusal), tokio::time::sleep(LINGER)).await;
    }
}
