//! Whom a command talks to.

use crate::Context;
use proofrack_engine::Result;
use proofrack_service::{Address, Client, FarmClient, NatsConfig, read_token};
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
    Farm(Box<FarmClient>),
}

/// The config's farm, at the command line's URL.
pub fn farm(context: &Context, url: Option<&str>) -> Option<NatsConfig> {
    let mut settings = context.service.nats.clone().or_else(|| url.map(|_| NatsConfig::default()))?;
    settings.url = url.map(String::from).or(settings.url);
    Some(settings)
}

impl Server {
    pub fn client(&self, context: &Context) -> Result<Client> {
        let settings = &context.service.service;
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

impl Peer {
    /// The farm at this URL or else the config's, if there is one, and otherwise the service.
    pub fn farm_or(server: &Server, context: &Context, url: Option<&str>) -> Result<Self> {
        match farm(context, url).filter(|_| server.server.is_none()) {
            Some(settings) => Ok(Self::Farm(Box::new(FarmClient::connect(&settings)?))),
            None => server.client(context).map(Self::Service),
        }
    }
}

impl Remote {
    pub fn peer(&self, context: &Context) -> Result<Peer> {
        Peer::farm_or(&self.service, context, self.nats.as_deref())
    }

    pub fn token_file(&self) -> Option<&PathBuf> {
        self.service.token_file()
    }
}
