//! Whom a command talks to.

use crate::exit::Stop;
use proofrack_engine::{Config, NatsConfig};
use proofrack_service::{Address, Client, FleetClient, read_token};
use std::path::PathBuf;

/// How to reach a service.
#[derive(clap::Args)]
pub struct Server {
    /// The service's HOST:PORT or unix:PATH [default: the config's, or 127.0.0.1:7616]
    #[arg(long, value_name = "ADDRESS")]
    server: Option<Address>,

    /// A file that holds the service's token [default: the config's]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

/// How to reach a service or a farm.
#[derive(clap::Args)]
pub struct Remote {
    #[command(flatten)]
    service: Server,

    /// Use the farm on this NATS server [default: the config's, if it has one]
    #[arg(long, value_name = "URL", conflicts_with_all = ["server", "token_file"])]
    nats: Option<String>,
}

pub enum Peer {
    Service(Client),
    Farm(Box<FleetClient>),
}

/// The config's farm, at the command line's URL.
pub fn farm(config: &Config, url: Option<&str>) -> Option<NatsConfig> {
    let mut settings = config.nats().cloned().or_else(|| url.map(|_| NatsConfig::default()))?;
    settings.url = url.map(String::from).or(settings.url);
    Some(settings)
}

impl Server {
    pub fn client(&self, config: &Config) -> Result<Client, Stop> {
        let settings = config.service();
        // A service that listens on every address answers on loopback, under a name that it always takes.
        let own = || match settings.listen.rsplit_once(':') {
            Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}").parse(),
            Some(("[::]", port)) => format!("[::1]:{port}").parse(),
            _ => settings.listen.parse(),
        };
        let address = self.server.clone().map_or_else(own, Ok)?;
        let token =
            self.token_file.as_deref().or(settings.token_file.as_deref()).map(read_token).transpose()?;
        Ok(Client::new(address, token)?)
    }

    pub fn token_file(&self) -> Option<&PathBuf> {
        self.token_file.as_ref()
    }
}

impl Remote {
    pub fn peer(&self, config: &Config) -> Result<Peer, Stop> {
        match farm(config, self.nats.as_deref()).filter(|_| self.service.server.is_none()) {
            Some(settings) => Ok(Peer::Farm(Box::new(FleetClient::connect(&settings)?))),
            None => self.service.client(config).map(Peer::Service),
        }
    }

    pub fn token_file(&self) -> Option<&PathBuf> {
        self.service.token_file()
    }
}
