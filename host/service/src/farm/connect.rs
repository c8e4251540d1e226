//! The connection to NATS, with the config's credentials and TLS.

use super::NatsError;
use crate::NatsConfig;
use crate::Result;
use crate::ServiceError;
use async_nats::{Client, ConnectOptions, ServerAddr};
use proofrack_formats::Source;
use std::path::Path;
use std::time::Duration;

/// async-nats leaves a server that has been silent for three intervals, which is then under a third of a lease.
const PINGS_PER_LEASE: u32 = 10;

/// A lease may be long to suit the nodes, and is then no reason to stay with a silent server.
const LONGEST_PING_INTERVAL: Duration = Duration::from_secs(2);

/// A shorter timeout would fail on a server that is only busy.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a request waits for its reply before it is repeated.
pub(super) fn request_timeout(lease: Duration) -> Duration {
    (lease / 4).clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT)
}

/// Makes connections. The config's files are read or found up front, so a mistake in them shows at the start.
pub(super) struct Connector {
    pub(super) url: String,
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
}

fn read_credential(path: &Path) -> Result<String> {
    Ok(Source::open(path)?.text("text")?.trim_end_matches(['\r', '\n']).into())
}

impl Connector {
    pub(super) fn new(settings: &NatsConfig) -> Result<Self> {
        let url = settings
            .url
            .clone()
            .ok_or_else(|| ServiceError::bad_input("[nats] has no `url`, and --nats is not given"))?;
        if url.contains('@') {
            return Err(ServiceError::bad_input(
                "credentials go in the config's [nats] table, not in the URL",
            ));
        }
        let wrong = |cause| ServiceError::bad_input(format_args!("{url:?} is not a NATS URL: {cause}"));
        let servers =
            url.split(',').map(|server| server.trim().parse()).collect::<Result<_, _>>().map_err(wrong)?;

        let mut options = ConnectOptions::new().name("proofrack");
        if let Some(path) = &settings.credentials_file {
            let unreadable =
                |_| ServiceError::bad_input(format_args!("{}: this is not a .creds file", path.display()));
            options = options.credentials(&(read_credential(path)? + "\n")).map_err(unreadable)?;
        }
        if let Some(path) = &settings.token_file {
            options = options.token(read_credential(path)?);
        }
        if let Some((user, path)) = settings.user.clone().zip(settings.password_file.as_ref()) {
            options = options.user_and_password(user, read_credential(path)?);
        }
        for path in [&settings.ca_file, &settings.cert_file, &settings.key_file].into_iter().flatten() {
            Source::open(path)?;
            // Whoever names a certificate means the connection to be private.
            options = options.require_tls(true);
        }
        if let Some(path) = settings.ca_file.clone() {
            options = options.add_root_certificates(path);
        }
        if let Some((cert, key)) = settings.cert_file.clone().zip(settings.key_file.clone()) {
            options = options.add_client_certificate(cert, key);
        }
        Ok(Self { url, servers, options })
    }

    /// The connection reconnects by itself. Its timers let it notice a silent server, try that server once more and
    /// reach another before a node's entry and its jobs' leases run out.
    pub(super) async fn connect(&self, lease: Duration) -> Result<Client, NatsError> {
        let options = self
            .options
            .clone()
            .ping_interval((lease / PINGS_PER_LEASE).min(LONGEST_PING_INTERVAL))
            .connection_timeout(request_timeout(lease))
            .request_timeout(Some(request_timeout(lease)));
        Ok(options.connect(self.servers.clone()).await?)
    }
}
