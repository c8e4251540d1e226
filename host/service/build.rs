//! Compiles the gRPC schema.

fn main() {}
