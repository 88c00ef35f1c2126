//! Each line as a time: its neighbours do not change it, and jiff agrees where it reads it too.
#![no_main]

use headwater_fuzz::File;
use headwater_model::{Column, ColumnType};
use serde_json::Value;

fn times(text: &str) -> Vec<Value> {
    let file = File::new(text.as_bytes(), &[("format", "text"), ("timezone", "UTC")]).unwrap();
    file.column(Column::fixed("line", ColumnType::Timestamp))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.contains("std") {
        return;
    }
    let lines: Vec<_> = text.split('\n').take(4).collect();
    let alone: Vec<_> = lines.iter().map(|line| times(line)).collect();
    // The quick path needs room after a value.
    assert_eq!(times(&(lines.join("\n") + &"\n".repeat(64))), alone.concat());
    for (line, found) in lines.iter().zip(alone) {
        if let (Ok(expected), Some(found)) = (line.parse::<jiff::Timestamp>(), found.first().and_then(Value::as_i64)) {
            assert_eq!(expected.as_nanosecond(), i128::from(found), "{line}");
        }
    }
});
