//! Any bytes, in whatever format they are taken for, `text` among them.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| headwater_fuzz::check(bytes, &[]));
