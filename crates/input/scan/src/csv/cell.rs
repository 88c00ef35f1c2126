//! What one cell looks like, for telling a header from the rows below it.

use crate::accounting::{Accounting, CURRENCIES};
use crate::number::Decimal;
use crate::time::Written;
use crate::value::{Notation, is_missing};

pub(super) const MARKS: [Decimal; 2] = [Decimal::Point, Decimal::Comma];

pub(super) fn is_absent(cell: &impl AsRef<str>) -> bool {
    is_missing(cell.as_ref().trim().as_bytes())
}

pub(super) fn is_number(cell: &str, decimal: Decimal, accounting: Option<Accounting>) -> bool {
    Notation { decimal, accounting, missing_markers: false }.number(cell.as_bytes(), true).is_some()
}

/// Whether a cell is such as `ms` or `[km/h]`.
pub(super) fn is_unit(cell: &str) -> bool {
    const UNITS: &str =
        "% ns us µs ms s sec seconds min h b bytes kb kib mb mib gb gib mm cm m km g kg °c $ € £ usd eur";
    let cell = cell.trim();
    let is_enclosed = matches!(cell.as_bytes(), [b'(', .., b')'] | [b'[', .., b']']);
    is_enclosed && !cell[1..].starts_with(|first: char| first.is_ascii_digit() || CURRENCIES.contains(&first))
        || UNITS.split(' ').any(|unit| unit.eq_ignore_ascii_case(cell))
}

/// Whether a cell is a number, a date or a truth value, and so hardly a column's name.
pub(super) fn is_value(cell: &str) -> bool {
    let text = cell.trim().as_bytes();
    let accounting = Some(Accounting::of([cell].into_iter())).filter(|accounting| accounting.currency.is_some());
    MARKS.into_iter().any(|mark| is_number(cell.trim(), mark, accounting))
        || Written::parse(text).is_some()
        || crate::value::boolean(text).is_some()
}

/// Whether text has something like `10:00` in it, as a log line's start does.
pub(super) fn has_clock(text: &str) -> bool {
    text.as_bytes().windows(4).any(|four| matches!(four, [b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9']))
}
