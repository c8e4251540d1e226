//! Services that share one queue on a real NATS server.

mod limits;
mod nodes;
mod queue_cost;
