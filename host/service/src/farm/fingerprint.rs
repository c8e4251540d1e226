//! Which secret a farm uses. The first node stores its secret's fingerprint, and every node and client compares its
//! own with that before it touches a job.

use super::api::{STREAM_NOT_FOUND, has_code};
use super::secret::Secret;
use super::secret_file::SecretFile;
use super::streams::{Bucket, Farm};
use super::{NatsError, nats_failed};
use crate::{Result, ServiceError};
use serde::{Deserialize, Serialize};

const KEY: &str = "fingerprint";

/// The fingerprint of the farm's secret, and where a copy of that secret is.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredFingerprint {
    pub(super) fingerprint: String,
    host: String,
    path: String,
}

pub(super) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

impl StoredFingerprint {
    pub(super) fn of(secret: &Secret, file: &SecretFile) -> Self {
        Self { fingerprint: secret.fingerprint(), host: host_name(), path: file.path.display().to_string() }
    }

    /// The secret in this machine's file, if it is the farm's.
    pub(super) fn check(&self, file: &SecretFile) -> Result<Secret> {
        let problem = match file.read()? {
            Some(secret) if secret.fingerprint() == self.fingerprint => return Ok(secret),
            Some(_) => "this is not the farm's secret",
            None => "the farm's secret is not here",
        };
        Err(ServiceError::bad_input(format_args!(
            "{}: {problem}: copy {} from the host {} to this path, or name a copy with `secret_file` in [nats]. If \
             every copy is lost, run `proofrack farm configure --replace-secret`",
            file.path.display(),
            self.path,
            self.host
        )))
    }
}

impl Farm {
    /// `None` until a node that encrypts has joined.
    pub(super) async fn stored_fingerprint(&self) -> Result<Option<StoredFingerprint>, NatsError> {
        match self.get(Bucket::Secret, KEY).await {
            Err(error) if has_code(&error, STREAM_NOT_FOUND) => Ok(None),
            found => Ok(found?.map(|message| serde_json::from_slice(&message.payload)).transpose()?),
        }
    }

    /// The secret for a node that joins. A farm that has none yet gets this machine's, which is made if need be.
    pub(super) async fn agree_on_secret(&self, file: &SecretFile) -> Result<Secret> {
        if let Some(stored) = self.stored_fingerprint().await.map_err(nats_failed)? {
            return stored.check(file);
        }
        let own = serde_json::json!(StoredFingerprint::of(&file.read_or_create()?, file)).to_string();
        // Of two nodes that get here at once, only one stores its fingerprint.
        self.update(Bucket::Secret, KEY, own.into(), 0).await.map_err(nats_failed)?;
        let missing = "the fingerprint of the farm's secret has been deleted: run `proofrack farm configure \
                       --replace-secret`";
        let stored = self.stored_fingerprint().await.map_err(nats_failed)?;
        stored.ok_or_else(|| ServiceError::bad_input(missing))?.check(file)
    }

    pub(super) async fn replace_fingerprint(&self, new: &StoredFingerprint) -> Result<(), NatsError> {
        self.put(Bucket::Secret, KEY, serde_json::to_vec(new)?).await
    }
}
