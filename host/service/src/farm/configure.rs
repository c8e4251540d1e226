//! Changes a farm's settings or its secret, and refuses a change that would lose jobs.

use super::fingerprint::StoredFingerprint;
use super::secret_file::SecretFile;
use super::stream_plan::{Expiry, StreamPlan, create_missing_streams};
use super::streams::Farm;
use super::{FarmChange, FarmSettings, NatsError, api, nats_failed};
use crate::{NatsConfig, Result, ServiceError};
use std::time::SystemTime;

fn data_loss(what: String) -> ServiceError {
    ServiceError::bad_input(format_args!("{what}: wait until there are none, or give --allow-data-loss"))
}

impl Farm {
    /// Changes only the settings that are named, and leaves every other field of each stream as the server has it.
    pub(super) async fn configure(&self, change: &FarmChange, config: &NatsConfig) -> Result<FarmSettings> {
        let settings = self.settings().await.map_err(nats_failed)?.with(change);
        settings.check().map_err(ServiceError::bad_input)?;
        if !change.allow_data_loss {
            self.refuse_data_loss(change).await?;
        }
        if change.replace_secret {
            let file = SecretFile::of(config)?;
            let new = StoredFingerprint::of(&file.read_or_create()?, &file);
            create_missing_streams(&self.client, config).await.map_err(nats_failed)?;
            self.replace_fingerprint(&new).await.map_err(nats_failed)?;
        }
        for stream in StreamPlan::all(&self.names) {
            let Some(info) = stream.info(&self.client).await.map_err(nats_failed)? else { continue };
            let mut config = info["config"].clone();
            if stream.expiry == Expiry::Lease && change.lease_ms.is_some()
                || stream.expiry == Expiry::Ttl && change.ttl_ms.is_some()
            {
                stream.set_max_age(&mut config, &settings);
            }
            if change.replicas.is_some() {
                config["num_replicas"] = settings.replicas.into();
            }
            if config != info["config"] {
                let updated =
                    api::request(&self.client, &format!("STREAM.UPDATE.{}", stream.name), &config).await;
                updated.map_err(|error| {
                    nats_failed(format!("{} was not changed: {error}", stream.name).into())
                })?;
            }
        }
        self.settings().await.map_err(nats_failed)
    }

    async fn refuse_data_loss(&self, change: &FarmChange) -> Result<()> {
        let state = async |stream: &str| -> Result<_, NatsError> {
            Ok(self.context.get_stream(stream).await?.cached_info().state.clone())
        };
        if change.replace_secret {
            let jobs = state(&self.names.queue_stream()).await.map_err(nats_failed)?.messages;
            if jobs > 0 {
                return Err(data_loss(format!(
                    "a new secret would fail the jobs in the queue, which has {jobs}"
                )));
            }
        }
        let Some(ttl) = change.ttl_ms else { return Ok(()) };
        for stream in StreamPlan::all(&self.names).iter().filter(|stream| stream.expiry == Expiry::Ttl) {
            let state = state(&stream.name).await.map_err(nats_failed)?;
            let oldest = SystemTime::from(state.first_timestamp).elapsed().unwrap_or_default();
            if state.messages > 0 && oldest > crate::millis(ttl) {
                return Err(data_loss(format!(
                    "the farm would delete its jobs and results older than {ttl} ms"
                )));
            }
        }
        Ok(())
    }
}
