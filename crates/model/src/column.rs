use std::fmt;

use arrow_schema::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};

const EXTENSION_KEY: &str = "ARROW:extension:name";
const JSON_EXTENSION: &str = "arrow.json";

/// What a column of a stream holds. The types form a lattice under [`ColumnType::widen`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ColumnType {
    /// No value has been seen.
    Unknown,
    Boolean,
    Integer,
    /// Integers of up to 38 digits, such as unsigned 64-bit ids.
    WideInteger,
    Float,
    Timestamp,
    /// An object or array, as its JSON text.
    Json,
    Text,
}

impl ColumnType {
    /// The narrowest type for the values of both. Associative, commutative and idempotent.
    pub fn widen(self, other: Self) -> Self {
        use ColumnType::*;
        match (self, other) {
            _ if self == other => self,
            (Unknown, known) | (known, Unknown) => known,
            (Integer, wider @ (WideInteger | Float)) | (wider @ (WideInteger | Float), Integer) => wider,
            // A float would round wide integers, so those two meet in text, as all other pairs do.
            _ => Text,
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Unknown => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::WideInteger => DataType::Decimal128(38, 0),
            Self::Float => DataType::Float64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, Some("+00:00".into())),
            Self::Json | Self::Text => DataType::Utf8View,
        }
    }
}

/// Prints the name that declares the type in SQL.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "BIGINT",
            Self::WideInteger => "HUGEINT",
            Self::Float => "DOUBLE",
            Self::Timestamp => "TIMESTAMP",
            Self::Json => "JSON",
            Self::Unknown | Self::Text => "TEXT",
        })
    }
}

/// A column of a stream. In JSON, the name `a.b` is the key `b` inside `a`, or else the key `"a.b"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The user or the format fixed the type, so it is never widened.
    pub fixed: bool,
    /// `*` leaves it out: it lies inside another column, or it is one of the [hidden](crate::hidden) ones.
    pub hidden: bool,
}

impl Column {
    /// A column whose type was found by looking.
    pub fn found(name: impl Into<String>, kind: ColumnType) -> Self {
        Self { name: name.into(), kind, fixed: false, hidden: false }
    }

    /// A column whose type the user or the format states.
    pub fn fixed(name: impl Into<String>, kind: ColumnType) -> Self {
        Self { fixed: true, ..Self::found(name, kind) }
    }

    pub fn field(&self) -> Field {
        let field = Field::new(&self.name, self.kind.data_type(), true);
        match self.kind {
            ColumnType::Json => field.with_metadata([(EXTENSION_KEY, JSON_EXTENSION)]),
            _ => field,
        }
    }
}

/// Whether a field's text came from a [`ColumnType::Json`] column.
pub fn holds_json(field: &Field) -> bool {
    field.metadata().get(EXTENSION_KEY).is_some_and(|name| name == JSON_EXTENSION)
}

#[cfg(test)]
mod tests {
    use super::ColumnType::*;

    #[test]
    fn hosts_agree_on_a_type_in_whatever_order_they_report() {
        let all = [Unknown, Boolean, Integer, WideInteger, Float, Timestamp, Json, Text];
        for a in all {
            for b in all {
                assert_eq!(a.widen(b), b.widen(a));
                for c in all {
                    assert_eq!(a.widen(b).widen(c), a.widen(b.widen(c)), "{a:?} {b:?} {c:?}");
                }
            }
        }
    }
}
