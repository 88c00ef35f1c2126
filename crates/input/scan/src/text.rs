//! The `text` format: each line that is not blank.

use headwater_model::{Column, ColumnType};

use crate::kernel::Marks;
use crate::table::{Cell, Syntax, Table};

pub(crate) fn columns() -> Vec<Column> {
    vec![Column::fixed("line", ColumnType::Text)]
}

/// Fills the fields that are `wanted` with the line, and the others with NULL.
pub(crate) fn read(bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
    table.for_each_line(bytes, marks, |table, line| table.records.push(Cell::at(line, Syntax::Plain)));
    for (cells, wanted) in table.fields.iter_mut().zip(wanted) {
        match wanted {
            Some(_) => cells.extend_from_slice(&table.records),
            None => cells.resize(table.records.len(), Cell::NULL),
        }
    }
}
