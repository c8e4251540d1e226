//! What every gRPC call goes through: its deadline, the limits on its message, and the status of a refusal.

use super::Cuzk;
use crate::job_log::{self, MAX_MESSAGE_CHARS};
use crate::{InputKind, ServiceError, ServiceErrorKind, millis, one_line};
use futures_util::stream::try_unfold;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::service::Service as _;
use hyper::{Request, Response};
use std::convert::Infallible;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::body::Body;
use tonic::{Code, Status};

/// A message of up to this size is never refused for the memory of others. A WinningPoSt's has a fifth of it.
const ALWAYS_RECEIVED_BYTES: u64 = 1 << 20;

/// When the client gives a call up. A request that has one carries it as an extension.
#[derive(Clone, Copy)]
pub(super) struct Deadline(pub(super) Instant);

impl Cuzk {
    /// With a `refusal`, that is the answer to any request.
    pub(super) async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        refusal: Option<ServiceError>,
    ) -> Result<Response<Body>, Infallible> {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
        let timeout = request.headers().get("grpc-timeout").and_then(|it| parse_timeout(it.to_str().ok()?));
        if let Some(deadline) = timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
            request.extensions_mut().insert(Deadline(deadline));
        }
        let response = match refusal {
            Some(refusal) => Status::from(refusal).into_http(),
            None => self.methods.call(request.map(|body| self.limited(body))).await?,
        };
        if let Some(error) = response.extensions().get().map(error_behind) {
            self.service.metrics.count_refusal(error.kind);
            if matches!(&*method, "Prove" | "SubmitProof") {
                job_log::refused(&format!("cuzk's {method}"), &error);
            }
        }
        Ok(response)
    }

    /// A body that fails when it stalls, or when the messages on their way in take too much memory.
    fn limited(&self, body: Incoming) -> Body {
        let idle_timeout = millis(self.service.settings.service.idle_timeout_ms);
        let start = (body, self.arriving.reserve_bytes_only(InputKind::default()), 0);
        Body::new(StreamBody::new(try_unfold(start, move |(mut body, mut room, received)| async move {
            let stalled = |_| ServiceError::new(ServiceErrorKind::Timeout, "the message stopped coming");
            let Some(frame) = tokio::time::timeout(idle_timeout, body.frame()).await.map_err(stalled)? else {
                return Ok(None);
            };
            let frame: Frame<Bytes> = frame.map_err(|cause| Status::from_error(cause.into()))?;
            let received = received + frame.data_ref().map_or(0, |data| data.len() as u64);
            let crowded =
                |_| ServiceError::new(ServiceErrorKind::Busy, "too many large messages are on their way in");
            room.resize(received.saturating_sub(ALWAYS_RECEIVED_BYTES)).map_err(crowded)?;
            Ok::<_, Status>(Some((frame, (body, room, received))))
        })))
    }
}

/// The value of the header `grpc-timeout`: a number and a unit.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(number.parse().ok()?)
}

/// The status keeps the error as its source, for the metrics.
impl From<ServiceError> for Status {
    fn from(error: ServiceError) -> Self {
        let code = match error.kind {
            ServiceErrorKind::Forbidden => Code::PermissionDenied,
            ServiceErrorKind::NotFound => Code::NotFound,
            ServiceErrorKind::Timeout | ServiceErrorKind::DeadlinePassed => Code::DeadlineExceeded,
            ServiceErrorKind::Internal => Code::Internal,
            ServiceErrorKind::Unavailable | ServiceErrorKind::NoBackend => Code::Unavailable,
            kind if kind.is_transient() => Code::ResourceExhausted,
            _ => Code::InvalidArgument,
        };
        let mut status = Self::new(code, one_line(&error.message, MAX_MESSAGE_CHARS));
        status.set_source(Arc::new(error));
        status
    }
}

/// A status with no error behind it is tonic's own, for a message that it could not take.
fn error_behind(status: &Status) -> ServiceError {
    let kind = match status.code() {
        Code::OutOfRange => ServiceErrorKind::TooLarge,
        _ => ServiceErrorKind::BadInput,
    };
    let own = status.source().and_then(|source| source.downcast_ref().cloned());
    own.unwrap_or_else(|| ServiceError::new(kind, status.message()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_read_in_each_unit_and_a_malformed_one_is_none() {
        for text in ["1800000m", "1800S", "30M", "1800000000u"] {
            assert_eq!(parse_timeout(text), Some(Duration::from_secs(1800)), "{text}");
        }
        assert_eq!(
            ["2H", "5n"].map(parse_timeout),
            [Duration::from_secs(7200), Duration::from_nanos(5)].map(Some)
        );
        assert_eq!(["", "S", "5", "-1S", "5é", "1.5S"].map(parse_timeout), [None; 6]);
    }
}
