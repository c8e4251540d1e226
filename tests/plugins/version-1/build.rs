//! A layout records its types' package, so these frozen ones must bear the name that they had.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=CARGO_PKG_NAME=proofrack-plugin-api");
    println!("cargo::rustc-env=CARGO_PKG_VERSION=1.0.0");
}
