//! Tells the tests where the `blst` crate keeps its C source.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let source = std::env::var("DEP_BLST_C_SRC").expect("blst's build script names its source");
    println!("cargo::rustc-env=BLST_TREE={source}/..");
}
