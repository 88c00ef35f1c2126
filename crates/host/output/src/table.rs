//! Aligned columns, printed a block of rows at a time.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields};
use unicode_width::UnicodeWidthStr;

use crate::cells::Cells;
use crate::escape::{Dialect, escape_controls};
use crate::spool::Spool;

const BLOCK_ROWS: usize = 1024;
const BLOCK_BYTES: usize = 1 << 20;
/// A value wider than this pushes the rest of its own row aside, rather than widen every row.
const MAX_WIDTH: usize = 120;
const GAP: usize = 2;

const BOLD: &str = "\x1b[1m";
const DIM: &str = "\x1b[2m";
const RESET: &str = "\x1b[0m";

/// Holds one block of rows, to size the columns from. Columns never narrow, and when a later block moves one, the
/// header is printed again above it.
pub(crate) struct Table {
    columns: Vec<Column>,
    colour: bool,
    /// The block's cells, row by row, and their text end to end.
    cells: Vec<Cell>,
    text: Vec<u8>,
    started: bool,
    /// A column has moved since the header was printed.
    moved: bool,
}

struct Column {
    name: String,
    width: usize,
    right: bool,
}

struct Cell {
    bytes: usize,
    width: usize,
    null: bool,
}

impl Column {
    fn new(field: &Field) -> Self {
        let name = escape_controls(field.name()).into_owned();
        let right = field.data_type().is_numeric() || matches!(field.data_type(), DataType::Duration(_));
        Self { width: name.width().clamp(1, MAX_WIDTH), name, right }
    }
}

impl Table {
    pub(crate) fn new(fields: &Fields, colour: bool) -> Self {
        let columns = fields.iter().map(|field| Column::new(field)).collect();
        Self { columns, colour, cells: Vec::new(), text: Vec::new(), started: false, moved: false }
    }

    /// Takes rows, and prints each block that they fill.
    pub(crate) fn push(
        &mut self,
        fields: &Fields,
        batch: &RecordBatch,
        spool: &mut Spool<impl Write>,
    ) -> io::Result<()> {
        let arrays = fields.iter().zip(batch.columns());
        let mut arrays: Vec<_> = arrays.map(|(field, array)| Cells::new(field, array, Dialect::Table)).collect();
        for row in 0..batch.num_rows() {
            for (index, cells) in arrays.iter_mut().enumerate() {
                let start = self.text.len();
                cells.write(row, &mut self.text);
                let text = &self.text[start..];
                let width = if text.is_ascii() { text.len() } else { String::from_utf8_lossy(text).width() };
                self.cells.push(Cell { bytes: text.len(), width, null: cells.is_null(row) });
                self.widen(index, width);
            }
            if self.cells.len() >= BLOCK_ROWS * arrays.len() || self.text.len() >= BLOCK_BYTES {
                self.print_block(spool)?;
            }
        }
        Ok(())
    }

    /// Prints the rows that are held, if there are any.
    pub(crate) fn print_block(&mut self, spool: &mut Spool<impl Write>) -> io::Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        self.print_header(&mut spool.text);
        let mut rest = self.text.as_slice();
        let printed = self.cells.chunks(self.columns.len()).try_for_each(|row| {
            let cells = row.iter().map(|cell| {
                let text;
                (text, rest) = rest.split_at(cell.bytes);
                (text, cell.width, cell.null.then_some(DIM))
            });
            self.print_line(cells, &mut spool.text);
            spool.end_row()
        });
        self.cells.clear();
        self.text.clear();
        printed
    }

    /// Prints the header, unless the last one printed still fits.
    pub(crate) fn print_header(&mut self, out: &mut Vec<u8>) {
        if self.started && !self.moved {
            return;
        }
        if self.started {
            out.push(b'\n');
        }
        (self.started, self.moved) = (true, false);
        self.print_line(self.columns.iter().map(|column| (&column.name, column.name.width(), Some(BOLD))), out);
        self.print_line(self.columns.iter().map(|column| ("─".repeat(column.width), column.width, Some(DIM))), out);
    }

    fn widen(&mut self, index: usize, width: usize) {
        let is_last = index + 1 == self.columns.len();
        let column = &mut self.columns[index];
        if column.width < width && width <= MAX_WIDTH {
            column.width = width;
            self.moved |= column.right || !is_last;
        }
    }

    /// Prints cells given as text, its width and its colour. Spaces wait for text to follow, so none ends a line.
    fn print_line(
        &self,
        cells: impl Iterator<Item = (impl AsRef<[u8]>, usize, Option<&'static str>)>,
        out: &mut Vec<u8>,
    ) {
        let mut owed = 0;
        for (column, (text, width, colour)) in self.columns.iter().zip(cells) {
            let (text, slack) = (text.as_ref(), column.width.saturating_sub(width));
            let (before, after) = if column.right { (slack, 0) } else { (0, slack) };
            owed += before;
            if !text.is_empty() {
                out.resize(out.len() + std::mem::take(&mut owed), b' ');
                let (on, off) = colour.filter(|_| self.colour).map_or(("", ""), |colour| (colour, RESET));
                for piece in [on.as_bytes(), text, off.as_bytes()] {
                    out.extend_from_slice(piece);
                }
            }
            owed += after + GAP;
        }
        out.push(b'\n');
    }
}
