//! A file's first rows, and where among them its table starts.

use std::collections::BTreeMap;

use super::cell::{is_absent, is_unit, is_value};
use super::split::{Quoting, Splitter};
use crate::kernel::Marks;
use crate::table::Texts;
use crate::value::is_missing;

const ROWS_LOOKED_AT: usize = 100;
const MOST_TITLE_ROWS: usize = 20;
/// Cells past this many have no name, which makes a row that fills them malformed.
pub(super) const WIDEST: usize = 4096;

pub(super) struct Row {
    pub cells: Vec<String>,
    follows_blank: bool,
    /// The lines from the top of the file to this row's end.
    pub lines: usize,
}

impl Row {
    /// How many cells there are up to the last that is filled.
    pub(super) fn reach(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    pub(super) fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| is_value(cell))
    }
}

/// The first rows that are not blank, as one separator divides them.
pub(super) struct Grid {
    pub quoting: Quoting,
    pub rows: Vec<Row>,
    /// The commonest number of cells.
    pub width: usize,
    /// The row that the table starts with, below any title.
    pub first: usize,
}

impl Grid {
    pub(super) fn new(head: &[u8], is_all: bool, quoting: Quoting, skipped_lines: usize) -> Self {
        let whole = if is_all { head.len() } else { quoting.whole(head) };
        let bytes = if whole == 0 { head } else { &head[..whole] };
        let (mut marks, mut cells, mut spill) = (Marks::default(), Vec::new(), Vec::new());
        let mut splitter = Splitter::new(bytes, quoting, &mut marks);
        let (mut rows, mut lines, mut follows_blank) = (Vec::new(), 0, false);
        while let Some(record) = splitter.next(&mut cells, &mut spill).filter(|_| rows.len() < ROWS_LOOKED_AT) {
            let texts = Texts { chunk: bytes, spill: &spill };
            lines += 1 + memchr::memchr_iter(b'\n', texts.of(record.cell)).count();
            let cells = cells.iter().map(|&cell| String::from_utf8_lossy(texts.of(cell)).into_owned()).collect();
            let row = Row { cells, follows_blank, lines };
            follows_blank = row.reach() == 0;
            if !follows_blank && lines > skipped_lines {
                rows.push(row);
            }
        }
        let mut widths = BTreeMap::new();
        rows.iter().for_each(|row| *widths.entry(row.cells.len()).or_insert(0) += 1);
        let width = widths.into_iter().max_by_key(|&(_, rows)| rows).map_or(1, |(width, _)| width);
        let mut grid = Self { quoting, rows, width, first: 0 };
        grid.first = grid.below_title();
        // Where files were joined, the header comes again.
        if let Some(header) = grid.table().first().filter(|row| row.cells.len() > 1 && !row.has_values()) {
            let (names, lines) = (header.cells.clone(), header.lines);
            grid.rows.retain(|row| row.lines <= lines || row.cells != names);
        }
        grid
    }

    /// Rows are passed over as a title only if a row of names follows them.
    fn below_title(&self) -> usize {
        let top = &self.rows[..self.rows.len().min(MOST_TITLE_ROWS)];
        let reach = top.iter().filter(|row| row.cells.len() == self.width).map(Row::reach).max().unwrap_or(0);
        let spans = |row: &Row| {
            let is_comment = row.cells[0].starts_with("# ") && row.cells.len() != self.width;
            row.cells.len() + 1 >= self.width && row.reach() * 2 > reach && !is_comment
        };
        let is_names = |index: usize| spans(&top[index]) && !top[index].has_values();
        let after_gap = (1..top.len()).find(|&index| {
            let heads_values = || self.rows.get(index + 1).is_some_and(Row::has_values);
            let is_wider = || top[..index].iter().all(|above| above.reach() < top[index].reach());
            top[index].follows_blank
                && is_names(index)
                && top[index].reach() == reach
                && (is_wider() || { !is_names(0) && heads_values() && self.typed_columns(index + 1).next().is_some() })
        });
        let first = after_gap.or(top.iter().position(spans).filter(|&index| is_names(index))).unwrap_or(0);
        // A row of headings for groups of columns has gaps where the row of names below it has none.
        let gaps = |index: usize| top[index].cells.iter().take(reach).filter(|cell| cell.trim().is_empty()).count();
        let heads_groups = first + 1 < top.len()
            && is_names(first)
            && is_names(first + 1)
            && gaps(first) > 0
            && gaps(first + 1) == 0
            && self.typed_columns(first + 2).any(|column| !top[first + 1].cells.get(column).is_none_or(is_absent));
        first + usize::from(heads_groups)
    }

    /// Makes a row of units below the header a part of it.
    pub(super) fn absorb_units(&mut self) {
        let below = self.first + 1;
        let Some(row) = self.rows.get(below).filter(|row| row.cells.iter().all(|it| is_absent(it) || is_unit(it)))
        else {
            return;
        };
        // A number with no unit has a dash where text has nothing.
        let has_blank = row.cells.iter().any(String::is_empty);
        let has_unit = |column: usize| row.cells.get(column).is_some_and(|it| is_unit(it) || has_blank && it == "-");
        if self.typed_columns(below + 1).any(has_unit) {
            self.rows[self.first].lines = self.rows.remove(below).lines;
        }
    }

    pub(super) fn table(&self) -> &[Row] {
        &self.rows[self.first..]
    }

    pub(super) fn fitting(&self) -> usize {
        let fits = |row: &&Row| row.cells.len() == self.width || row.reach() + 1 == self.width;
        self.first + self.table().iter().filter(fits).count()
    }

    pub(super) fn column(&self, index: usize, from_row: usize) -> impl Iterator<Item = &str> {
        let cells = self.rows.iter().skip(from_row).filter_map(move |row| row.cells.get(index));
        cells.map(|cell| cell.trim()).filter(|cell| !is_missing(cell.as_bytes()))
    }

    /// The columns that hold mostly numbers or dates from a row on.
    pub(super) fn typed_columns(&self, from_row: usize) -> impl Iterator<Item = usize> {
        (0..self.width.min(WIDEST)).filter(move |&index| {
            let votes = self.column(index, from_row).take(20).map(|cell| if is_value(cell) { 1 } else { -3 });
            votes.sum::<i32>() > 0
        })
    }
}
