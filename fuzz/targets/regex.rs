//! Any bytes, under a pattern whose groups are optional, nested and cut between characters.
#![no_main]

const PATTERN: &str = r"^(?<ts>[^|]*)\|(?<all>(?<one>.)?(?<n>\d+)?)(?:=(?<rest>.*))?";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| headwater_fuzz::check(bytes, &[("pattern", PATTERN)]));
