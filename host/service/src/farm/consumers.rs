//! Pulling one job from a lane's consumer.

use super::api::{self, CONSUMER_NOT_FOUND, has_code};
use super::streams::{Farm, Lane};
use super::{NO_ANSWER, NatsError};
use async_nats::StatusCode;
use async_nats::jetstream::Message;
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::time::Duration;

/// A node pulls from one lane at a time, so a lane whose server is silent holds up the others for this long.
const PULL_TIMEOUT: Duration = Duration::from_secs(2);

/// The lanes whose consumers are known to exist and to have the farm's lease. A lane that never has a job never
/// gets a consumer.
#[derive(Default)]
pub(super) struct Consumers(HashSet<Lane>);

impl Consumers {
    /// After a failure the consumer is checked again, in case the server has lost it.
    pub(super) async fn pull(&mut self, farm: &Farm, lane: &Lane) -> Result<Option<Message>, NatsError> {
        if !self.0.remove(lane) {
            prepare(farm, lane).await?;
        }
        let message = tokio::time::timeout(PULL_TIMEOUT, pull(farm, lane)).await.map_err(|_| NO_ANSWER)??;
        self.0.insert(lane.clone());
        Ok(message)
    }
}

/// Creates a lane's consumer, or gives it the farm's lease and leaves the rest of it as it is.
async fn prepare(farm: &Farm, lane: &Lane) -> Result<(), NatsError> {
    let (stream, name) = (farm.names.queue_stream(), lane.name());
    let (subject, ack_wait) = (farm.names.queue_subject(&name), farm.lease.as_nanos() as u64);
    let mut config =
        match api::request(&farm.client, &format!("CONSUMER.INFO.{stream}.{name}"), &Value::Null).await {
            Err(error) if has_code(&error, CONSUMER_NOT_FOUND) => json!({
                "durable_name": name,
                "filter_subject": subject,
                "deliver_policy": "all",
                "ack_policy": "explicit",
                // Nodes take only what they have room for, and a job's record counts its tries.
                "max_ack_pending": -1,
                "max_deliver": -1,
            }),
            info => info?["config"].take(),
        };
    if config["ack_wait"] != ack_wait {
        config["ack_wait"] = ack_wait.into();
        let body = json!({ "stream_name": stream, "config": config });
        api::request(&farm.client, &format!("CONSUMER.CREATE.{stream}.{name}.{subject}"), &body).await?;
    }
    Ok(())
}

async fn pull(farm: &Farm, lane: &Lane) -> Result<Option<Message>, NatsError> {
    // A job arrives under its lane's subject, and so needs an inbox of its own.
    let inbox = farm.client.new_inbox();
    let mut replies = farm.client.subscribe(inbox.clone()).await?;
    let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", farm.names.queue_stream(), lane.name());
    farm.client.publish_with_reply(subject, inbox, r#"{"batch":1,"no_wait":true}"#.into()).await?;
    let message = replies.next().await.ok_or(NO_ANSWER)?;
    match message.status {
        None | Some(StatusCode::OK) => Ok(Some(Message { message, context: farm.context.clone() })),
        Some(StatusCode::NOT_FOUND | StatusCode::TIMEOUT) => Ok(None),
        Some(status) => {
            Err(format!("a pull failed with status {status} {}", message.description.unwrap_or_default())
                .into())
        }
    }
}
