//! A line as a number: the standard library agrees where it reads it too, under either decimal mark.
#![no_main]

use headwater_fuzz::File;
use headwater_model::{Column, ColumnType};
use serde_json::Value;

fn read(text: &str, decimal: &str, column: Column) -> Value {
    // The quick paths need room after a value.
    let table = format!("a\n{text}{}", "\n".repeat(16));
    let file = File::new(table.as_bytes(), &[("delimiter", ";"), ("header", "true"), ("decimal", decimal)]).unwrap();
    file.column(column).pop().unwrap_or_default()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if text.contains(['\n', ';', '"']) {
        return;
    }
    let integer = read(text, ".", Column::found("a", ColumnType::Integer));
    match text.parse::<i64>() {
        Ok(expected) if expected.to_string() == text || !integer.is_null() => assert_eq!(integer, expected),
        _ => {}
    }
    let wide = read(text, ".", Column::fixed("a", ColumnType::WideInteger));
    if let (Ok(expected), Some(found)) = (text.parse::<i128>(), wide.as_str()) {
        assert_eq!(found, expected.to_string());
    }
    let float =
        |text: &str, decimal| read(text, decimal, Column::fixed("a", ColumnType::Float)).as_u64().map(f64::from_bits);
    let (by_point, by_comma) = (float(text, "."), float(&text.replace('.', ","), ","));
    if let Some(expected) = text.parse::<f64>().ok().filter(|number| number.is_finite()) {
        assert!([by_point, by_comma].into_iter().flatten().all(|found| found == expected), "{by_point:?} {by_comma:?}");
    }
});
