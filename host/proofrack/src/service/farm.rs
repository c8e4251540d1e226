//! `proofrack farm`: changes that hold for all of a farm's nodes.

use super::remote;
use crate::Context;
use crate::exit::{Code, Outcome};
use proofrack_engine::{Error, Result};
use proofrack_service::{FarmChange, FarmClient};
use serde_json::json;
use std::num::NonZero;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change the settings that are given, and print them all
    Configure(Configure),
}

#[derive(clap::Args)]
pub struct Configure {
    /// How long a node may be silent before its jobs go to another
    #[arg(long, value_name = "MS")]
    lease_ms: Option<NonZero<u32>>,

    /// How long a job may wait, and how long its result is kept
    #[arg(long, value_name = "MS")]
    ttl_ms: Option<NonZero<u32>>,

    /// The copies that a cluster keeps
    #[arg(long, value_name = "COUNT")]
    replicas: Option<NonZero<u16>>,

    /// Make this machine's secret the farm's. It is created if there is none
    #[arg(long)]
    replace_secret: bool,

    /// Make the change even if it deletes or fails jobs, or deletes results
    #[arg(long)]
    allow_data_loss: bool,

    /// The farm's NATS server [default: the config's]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
}

pub fn run(Command::Configure(args): &Command, context: &Context) -> Result<Outcome> {
    let config = remote::farm(context, args.nats.as_deref())
        .ok_or_else(|| Error::bad_input("give --nats, or a --config with a [nats] table"))?;
    let settings = FarmClient::connect(&config)?.configure(&FarmChange {
        lease_ms: args.lease_ms,
        ttl_ms: args.ttl_ms,
        replicas: args.replicas,
        replace_secret: args.replace_secret,
        allow_data_loss: args.allow_data_loss,
    })?;
    let lines = vec![
        format!("lease_ms = {}", settings.lease_ms),
        format!("ttl_ms = {}", settings.ttl_ms),
        format!("replicas = {}", settings.replicas),
    ];
    Ok(Outcome { code: Code::Success, lines, json: json!(settings) })
}
