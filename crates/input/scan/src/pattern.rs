//! The `regex` format: the named groups of a pattern. A line is malformed if the pattern matches nowhere in it.

use headwater_model::{Column, ColumnType};
use regex::{Regex, RegexBuilder};

use crate::kernel::Marks;
use crate::table::{Cell, Syntax, Table};

/// What a compiled pattern may take. A `\w` takes about 50 KiB, since it covers all of Unicode.
const LARGEST: usize = 8 << 20;

/// A compiled pattern. It matches in time that is linear in the length of the line.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    /// The number and name of each named group.
    groups: Vec<(usize, String)>,
}

impl Pattern {
    /// The error says what a pattern must be.
    pub(crate) fn new(pattern: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(pattern).size_limit(LARGEST).build().map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default();
            format!("a regular expression ({})", reason.trim_start_matches("error: "))
        })?;
        let named = regex.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?.into())));
        match named.collect::<Vec<_>>() {
            groups if groups.is_empty() => Err(r"a regular expression with named groups, such as (?<n>\d+)".into()),
            groups => Ok(Self { regex, groups }),
        }
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        self.groups.iter().map(|(_, name)| Column::found(name, ColumnType::Unknown)).collect()
    }

    /// `wanted` gives each field's place among the columns.
    pub(crate) fn read(&self, bytes: &[u8], wanted: &[Option<usize>], marks: &mut Marks, table: &mut Table) {
        let (mut found, mut cells) = (self.regex.capture_locations(), vec![Cell::NULL; self.groups.len()]);
        let needs_groups = wanted.iter().any(Option::is_some);
        table.for_each_line(bytes, marks, |table, record| {
            let matches = simdutf8::basic::from_utf8(&bytes[record.clone()]).is_ok_and(|line| match needs_groups {
                true => self.regex.captures_read(&mut found, line).is_some(),
                false => self.regex.is_match(line),
            });
            if !matches {
                return table.reject(record, "the pattern does not match");
            }
            for &place in wanted.iter().flatten() {
                let cell = |(start, end)| Cell::at(record.start + start..record.start + end, Syntax::Plain);
                cells[place] = found.get(self.groups[place].0).map_or(Cell::NULL, cell);
            }
            table.push(record, wanted, &cells);
        });
    }
}
