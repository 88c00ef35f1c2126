//! Telling whether a file is a table, and finding its separator, header and decimal mark.

use std::collections::HashSet;

use headwater_model::Column;

use super::cell::{MARKS, has_clock, is_absent, is_number, is_value};
use super::grid::{Grid, Row, WIDEST};
use super::split::Quoting;
use super::{Dialect, Totals};
use crate::Settings;
use crate::accounting::Accounting;
use crate::number::Decimal;
use crate::value::Notation;

/// Of equally good separators, the later wins: a comma is the likeliest to be there by chance.
const DELIMITERS: [u8; 4] = *b"|,;\t";

/// The dialect of the file that starts with `head`. Unless a table is `expected`, only if it clearly is one.
pub(crate) fn detect(head: &[u8], is_all: bool, expected: bool, settings: &Settings) -> Option<Dialect> {
    if let Some(dialect) = by_fields_line(head, is_all, settings) {
        return Some(dialect);
    }
    let (stated, stating_lines) = match *head {
        [b's', b'e', b'p', b'=', delimiter @ (b',' | b';' | b'|' | b'\t'), b'\r' | b'\n', ..] => (Some(delimiter), 1),
        _ => (None, 0),
    };
    let grid = |delimiter| Grid::new(head, is_all, Quoting { delimiter, quotes: true, padded: false }, stating_lines);
    let mut best = match settings.delimiter.or(stated) {
        Some(delimiter) => grid(delimiter),
        None => {
            let grids = DELIMITERS.into_iter().filter(|delimiter| head.contains(delimiter)).map(grid);
            let is_table = |grid: &Grid| grid.width > 1 && grid.fitting() * 2 >= grid.rows.len();
            grids.filter(is_table).max_by_key(Grid::merit).or_else(|| expected.then(|| grid(b',')))?
        }
    };
    let first = best.rows.get(best.first).map_or(&[][..], |row| &row.cells);
    if first.len() > 1 && first[1..].iter().all(|cell| cell.starts_with(' ')) {
        best = Grid::new(head, is_all, Quoting { padded: true, ..best.quoting }, stating_lines);
    }
    if settings.header == Some(false) {
        best.first = 0;
    }
    let has_header = settings.header.unwrap_or_else(|| best.has_header(&settings.columns));
    if has_header {
        best.absorb_units();
    }
    let is_table = expected || stated.is_some() || best.is_convincing(has_header);
    let mut dialect = is_table.then(|| best.dialect(has_header, settings))?;
    if has_header && settings.totals.is_none() {
        let rows = head.splitn(dialect.preamble_lines + 1, |&byte| byte == b'\n').last().unwrap_or_default();
        dialect.totals = dialect.judge_totals(rows, is_all);
    }
    Some(dialect)
}

/// Zeek's and the W3C's logs name their columns in a comment, and quote nothing.
fn by_fields_line(head: &[u8], is_all: bool, settings: &Settings) -> Option<Dialect> {
    let lines = || head.split(|&byte| byte == b'\n');
    let is_fields = |line: &&[u8]| line.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"#fields"));
    let fields = lines().take_while(|line| line.starts_with(b"#")).find(is_fields)?;
    let rest = String::from_utf8_lossy(fields[7..].strip_prefix(b":").unwrap_or(&fields[7..]));
    let first_row = lines().find(|line| !line.starts_with(b"#")).filter(|line| !line.is_empty()).unwrap_or(fields);
    let found = [b'\t', b',', b' '].into_iter().find(|byte| first_row.contains(byte) && fields.contains(byte));
    let found = if first_row.contains(&b'\t') { b'\t' } else { found.unwrap_or(b'\t') };
    let delimiter = settings.delimiter.unwrap_or(found);
    let names: Vec<_> = rest.split([char::from(delimiter), ' ', '\t', '\r']).filter(|name| !name.is_empty()).collect();
    let grid = Grid::new(head, is_all, Quoting { delimiter, quotes: false, padded: false }, 0);
    (!names.is_empty()).then(|| Dialect {
        comments: true,
        names: distinct_names(names.into_iter()),
        preamble_lines: 0,
        null: Some(settings.null.clone().unwrap_or("-".into())),
        ..grid.dialect(false, settings)
    })
}

impl Grid {
    fn merit(&self) -> (usize, bool, bool, usize) {
        let has_names = self.table().first().is_some_and(|row| row.cells.len() >= self.width && !row.has_values());
        let tenths_fitting = self.fitting() * 10 / self.rows.len().max(1);
        (tenths_fitting.min(9), has_names, self.typed_columns(self.first + 1).next().is_some(), self.width)
    }

    fn has_header(&self, declared: &[Column]) -> bool {
        let Some(first) = self.table().first() else { return false };
        let is_declared = |cell: &String| declared.iter().any(|column| column.name.eq_ignore_ascii_case(cell.trim()));
        let is_name = |cell: &String| !is_absent(cell) && !is_value(cell);
        first.cells.iter().any(is_declared)
            || self.typed_columns(self.first + 1).any(|index| first.cells.get(index).is_some_and(is_name))
            || declared.is_empty() && !first.has_values()
    }

