//! A `log_format` on the first line, and a log after it.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (format, log) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').unwrap_or(bytes.len()));
    headwater_fuzz::check(log, &[("log_format", &String::from_utf8_lossy(format))]);
});
