//! The protobuf messages in a graph, as far as they are needed.

use prost::{Message, Oneof};
use std::collections::BTreeMap;

#[derive(Message)]
pub(super) struct Node {
    #[prost(oneof = "NodeKind", tags = "1, 2, 3, 4, 5")]
    pub(super) kind: Option<NodeKind>,
}

#[derive(Oneof)]
pub(super) enum NodeKind {
    #[prost(message, tag = "1")]
    Input(InputNode),
    #[prost(message, tag = "2")]
    Constant(Constant),
    #[prost(message, tag = "3")]
    Unary(Operation),
    #[prost(message, tag = "4")]
    Binary(Operation),
    #[prost(message, tag = "5")]
    Ternary(Operation),
}

#[derive(Message)]
pub(super) struct InputNode {
    /// 0 is the constant 1.
    #[prost(uint32, tag = "1")]
    pub(super) index: u32,
}

#[derive(Message)]
pub(super) struct Constant {
    #[prost(message, optional, tag = "1")]
    pub(super) value: Option<Integer>,
}

#[derive(Message)]
pub(super) struct Integer {
    /// Least significant first.
    #[prost(bytes = "vec", tag = "1")]
    pub(super) bytes: Vec<u8>,
}

/// Its operands are indices of nodes. Those that the operator lacks are absent, and so read as 0.
#[derive(Message)]
pub(super) struct Operation {
    #[prost(uint32, tag = "1")]
    pub(super) operator: u32,
    #[prost(uint32, tag = "2")]
    pub(super) a: u32,
    #[prost(uint32, tag = "3")]
    pub(super) b: u32,
    #[prost(uint32, tag = "4")]
    pub(super) c: u32,
}

#[derive(Message)]
pub(super) struct Metadata {
    /// Each wire's node.
    #[prost(uint32, repeated, tag = "1")]
    pub(super) wires: Vec<u32>,
    /// Version 1's input signals.
    #[prost(btree_map = "string, message", tag = "2")]
    pub(super) inputs: BTreeMap<String, Place>,
    /// BN254's, if it is absent.
    #[prost(message, optional, tag = "3")]
    pub(super) prime: Option<Integer>,
    /// Version 2's input signals and buses.
    #[prost(bytes = "vec", tag = "5")]
    pub(super) input_layout: Vec<u8>,
}

#[derive(Message, PartialEq)]
pub(super) struct Place {
    /// As an [`InputNode`] counts.
    #[prost(uint32, tag = "1")]
    pub(super) start: u32,
    #[prost(uint32, tag = "2")]
    pub(super) length: u32,
}
