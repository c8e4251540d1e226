//! Workers: each runs one plugin, in a process of its own or on threads of the host's.
//!
//! A worker is started over a control socket, and lives until that closes. Once its backend is open it
//! has one more socket, a slot, for each call that the plugin takes at once. A job takes a slot, writes
//! its request and sleeps on the reply, so a proof wakes one thread on each side and no dispatcher.
//! Bulk data never crosses a socket: sealed memory and the key's file are passed as descriptors.

mod channel;
mod confine;
mod keys;
mod lent;
mod link;
mod multiplier;
mod process;
mod protocol;
mod residents;
mod serve;
mod slot;
mod start;

pub(crate) use keys::Room;
pub use lent::key_view;
pub use multiplier::Multiplier;
pub(crate) use process::{ARGUMENT, main};
pub(crate) use protocol::Placement;
pub(crate) use slot::{LOOK_UP_EVERY, Slot, Worker};
pub(crate) use start::Starting;
