//! Requests to JetStream's API, as plain JSON.
//!
//! The types of async-nats drop the fields that they do not know, so a config that passed through them would
//! lose the settings of later servers.

use super::NatsError;
use async_nats::{Client, RequestErrorKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

pub(super) const CONSUMER_NOT_FOUND: u64 = 10014;
pub(super) const JETSTREAM_IS_OFF: u64 = 10076;
pub(super) const MESSAGE_NOT_FOUND: u64 = 10037;
pub(super) const STREAM_NOT_FOUND: u64 = 10059;

/// The HTTP-like status of a server that is overloaded for the moment.
const TOO_MANY_REQUESTS: u64 = 429;

/// The errors of a cluster that is forming, is electing a leader, or has a stream offline.
const CLUSTER_NOT_READY: [u64; 4] = [10004, 10008, 10009, 10118];

/// An error that the server would give again if the request were repeated.
#[derive(Debug, thiserror::Error)]
#[error("{description} (error {code})")]
pub(super) struct Refusal {
    /// JetStream's `err_code`.
    pub(super) code: u64,
    description: String,
}

/// Whether an error is a [`Refusal`] with this code.
pub(super) fn has_code(error: &NatsError, code: u64) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code)
}

/// Turns a reply with an `error` into a [`Refusal`], or into a plain error if it may pass.
pub(super) fn parse_reply(payload: &[u8]) -> Result<Value, NatsError> {
    let reply: Value = serde_json::from_slice(payload)?;
    let Some(error) = reply.get("error") else { return Ok(reply) };
    let refusal = Refusal {
        code: error["err_code"].as_u64().unwrap_or_default(),
        description: error["description"].as_str().unwrap_or("the server refused").into(),
    };
    if error["code"] == TOO_MANY_REQUESTS || CLUSTER_NOT_READY.contains(&refusal.code) {
        return Err(refusal.to_string().into());
    }
    Err(refusal.into())
}

/// `operation` is the subject after `$JS.API.`.
pub(super) async fn request(client: &Client, operation: &str, body: &Value) -> Result<Value, NatsError> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    match client.request(format!("$JS.API.{operation}"), body.into()).await {
        Err(error) if error.kind() == RequestErrorKind::NoResponders => {
            Err(Refusal { code: JETSTREAM_IS_OFF, description: "JetStream is off".into() }.into())
        }
        reply => parse_reply(&reply?.payload),
    }
}

pub(super) async fn stream_info(client: &Client, stream: &str) -> Result<Value, NatsError> {
    request(client, &format!("STREAM.INFO.{stream}"), &Value::Null).await
}

/// The subjects of a stream that have messages, and how many each has.
pub(super) async fn subjects(client: &Client, stream: &str) -> Result<Vec<(String, u64)>, NatsError> {
    let mut all = Vec::new();
    loop {
        let body = json!({ "subjects_filter": ">", "offset": all.len() });
        let reply = request(client, &format!("STREAM.INFO.{stream}"), &body).await?;
        let page = reply["state"]["subjects"].as_object().into_iter().flatten();
        let before = all.len();
        all.extend(page.map(|(subject, count)| (subject.clone(), count.as_u64().unwrap_or_default())));
        if all.len() == before || all.len() as u64 >= reply["total"].as_u64().unwrap_or_default() {
            return Ok(all);
        }
    }
}

pub(super) struct StoredMessage {
    pub(super) sequence: u64,
    pub(super) payload: Vec<u8>,
}

/// Asks the stream's leader, because a replica that lags could deny that there is such a message.
pub(super) async fn message(
    client: &Client,
    stream: &str,
    query: &Value,
) -> Result<Option<StoredMessage>, NatsError> {
    let reply = match request(client, &format!("STREAM.MSG.GET.{stream}"), query).await {
        Err(error) if has_code(&error, MESSAGE_NOT_FOUND) => return Ok(None),
        reply => reply?,
    };
    Ok(Some(StoredMessage {
        sequence: reply["message"]["seq"].as_u64().ok_or("the server's reply has no message")?,
        payload: STANDARD.decode(reply["message"]["data"].as_str().unwrap_or_default())?,
    }))
}

/// The latest message on a subject, unless it is empty, as the marker of a deleted key is.
pub(super) async fn last_message(
    client: &Client,
    stream: &str,
    subject: &str,
) -> Result<Option<StoredMessage>, NatsError> {
    let found = message(client, stream, &json!({ "last_by_subj": subject })).await?;
    Ok(found.filter(|message| !message.payload.is_empty()))
}

/// Stores a message in the stream that has its subject, and returns its sequence number.
pub(super) async fn store(client: &Client, subject: String, payload: Vec<u8>) -> Result<u64, NatsError> {
    let reply = client.request(subject, payload.into()).await?;
    // An overloaded server may answer with a status and no JSON.
    if let Some(status) = reply.status.filter(|status| !status.is_success()) {
        return Err(format!("{} (status {status})", reply.description.unwrap_or_default()).into());
    }
    Ok(parse_reply(&reply.payload)?["seq"].as_u64().ok_or("the server's reply has no sequence number")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overloaded_server_or_an_election_is_no_refusal_and_a_full_store_is() {
        for (status, code, is_refusal) in [(429, 10167, false), (503, 10008, false), (503, 10077, true)] {
            let reply = json!({ "error": { "code": status, "err_code": code, "description": "no" } });
            let error = parse_reply(reply.to_string().as_bytes()).unwrap_err();
            assert_eq!(
                (has_code(&error, code), error.to_string()),
                (is_refusal, format!("no (error {code})"))
            );
        }
    }
}
