#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(proofrack_test_parsers::circuit_input(bytes)));
