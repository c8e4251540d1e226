//! The `nats` table.

use super::{FarmChange, FarmSettings};
use serde::Deserialize;
use std::num::NonZero;
use std::path::{Path, PathBuf};

/// How to reach a farm, and how to work in it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [nats] table")]
#[non_exhaustive]
pub struct NatsConfig {
    /// The servers, with commas between them.
    pub url: Option<String>,
    /// What the farm's streams and subjects begin with.
    pub farm: String,
    /// What this node is called. By default, its host name.
    pub node: Option<String>,
    /// A `.creds` file.
    pub credentials_file: Option<PathBuf>,
    /// A file that holds the server's token.
    pub token_file: Option<PathBuf>,
    /// The user to log in as.
    pub user: Option<String>,
    /// A file that holds that user's password.
    pub password_file: Option<PathBuf>,
    /// The certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// This side's certificate.
    pub cert_file: Option<PathBuf>,
    /// Its private key.
    pub key_file: Option<PathBuf>,
    /// The file with the farm's secret. By default, one in the user's state folder.
    pub secret_file: Option<PathBuf>,
    /// The jobs that a node takes beyond those that it can run.
    pub prefetch: u16,
    /// How often a job is started.
    pub max_tries: NonZero<u16>,
    /// For a new farm: how long a node may be silent before its jobs go to another.
    pub lease_ms: Option<NonZero<u32>>,
    /// For a new farm: how long a job may wait, and how long its result is kept.
    pub ttl_ms: Option<NonZero<u32>>,
    /// For a new farm: the copies that a cluster keeps.
    pub replicas: Option<NonZero<u16>>,
}

impl Default for NatsConfig {
    fn default() -> Self {
        Self {
            url: None,
            farm: "proofrack".into(),
            node: None,
            credentials_file: None,
            token_file: None,
            user: None,
            password_file: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            secret_file: None,
            prefetch: 0,
            max_tries: const { NonZero::new(3).unwrap() },
            lease_ms: None,
            ttl_ms: None,
            replicas: None,
        }
    }
}

impl NatsConfig {
    /// Checks it, and takes its paths from the config's folder.
    pub(crate) fn checked(mut self, folder: &Path) -> Result<Self, &'static str> {
        if self.farm.is_empty() || !self.farm.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("`farm` must be made of ASCII letters, digits, `-` and `_`");
        }
        if self.user.is_some() != self.password_file.is_some() {
            return Err("`user` and `password_file` go together");
        }
        if self.cert_file.is_some() != self.key_file.is_some() {
            return Err("`cert_file` and `key_file` go together");
        }
        FarmSettings::DEFAULT.with(&FarmChange::of(&self)).check()?;
        let paths = [
            &mut self.credentials_file,
            &mut self.token_file,
            &mut self.password_file,
            &mut self.ca_file,
            &mut self.cert_file,
            &mut self.key_file,
            &mut self.secret_file,
        ];
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
        Ok(self)
    }
}