    /// Whether this is a table rather than prose or log lines that happen to contain the separator.
    fn is_convincing(&self, has_header: bool) -> bool {
        let table = self.table();
        let Some(first) = table.first() else { return false };
        let typed = self.typed_columns(self.first + usize::from(has_header)).count();
        let misfits = self.rows.len() - self.fitting();
        if !has_header {
            return table.len() > 1 && misfits * 10 <= table.len() && self.width > 2 && typed > 1;
        }
        let names = || first.cells.iter().map(|cell| cell.trim());
        let is_label = |name: &str| {
            let is_short = name.len() <= 80 && name.split(' ').count() <= if typed > 0 { 10 } else { 3 };
            is_short && !name.starts_with(['/', '[', '{', '<']) && !name.contains(['=', '"']) && !has_clock(name)
        };
        let reads_as_prose = self.quoting.padded || names().any(|name| name.ends_with(['.', '!', ':']));
        let reads_as_data = || {
            let recurs = |(index, name)| self.column(index, self.first + 1).any(|cell| cell == name);
            names().enumerate().any(recurs) || names().any(|name| name.contains(|it: char| it.is_ascii_digit()))
        };
        names().all(is_label)
            && names().filter(|name| !name.is_empty()).count() * 2 >= self.width
            && first.reach() > 1
            && match typed {
                0 => {
                    misfits * 10 <= table.len()
                        && !reads_as_prose
                        && !reads_as_data()
                        && (self.first == 0 || self.width > 2)
                }
                _ => misfits * 2 < table.len(),
            }
    }

    fn dialect(&self, has_header: bool, settings: &Settings) -> Dialect {
        let header = self.table().first().filter(|_| has_header);
        let written = header.map_or(&[][..], |row| &row.cells);
        let width = match header {
            Some(row) => {
                let used = self.table().iter().filter(|other| other.cells.len() == row.cells.len()).map(Row::reach);
                used.max().unwrap_or(0)
            }
            None if settings.columns.is_empty() => self.width,
            None => settings.columns.len(),
        };
        let declared = || settings.columns.iter().map(|column| column.name.as_str());
        let is_named = written.iter().any(|name| declared().any(|it| it.eq_ignore_ascii_case(name.trim())));
        let names = match declared().count() == width && !is_named {
            true => declared().map(String::from).collect(),
            false => distinct_names((0..width).map(|index| written.get(index).map_or("", |name| name.trim()))),
        };
        let from_row = self.first + usize::from(has_header);
        let accounting = self.accounting(from_row);
        Dialect {
            quoting: self.quoting,
            comments: false,
            names,
            header: written.iter().map(|name| name.clone().into_bytes()).collect(),
            preamble_lines: header.map_or(0, |row| row.lines),
            null: settings.null.clone(),
            notation: Notation {
                decimal: settings.decimal.unwrap_or_else(|| self.decimal(from_row, accounting)),
                missing_markers: settings.null.is_none(),
                accounting,
            },
            totals: settings.totals.unwrap_or(Totals::Keep),
        }
    }

    /// It is shown by a column that has only amounts, not all of them plain numbers and not all of them like `(1)`.
    fn accounting(&self, from_row: usize) -> Option<Accounting> {
        let reads = |cell: &str, accounting| MARKS.into_iter().any(|mark| is_number(cell, mark, accounting));
        let shown = (0..self.width.min(WIDEST)).filter_map(|index| {
            let cells = || self.column(index, from_row);
            let accounting = Some(Accounting::of(cells()));
            accounting.filter(|_| {
                cells().any(|cell| !reads(cell, None))
                    && cells().all(|cell| reads(cell, accounting))
                    && !cells().all(|cell| cell.ends_with([')', '-']))
            })
        });
        shown.min_by_key(|accounting| accounting.currency.is_none())
    }

    /// A mark is shown by a column of numbers, one of which the other mark cannot read.
    fn decimal(&self, from_row: usize, accounting: Option<Accounting>) -> Decimal {
        let reads = |cell: &str, decimal| is_number(cell, decimal, accounting);
        let is_shown = |mark, other| {
            (0..self.width.min(WIDEST)).any(|index| {
                self.column(index, from_row).all(|cell| reads(cell, mark))
                    && self.column(index, from_row).any(|cell| !reads(cell, other))
            })
        };
        match (is_shown(Decimal::Point, Decimal::Comma), is_shown(Decimal::Comma, Decimal::Point)) {
            (true, false) => Decimal::Point,
            (false, true) => Decimal::Comma,
            _ if self.quoting.delimiter == b';' => Decimal::Unsure,
            _ => Decimal::Assumed,
        }
    }
}

fn distinct_names<'a>(written: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |(index, written): (usize, &str)| {
        let mut name = if written.is_empty() { format!("column{}", index + 1) } else { written.into() };
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", index + 1);
        }
        name
    };
    written.take(WIDEST).enumerate().map(name).collect()
}
