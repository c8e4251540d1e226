#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    proofrack_test_parsers::filecoin::json(bytes);
});
