//! Compiles the gRPC schema.

const SCHEMA: &str = "proto/cuzk.proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    tonic_prost_build::configure()
        .build_client(false)
        .build_transport(false)
        // A field of bytes is then a view of its message, and not a copy.
        .bytes(".")
        .compile_fds(protox::compile([SCHEMA], ["proto"])?)?;
    Ok(())
}
