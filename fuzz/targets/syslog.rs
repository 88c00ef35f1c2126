//! Any bytes, declared to be `syslog`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| headwater_fuzz::check(bytes, &[("format", "syslog")]));
