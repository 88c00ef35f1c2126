//! The `text` format: each line that is not blank.

use crate::kernel::{AnyOf, Marks};
use crate::table::{Cell, Syntax, Table, content};

pub(crate) const COLUMN: &str = "line";

/// Fills the fields that are `wanted` with the line, and the others with NULL.
pub(crate) fn read(bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
    let ends = marks.find(bytes, &mut AnyOf([b'\n']));
    table.line_ends = ends.len() - 1;
    let mut start = 0;
    for &end in ends {
        if let Some(line) = content(bytes, start..end as usize) {
            table.records.push(Cell::at(line, Syntax::Plain));
        }
        start = end as usize + 1;
    }
    for (cells, wanted) in table.fields.iter_mut().zip(wanted) {
        match wanted {
            Some(_) => cells.extend_from_slice(&table.records),
            None => cells.resize(table.records.len(), Cell::NULL),
        }
    }
}
