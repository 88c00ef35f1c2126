//! Finding a stream's columns and their types in samples of its files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use headwater_model::{Column, ColumnType};

use crate::evidence::Evidence;
use crate::format::{Format, FormatName};
use crate::json::Chunk;
use crate::kernel::Marks;
use crate::table::{Syntax, Table, Texts};
use crate::time::DateOrder;
use crate::value::Notation;
use crate::{Layout, Sample, Settings, json, logfmt};

/// How many keys are found by looking. Any other is still read if a query names it.
pub const MOST_COLUMNS: usize = 1000;
/// How far into nested objects keys are looked for.
const DEEPEST: usize = 6;

/// Takes in samples, at a microsecond or two for each record.
pub struct Survey<'a> {
    pub(crate) settings: &'a Settings,
    /// One for each file that is not blank.
    pub(crate) layouts: Vec<Layout>,
    pub(crate) columns: Vec<Evidence>,
    places: HashMap<String, usize>,
    nested: usize,
    marks: Marks,
}

impl<'a> Survey<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let (places, marks) = Default::default();
        Self { settings, layouts: Vec::new(), columns: Vec::new(), places, nested: 0, marks }
    }

    /// Finds a file's layout, and looks at about `records` of its records.
    pub fn add(&mut self, sample: Sample<'_>, records: usize) -> Layout {
        let layout = Layout::detect(sample, self.settings);
        if sample.head.trim_ascii().is_empty() {
            return layout;
        }
        self.layouts.push(layout.clone());
        let mut parts = layout.parts(sample);
        let share = records.div_ceil(parts.len());
        match &layout.format {
            Format::Json { documents } => {
                // A line from the middle of a document is no record.
                parts.truncate(if *documents { 1 } else { parts.len() });
                parts.iter().for_each(|part| self.add_json(part, *documents, share));
            }
            format @ Format::Logfmt => parts.iter().for_each(|part| self.add_logfmt(part, format.notation(), share)),
            format => self.add_columns(format, &parts, share),
        }
        layout
    }

    /// The formats of the files so far, without repeats.
    pub(crate) fn formats(&self) -> Vec<FormatName> {
        distinct(self.layouts.iter().map(|layout| layout.format.name()))
    }

    fn add_columns(&mut self, format: &Format, parts: &[Cow<'_, [u8]>], rows: usize) {
        let (columns, calendar) = (format.columns(), &self.settings.calendar);
        let mut open = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let place = self.place_in_table(&column.name, &columns);
            self.columns[place].state(column);
            if !column.fixed || column.hidden || column.kind == ColumnType::Timestamp {
                open.push((index, place));
            }
        }
        let wanted: Vec<_> = open.iter().map(|&(index, _)| Some(index)).collect();
        let mut table = Table::default();
        for (number, part) in parts.iter().enumerate().filter(|_| !open.is_empty()) {
            table.reset(open.len());
            format.read(part, &[], &wanted, &mut self.marks, &mut table);
            // A probe with a malformed row may have begun inside a quoted cell.
            if number > 0 && table.malformed > 0 && matches!(format, Format::Csv(_)) {
                continue;
            }
            let texts = Texts { chunk: part, spill: &table.spill };
            for (cells, &(index, place)) in table.fields.iter().zip(&open) {
                let (column, evidence) = (&columns[index], &mut self.columns[place]);
                evidence.nested &= cells.iter().all(|cell| cell.syntax() == Syntax::Null);
                for &cell in spread(cells, rows).filter(|cell| cell.syntax() != Syntax::Null) {
                    match column.kind {
                        ColumnType::Timestamp => evidence.observe_time(texts.of(cell), calendar),
                        _ => evidence.observe(texts.of(cell), cell.syntax(), format.notation(), calendar),
                    }
                }
            }
        }
    }

    fn add_logfmt(&mut self, bytes: &[u8], notation: Notation, records: usize) {
        let (mut marks, mut spill) = (std::mem::take(&mut self.marks), Vec::new());
        let (mut lines, mut pairs) = (logfmt::Lines::new(bytes, &mut marks), Vec::new());
        let stride = memchr::memchr_iter(b'\n', bytes).count().div_ceil(records).max(1);
        for number in 0.. {
            let is_sampled = number % stride == 0;
            let note = |key: Range<usize>, value| pairs.extend(is_sampled.then(|| (&bytes[key], value)));
            let Some(line) = lines.next(note) else { break };
            for (key, value) in pairs.drain(..).filter(|(key, _)| line.has_pair && logfmt::is_name(key)) {
                let name = String::from_utf8_lossy(key);
                if self.places.contains_key(&*name) || self.columns.len() - self.nested < MOST_COLUMNS {
                    let (cell, calendar) = (value.cell(bytes, &mut spill), &self.settings.calendar);
                    let column = self.column(&name);
                    (column.nested, column.fixed) = (false, false);
                    column.observe(Texts { chunk: bytes, spill: &spill }.of(cell), cell.syntax(), notation, calendar);
                }
            }
        }
        self.marks = marks;
    }

    fn add_json(&mut self, bytes: &[u8], documents: bool, records: usize) {
        let mut marks = std::mem::take(&mut self.marks);
        let (chunk, objects) = json::Reader::objects(bytes, documents, &mut marks, &mut Table::default());
        for &open in objects.iter().step_by(objects.len().div_ceil(records).max(1)) {
            self.add_object(bytes, chunk, open, None, 1);
        }
        self.marks = marks;
    }

    fn add_object(&mut self, bytes: &[u8], chunk: Chunk<'_>, open: usize, parent: Option<&str>, depth: usize) {
        let mut members: Vec<_> = chunk.members(open).map(|colon| (chunk.name(colon), colon)).collect();
        let last: HashMap<&str, usize> = members.iter().map(|(key, colon)| (key.as_str(), *colon)).collect();
        if last.len() < members.len() {
            members = members.iter().map(|(key, _)| (key.clone(), last[key.as_str()])).collect();
        }
        let mut spill = Vec::new();
        for (key, colon) in members {
            let name = parent.map(|parent| format!("{parent}.{key}")).unwrap_or(key);
            if !self.places.contains_key(&name) {
                let taken = if parent.is_some() { self.nested } else { self.columns.len() - self.nested };
                if taken >= MOST_COLUMNS {
                    continue;
                }
                self.nested += usize::from(parent.is_some());
            }
            let (cell, calendar) = (chunk.value(colon, &mut spill), &self.settings.calendar);
            let column = self.column(&name);
            (column.nested, column.fixed) = (column.nested && parent.is_some(), false);
            column.observe(
                Texts { chunk: bytes, spill: &spill }.of(cell),
                cell.syntax(),
                Notation::default(),
                calendar,
            );
            if let Some(inner) = chunk.object_after(colon).filter(|_| depth < DEEPEST) {
                self.add_object(bytes, chunk, inner, Some(&name), depth + 1);
            }
        }
    }

    /// Headers that differ only in letter case from file to file name one column.
    fn place_in_table(&mut self, name: &str, own: &[Column]) -> usize {
        let is_respelling =
            |column: &&Evidence| column.name.eq_ignore_ascii_case(name) && own.iter().all(|it| it.name != column.name);
        let respelled = || self.columns.iter().find(is_respelling).map(|column| column.name.clone());
        let known = if self.places.contains_key(name) { None } else { respelled() };
        self.place(known.as_deref().unwrap_or(name))
    }

    /// The place of a column that the present file has.
    fn place(&mut self, name: &str) -> usize {
        let place = self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            self.columns.push(Evidence::new(name));
            self.columns.len() - 1
        });
        let (files, last) = &mut self.columns[place].files;
        *files += usize::from(std::mem::replace(last, self.layouts.len()) != self.layouts.len());
        place
    }

    fn column(&mut self, name: &str) -> &mut Evidence {
        let place = self.place(name);
        &mut self.columns[place]
    }

    /// The column that a declared name means: the exact one, or else one in another letter case.
    pub(crate) fn named(&self, name: &str) -> Option<&Evidence> {
        let exact = self.places.get(name).map(|&place| &self.columns[place]);
        exact.or_else(|| self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    }

    /// The order of day and month, if some date proves one and none proves the other.
    pub(crate) fn order(&self) -> Option<DateOrder> {
        let mut orders = self.columns.iter().flat_map(Evidence::orders);
        orders.next().filter(|&first| orders.all(|order| order == first))
    }

    /// The column with the best claim to be the time, among those that are `eligible`.
    pub(crate) fn time(&self, eligible: impl Fn(&Evidence) -> bool) -> Option<&Evidence> {
        let claims = self.columns.iter().rev().filter(|it| eligible(it)).filter_map(|it| Some((it.claim()?, it)));
        claims.max_by_key(|&(claim, column)| (claim, !column.nested)).map(|(_, column)| column)
    }

    pub(crate) fn found(&self) -> Vec<Column> {
        let order = self.order();
        let column =
            |it: &Evidence| Column { fixed: it.fixed, hidden: it.nested, ..Column::found(&it.name, it.kind(order)) };
        self.columns.iter().map(column).collect()
    }
}

/// About `count` of the items, with the first and the last.
fn spread<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> {
    let (last, others) = items.split_last().map_or((None, items), |(last, others)| (Some(last), others));
    others.iter().step_by(items.len().div_ceil(count).max(1)).chain(last)
}

/// Without repeats, in the order in which they first come.
pub(crate) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut seen, item| {
        if !seen.contains(&item) {
            seen.push(item);
        }
        seen
    })
}
