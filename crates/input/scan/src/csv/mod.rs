//! The `csv` format, with any separator. A row is malformed if it has too few or too many cells.

mod cell;
mod detect;
mod grid;
mod split;
mod totals;

pub(crate) use detect::detect;
use headwater_model::{Column, ColumnType};
use split::{Quoting, Splitter};
pub(crate) use totals::Totals;

use crate::kernel::Marks;
use crate::table::{Cell, Table, Texts};
use crate::value::Notation;

/// How one file writes its table.
#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    quoting: Quoting,
    /// Lines that start with `#` are not rows.
    comments: bool,
    /// Each column's name, none of them empty or repeated.
    pub names: Vec<String>,
    /// The header as it was written, to know it again where files were joined. Empty if there is none.
    header: Vec<Vec<u8>>,
    /// The lines before the first row.
    pub preamble_lines: usize,
    /// What stands for NULL in any column, beside an empty cell.
    null: Option<String>,
    pub notation: Notation,
    totals: Totals,
}

impl Dialect {
    /// The length of the longest run of whole records at the start of `bytes`.
    pub(crate) fn whole(&self, bytes: &[u8]) -> usize {
        self.quoting.whole(bytes)
    }

    pub(crate) fn delimiter(&self) -> u8 {
        self.quoting.delimiter
    }

    pub(crate) fn has_header(&self) -> bool {
        !self.header.is_empty() || self.comments
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        self.names.iter().map(|name| Column::found(name, ColumnType::Unknown)).collect()
    }

    /// `wanted` gives each field's place among the names.
    pub(crate) fn read(&self, bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
        table.line_ends = memchr::memchr_iter(b'\n', bytes).count();
        let mut splitter = Splitter::new(bytes, self.quoting, marks);
        let mut cells = Vec::new();
        while let Some(record) = splitter.next(&mut cells, &mut table.spill) {
            let texts = Texts { chunk: bytes, spill: &table.spill };
            let is_blank = |cell: &Cell| texts.of(*cell).trim_ascii().is_empty();
            if self.comments && bytes[record.cell.range()].starts_with(b"#") {
                continue;
            }
            if record.broken {
                table.reject(record.cell.range(), "a quote is never closed");
            } else if cells.iter().all(is_blank) || self.is_header(&cells, texts) {
                continue;
            } else if cells.len() < self.names.len() {
                table.reject(record.cell.range(), "too few cells");
            } else if !cells[self.names.len()..].iter().all(is_blank) {
                table.reject(record.cell.range(), "too many cells");
            } else if self.totals != Totals::Keep && self.looks_like_totals(&cells, texts) {
                if self.totals == Totals::Report {
                    table.reject(record.cell.range(), "it may be a row of totals; say totals = 'skip' or 'keep'");
                }
            } else {
                table.records.push(record.cell);
                let is_null = |cell: Cell| {
                    cell.length() == 0 || self.null.as_ref().is_some_and(|null| texts.of(cell) == null.as_bytes())
                };
                for (field, wanted) in table.fields.iter_mut().zip(wanted) {
                    field.push(wanted.map(|at| cells[at]).filter(|&cell| !is_null(cell)).unwrap_or(Cell::NULL));
                }
            }
        }
    }

    #[inline]
    fn is_header(&self, cells: &[Cell], texts: Texts<'_>) -> bool {
        // With one column, a value that equals its name is more likely just that.
        self.header.len() > 1 && cells.iter().map(|&cell| texts.of(cell)).eq(self.header.iter().map(Vec::as_slice))
    }
}
