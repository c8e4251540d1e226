//! Replies in JSON, refusals, and the headers that all replies have.

use crate::{Result, ServiceError, ServiceErrorKind};
use axum::Extension;
use axum::response::{AppendHeaders, IntoResponse, Response};
use hyper::header::{self, HeaderName};
use hyper::{StatusCode, Uri};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The page runs its own script and no other, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) const COMMON_HEADERS: [(HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CONTENT_SECURITY_POLICY, POLICY),
];

/// The reply to a request that is refused, and so makes no job.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Refusal)]
pub(crate) struct ErrorReply {
    pub(crate) error: ServiceError,
}

pub(super) fn text(content_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body).into_response()
}

/// One line, so that it reads well from curl.
pub(super) fn json(value: &impl Serialize) -> Response {
    text("application/json", serde_json::to_string(value).expect("replies have only strings as keys") + "\n")
}

/// A parameter that the route does not know is an error: a misspelt `deadline_ms` must not pass for none.
pub(super) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    serde_urlencoded::from_str(uri.query().unwrap_or_default())
        .map_err(|cause| ServiceError::bad_input(format_args!("the query is wrong: {cause}")))
}

/// The response carries the error as an extension, for the metrics and the log.
impl IntoResponse for ServiceError {
    fn into_response(self) -> Response {
        let status = match self.kind {
            ServiceErrorKind::Unauthorized => StatusCode::UNAUTHORIZED,
            ServiceErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ServiceErrorKind::NotFound => StatusCode::NOT_FOUND,
            ServiceErrorKind::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            ServiceErrorKind::Timeout => StatusCode::REQUEST_TIMEOUT,
            ServiceErrorKind::Conflict => StatusCode::CONFLICT,
            ServiceErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ServiceErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            ServiceErrorKind::Unavailable | ServiceErrorKind::NoBackend => StatusCode::SERVICE_UNAVAILABLE,
            kind if kind.is_transient() => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::BAD_REQUEST,
        };
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        (status, AppendHeaders(advice), Extension(self.clone()), json(&ErrorReply { error: self }))
            .into_response()
    }
}
