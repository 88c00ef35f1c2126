//! Reads a punctuation that came as a line of its stream, such as `{"item": {"in": [10, 20]}, "bid": {"ge": 5}}`.

use std::ops::Bound;

use arrow::array::StringArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use headwater_aggregate::Keys;
use headwater_model::excerpt;
use serde_json::{Map, Value};

use crate::circuit::Bytes;
use crate::circuit::mark::{Pattern, column_codec};

/// Gives `None` for one that names a column which the query does not read, since no operator could use it.
pub(super) fn parse(line: &str, columns: &[(String, DataType)]) -> Result<Option<Vec<(usize, Pattern)>>, String> {
    let written: Map<String, Value> =
        serde_json::from_str(line).map_err(|_| format!("{} is not an object", excerpt(line.as_bytes())))?;
    let mut patterns = Vec::new();
    for (name, written) in &written {
        let exact = columns.iter().position(|(known, _)| known == name);
        let in_any_case = || columns.iter().position(|(known, _)| known.eq_ignore_ascii_case(name));
        let Some(column) = exact.or_else(in_any_case) else { return Ok(None) };
        let pattern = pattern(written, &columns[column].1).ok_or_else(|| {
            format!("{} is no pattern for {}", excerpt(written.to_string().as_bytes()), columns[column].0)
        })?;
        patterns.push((column, pattern));
    }
    Ok(Some(patterns))
}

fn pattern(written: &Value, data_type: &DataType) -> Option<Pattern> {
    let Value::Object(parts) = written else { return encoded(written, data_type).map(Pattern::Constant) };
    if let (Some(Value::Array(listed)), 1) = (parts.get("in"), parts.len()) {
        let mut values: Vec<Bytes> = listed.iter().map(|value| encoded(value, data_type)).collect::<Option<_>>()?;
        values.sort();
        values.dedup();
        return Some(Pattern::List(values));
    }
    // NULL sorts last, and is in no range.
    let (mut low, mut high) = (None, None);
    for (name, value) in parts.iter() {
        let value = encoded(Some(value).filter(|value| !value.is_null())?, data_type)?;
        let before = match name.as_str() {
            "ge" => low.replace(Bound::Included(value)),
            "gt" => low.replace(Bound::Excluded(value)),
            "le" => high.replace(Bound::Included(value)),
            "lt" => high.replace(Bound::Excluded(value)),
            _ => return None,
        };
        before.is_none().then_some(())?;
    }
    let high = high.or_else(|| encoded(&Value::Null, data_type).map(Bound::Excluded))?;
    (!parts.is_empty()).then(|| Pattern::Range(low.unwrap_or(Bound::Unbounded), high))
}

fn encoded(value: &Value, data_type: &DataType) -> Option<Bytes> {
    let text = match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Array(_) | Value::Object(_) => return None,
    };
    let typed =
        cast(&StringArray::from(vec![text]), data_type).ok().filter(|typed| typed.is_null(0) == value.is_null())?;
    let mut keys = Keys::default();
    column_codec(data_type).ok()?.encode(&[typed], 1, &mut keys).ok()?;
    Some(keys.get(0).into())
}
