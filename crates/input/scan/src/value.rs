//! What a single value can mean.

use headwater_model::ColumnType;

use crate::accounting::Accounting;
use crate::number::{self, Decimal, Number};
use crate::table::Syntax;
use crate::time::Written;

/// How a file writes numbers and their absence.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Notation {
    pub decimal: Decimal,
    /// `NA` and its like are NULL in a column that is not text.
    pub missing_markers: bool,
    pub accounting: Option<Accounting>,
}

impl Notation {
    /// As [`number::parse`].
    pub(crate) fn number(self, text: &[u8], declared: bool) -> Option<Number> {
        let parse = |text: &[u8]| number::parse(text, self.decimal, declared);
        parse(text).or_else(|| parse(self.accounting?.plain(text)?.as_bytes()))
    }

    /// Whether trimmed text stands for no value, in a column that is not text.
    pub(crate) fn is_absent(self, text: &[u8]) -> bool {
        text.is_empty() || self.missing_markers && is_missing(text)
    }

    /// The narrowest type for a value. The inside of a JSON string is judged as if it had no quotes.
    pub(crate) fn type_of(self, text: &[u8], syntax: Syntax) -> ColumnType {
        let text = text.trim_ascii();
        match syntax {
            Syntax::Null => ColumnType::Unknown,
            Syntax::Nested => ColumnType::Json,
            _ if self.is_absent(text) => ColumnType::Unknown,
            _ if boolean(text).is_some() => ColumnType::Boolean,
            _ => match self.number(text, false) {
                Some(Number::Integer(_)) => ColumnType::Integer,
                Some(Number::Wide(_)) => ColumnType::WideInteger,
                Some(Number::Float(_)) => ColumnType::Float,
                // A bare date stays text: as midnight in some zone it might print as the day before.
                // So does a time with no year, unless it is the stream's own.
                None if Written::parse(text).is_some_and(|it| it.time.is_some() && it.yearless().is_none()) => {
                    ColumnType::Timestamp
                }
                None => ColumnType::Text,
            },
        }
    }

    /// A type, wider than `kind`, for a value that does not fit it.
    pub(crate) fn wider(self, kind: ColumnType, text: &[u8], syntax: Syntax) -> ColumnType {
        let own = self.type_of(text, syntax);
        let is_string = syntax == Syntax::Quoted && kind == ColumnType::Unknown && own != ColumnType::Timestamp;
        if is_string || kind.widen(own) == kind { ColumnType::Text } else { kind.widen(own) }
    }
}

pub(crate) fn is_missing(text: &[u8]) -> bool {
    const MARKERS: [&str; 9] = ["", "-", "NA", "N/A", "#N/A", "NaN", "NULL", "None", "\\N"];
    const ERRORS: [&str; 5] = ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];
    MARKERS.iter().chain(&ERRORS).any(|marker| text.eq_ignore_ascii_case(marker.as_bytes()))
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    [false, true].into_iter().find(|&truth| text.eq_ignore_ascii_case(if truth { b"true" } else { b"false" }))
}
