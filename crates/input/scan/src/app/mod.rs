//! The `app` format: a time, a level and text, as logging libraries write them, with their stack traces.
//!
//! Nothing is malformed. A line that opens no record belongs to the one before it, or else is a row with no time.

mod header;

use std::ops::Range;

pub(crate) use header::{Opening, Style, is_level};
use headwater_model::Column;
use headwater_model::ColumnType::{Text, Timestamp};
use memchr::{memchr, memchr_iter, memrchr};

use crate::kernel::{AnyOf, Marks};
use crate::table::{Cell, Syntax, Table, content};

/// No line joins a record that is already this long.
pub(crate) const LONGEST_TRACE: usize = 1 << 20;

const TIME: usize = 0;
const LEVEL: usize = 1;
const MESSAGE: usize = 2;

pub(crate) fn columns() -> Vec<Column> {
    vec![Column::fixed("ts", Timestamp), Column::fixed("level", Text), Column::fixed("message", Text)]
}

/// A record that the next line may belong to.
struct Open {
    /// Where its first line starts, with any litter.
    line: usize,
    record: Range<usize>,
    header: header::Header,
}

impl Style {
    /// Whether a line, without its line feed, opens a record.
    pub(crate) fn opens(&self, line: &[u8]) -> bool {
        content(line, 0..line.len()).is_some_and(|text| self.header(line, text).is_some())
    }

    /// The length of the records at the start of `bytes` that no further line can belong to.
    pub(crate) fn whole(&self, bytes: &[u8]) -> usize {
        let after_last_line = |end: usize| memrchr(b'\n', &bytes[..end]).map_or(0, |at| at + 1);
        let lines = after_last_line(bytes.len());
        let mut end = lines;
        while end > 0 {
            let start = after_last_line(end - 1);
            if lines - start >= LONGEST_TRACE {
                break;
            }
            if self.opens(&bytes[start..end - 1]) {
                return start;
            }
            end = start;
        }
        lines
    }

    /// `wanted` gives each field's place among the [`columns`]. No record goes on across one of the `breaks`.
    pub(crate) fn read(
        &self,
        bytes: &[u8],
        mut breaks: &[usize],
        wanted: &[Option<usize>],
        marks: &mut Marks,
        table: &mut Table,
    ) {
        let ends = marks.find(bytes, &mut AnyOf([b'\n']));
        table.line_ends = ends.len() - 1;
        let (mut start, mut open) = (0, None::<Open>);
        let close =
            |open: Option<Open>, table: &mut Table| open.into_iter().for_each(|it| self.add(bytes, it, wanted, table));
        for &end in ends {
            let line = std::mem::replace(&mut start, end as usize + 1);
            while breaks.first().is_some_and(|&next| next <= line) {
                breaks = &breaks[1..];
                close(open.take(), table);
            }
            let Some(text) = content(bytes, line..end as usize) else { continue };
            match (self.header(bytes, text.clone()), &mut open) {
                (Some(header), _) => close(open.replace(Open { line, record: text, header }), table),
                (None, Some(open)) if line - open.line < LONGEST_TRACE => open.record.end = text.end,
                (None, _) => {
                    close(open.take(), table);
                    table.push(text.clone(), wanted, &[Cell::NULL, Cell::NULL, Cell::at(text, Syntax::Plain)]);
                }
            }
        }
        close(open, table);
    }

    fn add(&self, bytes: &[u8], Open { record, header, .. }: Open, wanted: &[Option<usize>], table: &mut Table) {
        let mut cells = [Cell::NULL; 3];
        cells[TIME] = self.time(bytes, &header, &mut table.spill);
        if wanted.iter().flatten().any(|&place| place != TIME) {
            let parts = self.parts(bytes, &header, &mut table.spill);
            cells[LEVEL] = parts.level;
            if wanted.contains(&Some(MESSAGE)) {
                cells[MESSAGE] = message(bytes, parts.lead, parts.text..record.end, &mut table.spill);
            }
        }
        table.push(record, wanted, &cells);
    }
}

/// The words before the level and the text after it, with line feeds alone between its lines.
fn message(bytes: &[u8], lead: Range<usize>, text: Range<usize>, spill: &mut Vec<u8>) -> Cell {
    if lead.is_empty() && memchr(b'\r', &bytes[text.clone()]).is_none() {
        return Cell::at(text, Syntax::Plain);
    }
    Cell::spill(spill, Syntax::Plain, |spill| {
        spill.extend_from_slice(&bytes[lead]);
        let (text, mut copied) = (&bytes[text], 0);
        for end in memchr_iter(b'\n', text).filter(|&end| text[..end].ends_with(b"\r")) {
            spill.extend_from_slice(&text[copied..end - 1]);
            copied = end;
        }
        spill.extend_from_slice(&text[copied..]);
    })
}
