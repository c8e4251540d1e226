//! The `nats` table.

use serde::Deserialize;
use std::num::NonZero;
use std::path::{Path, PathBuf};

/// How to reach a farm's queue, and the farm's rules.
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
    /// The jobs that a node takes beyond those that it can run.
    pub prefetch: u16,
    /// How long a node may be silent before its jobs go to another.
    pub lease_ms: NonZero<u32>,
    /// How often a job is started.
    pub max_tries: NonZero<u16>,
    /// How long a job may wait, and how long its result is kept.
    pub ttl_ms: NonZero<u32>,
    /// The copies that a cluster keeps.
    pub replicas: NonZero<u16>,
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
            prefetch: 0,
            lease_ms: const { NonZero::new(15_000).unwrap() },
            max_tries: const { NonZero::new(3).unwrap() },
            ttl_ms: const { NonZero::new(86_400_000).unwrap() },
            replicas: NonZero::<u16>::MIN,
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
        if self.lease_ms.get() < 1000 || self.ttl_ms < self.lease_ms {
            return Err("`lease_ms` must be at least 1000, and `ttl_ms` at least `lease_ms`");
        }
        let Self { credentials_file, token_file, password_file, ca_file, cert_file, key_file, .. } =
            &mut self;
        let paths = [credentials_file, token_file, password_file, ca_file, cert_file, key_file];
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
        Ok(self)
    }
}
