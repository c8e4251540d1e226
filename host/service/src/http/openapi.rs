//! What `/openapi.json` says beyond the routes' own descriptions.

use super::ErrorReply;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

const REFUSALS: &str = "The request is refused. 400: it is malformed, or has no route. 401: the token. 403: the \
    Host or Origin. 404: no such key or job. 408: the body stopped coming. 409: the idempotency key belongs to another \
    job. 413: the body is too large. 429: no room; see Retry-After. 503: the service is stopping, or no backend took the key.";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "proofrack",
        version = "1",
        description = "Groth16 proofs, blinded and verified. Later versions may add fields, and values to each enumeration."
    ),
    servers((url = "/")),
    security((), ("token" = [])),
    components(schemas(ErrorReply))
)]
pub(super) struct Head;

/// Adds the token, and the refusals that any route may give.
pub(super) fn complete(mut api: OpenApi) -> OpenApi {
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", token);
    let content = Content::new(Some(Ref::from_schema_name("Refusal")));
    let refusal = ResponseBuilder::new().description(REFUSALS).content("application/json", content).build();
    for operation in
        api.paths.paths.values_mut().flat_map(|it| [&mut it.get, &mut it.post, &mut it.delete]).flatten()
    {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    api
}
