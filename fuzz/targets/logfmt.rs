//! Any bytes as logfmt; and any text, quoted as a value, comes back as it was.
#![no_main]

use headwater_fuzz::{File, check};
use headwater_model::{Column, ColumnType};
use serde_json::Value;

const OPTIONS: &[(&str, &str)] = &[("format", "logfmt")];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes, OPTIONS);
    let text = Value::from(String::from_utf8_lossy(bytes));
    let line = format!("b=1 a={text} c=2");
    assert_eq!(File::new(line.as_bytes(), OPTIONS).unwrap().column(Column::fixed("a", ColumnType::Text)), [text]);
});
