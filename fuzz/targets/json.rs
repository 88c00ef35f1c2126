//! Any bytes as JSON; and a line that serde_json takes for an object gives the same values.
#![no_main]

use headwater_fuzz::{File, check};
use headwater_model::{Column, ColumnType};
use serde_json::{Map, Value};

const OPTIONS: &[(&str, &str)] = &[("format", "json")];
/// Deeper nesting is malformed here, and not to serde_json.
const DEEPEST: usize = 64;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes, OPTIONS);
    for line in bytes.split(|&byte| byte == b'\n').take(2) {
        let Ok(object) = serde_json::from_slice::<Map<String, Value>>(line) else { continue };
        if line.iter().filter(|byte| b"{[".contains(byte)).count() > DEEPEST || object.contains_key("stream") {
            continue;
        }
        let file = File::new(line, OPTIONS).unwrap();
        for (key, expected) in object.iter().filter(|(key, _)| !key.contains('.') && !key.starts_with('_')).take(4) {
            match &file.column(Column::fixed(key, ColumnType::Text))[..] {
                [Value::String(text)] if !expected.is_string() => assert_eq!(&text.parse::<Value>().unwrap(), expected),
                found => assert_eq!(found, std::slice::from_ref(expected)),
            }
        }
    }
});
