//! Any bytes after a wrapped line; and text that is wrapped in pieces reads as it does plain.
#![no_main]

use headwater_fuzz::{File, check};
use headwater_model::{Column, ColumnType};
use serde_json::json;

const TIME: &str = "2026-03-02T09:00:00Z";

fn lines(bytes: &[u8]) -> Vec<serde_json::Value> {
    File::new(bytes, &[("format", "text")]).unwrap().column(Column::fixed("line", ColumnType::Text))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let first = match bytes.first() {
        Some(b'{') => json!({"log": "\n", "stream": "stdout", "time": TIME}).to_string(),
        _ => format!("{TIME} stdout F"),
    };
    let format = ["app", "text", "json"][bytes.len() % 3];
    check(&[first.as_bytes(), b"\n", bytes].concat(), &[("format", format)]);

    // Plain text first keeps the plain file from being taken for a container's.
    let text = format!("{}{}", "x\n".repeat(3), String::from_utf8_lossy(bytes).replace(['\n', '\r'], " "));
    let mut wrapped = Vec::new();
    for line in text.lines() {
        for piece in line.as_bytes().chunks(7 + bytes.len() % 50) {
            wrapped.extend([TIME.as_bytes(), b" stdout P ", piece, b"\n", TIME.as_bytes(), b" stderr F\n"].concat());
        }
        wrapped.extend(format!("{TIME} stdout F\n").bytes());
    }
    assert_eq!(lines(&wrapped), lines(text.as_bytes()));
});
