//! Services that share one queue on a real NATS server.

mod cluster;
mod inputs;
mod limits;
mod link;
mod many_keys;
mod nodes;
mod queue_cost;
mod secret;
mod settings;
mod trouble;
mod version_1;
