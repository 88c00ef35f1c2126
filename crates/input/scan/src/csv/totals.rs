//! The row of totals that a spreadsheet has below its table.

use super::Dialect;
use crate::kernel::Marks;
use crate::number::Number;
use crate::table::{Cell, Table, Texts};

const LABELS: [&str; 8] = ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale"];

/// What becomes of a row that has such a label, and otherwise only numbers and blanks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Totals {
    Keep,
    Skip,
    /// It may be either, so it is malformed, with a message.
    Report,
}

impl Dialect {
    #[inline]
    pub(super) fn looks_like_totals(&self, cells: &[Cell], texts: Texts<'_>) -> bool {
        let mut filled = cells.iter().map(|&cell| texts.of(cell).trim_ascii()).filter(|text| !text.is_empty());
        let is_label = |text: &[u8]| {
            let word = text.strip_suffix(b":").unwrap_or(text);
            LABELS.iter().any(|label| word.eq_ignore_ascii_case(label.as_bytes()))
        };
        filled.next().is_some_and(|first| matches!(first[0] | 0x20, b't' | b'g' | b's') && is_label(first))
            && filled.clone().next().is_some()
            && filled.all(|text| self.notation.number(text, true).is_some())
    }

    /// Totals are certain where they end the file and add up. Rows like them among the others are data.
    pub(super) fn judge_totals(&self, head: &[u8], is_all: bool) -> Totals {
        // Most files have no such word, and need not be read.
        let lowered = head.to_ascii_lowercase();
        if !LABELS.iter().any(|label| memchr::memmem::find(&lowered, label.as_bytes()).is_some()) {
            return Totals::Report;
        }
        let wanted: Vec<_> = (0..self.names.len()).map(Some).collect();
        let mut table = Table::default();
        table.reset(wanted.len());
        self.read(head, &wanted, &mut Marks::default(), &mut table);
        let (texts, rows) = (Texts { chunk: head, spill: &table.spill }, table.records.len());
        let row = |index: usize| table.fields.iter().map(|cells| cells[index]).collect::<Vec<_>>();
        let alike: Vec<_> = (0..rows).filter(|&index| self.looks_like_totals(&row(index), texts)).collect();
        let Some(&last) = alike.last() else { return Totals::Report };
        if !is_all || last + 1 < rows {
            return Totals::Keep;
        }
        let value = |cell: Cell| match self.notation.number(texts.of(cell).trim_ascii(), true)? {
            Number::Integer(number) => Some(number as f64),
            Number::Wide(number) => Some(number as f64),
            Number::Float(number) => Some(number),
        };
        let adds_up = |cells: &Vec<Cell>| {
            let parts = (0..last).filter(|index| alike.binary_search(index).is_err());
            let parts: Vec<_> = parts.filter_map(|index| value(cells[index])).filter(|&part| part != 0.0).collect();
            // A spreadsheet shows cents, and adds what it does not show.
            let is_sum = |total: f64| (total - parts.iter().sum::<f64>()).abs() <= 0.005 * parts.len() as f64;
            parts.len() > 1 && value(cells[last]).is_some_and(is_sum)
        };
        match table.fields.iter().any(adds_up) {
            true => Totals::Skip,
            false if alike.len() == 1 && row(last).iter().any(|cell| cell.length() == 0) => Totals::Report,
            false => Totals::Keep,
        }
    }
}
