//! Replies, and the headers that all of them have.

use crate::{Kind, Problem, Refusal};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use proofrack_engine::ErrorKind;
use serde::Serialize;

pub(super) type Reply = Response<Full<Bytes>>;

pub(super) const JSON: &str = "application/json";

/// The page runs its own script and no other, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn bytes(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    for (name, value) in [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ] {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply
}

pub(super) fn json(value: &impl Serialize) -> Reply {
    let mut body = serde_json::to_vec(value).expect("replies have only strings as keys");
    body.push(b'\n');
    bytes(JSON, body)
}

pub(super) fn with_status(status: StatusCode, mut reply: Reply) -> Reply {
    *reply.status_mut() = status;
    reply
}

pub(super) fn refusal(problem: &Problem) -> Reply {
    let (status, advice) = match problem.kind {
        Kind::Service(Refusal::Unauthorized) => {
            (StatusCode::UNAUTHORIZED, Some((header::WWW_AUTHENTICATE, "Bearer")))
        }
        Kind::Service(Refusal::Forbidden) => (StatusCode::FORBIDDEN, None),
        Kind::Service(Refusal::NotFound) => (StatusCode::NOT_FOUND, None),
        Kind::Service(Refusal::MethodNotAllowed) => (StatusCode::METHOD_NOT_ALLOWED, None),
        Kind::Service(Refusal::Timeout) => (StatusCode::REQUEST_TIMEOUT, None),
        Kind::Service(Refusal::Conflict) => (StatusCode::CONFLICT, None),
        Kind::Service(Refusal::TooLarge) => (StatusCode::PAYLOAD_TOO_LARGE, None),
        Kind::Service(Refusal::Busy) => (StatusCode::TOO_MANY_REQUESTS, Some((header::RETRY_AFTER, "1"))),
        Kind::Service(Refusal::Internal) => (StatusCode::INTERNAL_SERVER_ERROR, None),
        Kind::Service(Refusal::Unavailable) | Kind::Engine(ErrorKind::NoBackend) => {
            (StatusCode::SERVICE_UNAVAILABLE, None)
        }
        Kind::Engine(_) => (StatusCode::BAD_REQUEST, None),
    };
    let mut reply = with_status(status, json(&serde_json::json!({ "error": problem })));
    reply.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}
