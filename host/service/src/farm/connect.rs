//! The connection to NATS, with the config's credentials and TLS.

use super::NatsError;
use crate::NatsConfig;
use crate::Result;
use crate::ServiceError;
use async_nats::{Client, ConnectOptions, ServerAddr};
use proofrack_formats::Source;
use std::path::Path;

/// What a connection needs. Its files have been read or found, so a mistake in them shows at the start.
pub(super) struct Connector {
    pub(super) url: String,
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
}

fn secret(path: &Path) -> Result<String> {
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
            options = options.credentials(&(secret(path)? + "\n")).map_err(unreadable)?;
        }
        if let Some(path) = &settings.token_file {
            options = options.token(secret(path)?);
        }
        if let Some((user, path)) = settings.user.clone().zip(settings.password_file.as_ref()) {
            options = options.user_and_password(user, secret(path)?);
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

    /// Once made, a connection mends itself.
    pub(super) async fn connect(&self) -> Result<Client, NatsError> {
        Ok(self.options.clone().connect(self.servers.clone()).await?)
    }
}
