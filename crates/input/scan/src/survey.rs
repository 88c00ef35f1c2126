//! Finding a stream's columns and their types in samples of its files.

use std::borrow::Cow;
use std::collections::HashMap;

use headwater_model::{Column, ColumnType};

use crate::evidence::Evidence;
use crate::json::Chunk;
use crate::kernel::Marks;
use crate::layout::{Format, FormatName};
use crate::repair::repair;
use crate::table::{Table, Texts};
use crate::time::DateOrder;
use crate::value::Notation;
use crate::{Layout, Sample, Settings, access, json, text};

/// How many of JSON's keys are found by looking. Any other is still read if a query names it.
pub const MOST_COLUMNS: usize = 1000;
/// How far into nested objects keys are looked for.
const DEEPEST: usize = 6;

/// Takes in samples, at a microsecond or two for each record.
pub struct Survey<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) formats: Vec<FormatName>,
    pub(crate) columns: Vec<Evidence>,
    places: HashMap<String, usize>,
    nested: usize,
    marks: Marks,
}

impl<'a> Survey<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let (places, marks) = Default::default();
        Self { settings, formats: Vec::new(), columns: Vec::new(), places, nested: 0, marks }
    }

    /// Finds a file's layout, and looks at about `records` of its records.
    pub fn add(&mut self, sample: Sample<'_>, records: usize) -> Layout {
        let layout = Layout::detect(sample, self.settings);
        if sample.head.trim_ascii().is_empty() {
            return layout;
        }
        if !self.formats.contains(&layout.name()) {
            self.formats.push(layout.name());
        }
        let probes = sample.probes.iter().map(|probe| repair(probe, layout.legacy));
        let mut parts: Vec<Cow<'_, [u8]>> = [layout.records(sample)].into_iter().chain(probes).collect();
        let share = records.div_ceil(parts.len());
        match &layout.format {
            Format::Access => access::COLUMNS.iter().for_each(|&(name, kind, _)| self.column(name).state(kind)),
            Format::Text => self.column(text::COLUMN).state(ColumnType::Text),
            Format::Json { documents } => {
                // A line from the middle of a document is no record.
                parts.truncate(if *documents { 1 } else { parts.len() });
                parts.iter().for_each(|part| self.add_json(part, *documents, share));
            }
            Format::Csv(dialect) => {
                let places: Vec<_> = dialect.names.iter().map(|name| self.place_in_table(name, dialect)).collect();
                let wanted: Vec<_> = (0..places.len()).map(Some).collect();
                let mut table = Table::default();
                for (index, part) in parts.iter().enumerate() {
                    table.reset(places.len());
                    dialect.read(part, &wanted, &mut self.marks, &mut table);
                    // A probe with a malformed row may have begun inside a quoted cell.
                    if index == 0 || table.malformed == 0 {
                        self.add_table(&table, part, &places, dialect.notation, share);
                    }
                }
            }
        }
        layout
    }

    fn add_table(&mut self, table: &Table, chunk: &[u8], places: &[usize], notation: Notation, rows: usize) {
        let texts = Texts { chunk, spill: &table.spill };
        for (cells, &place) in table.fields.iter().zip(places) {
            let column = &mut self.columns[place];
            (column.nested, column.fixed) = (false, false);
            for &cell in cells.iter().step_by(cells.len().div_ceil(rows).max(1)) {
                column.observe(texts.of(cell), cell.syntax(), notation, &self.settings.calendar);
            }
        }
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
    fn place_in_table(&mut self, name: &str, dialect: &crate::csv::Dialect) -> usize {
        let is_respelling =
            |column: &Evidence| column.name.eq_ignore_ascii_case(name) && !dialect.names.contains(&column.name);
        let known = self.places.get(name).copied().or_else(|| self.columns.iter().position(is_respelling));
        known.unwrap_or_else(|| self.place(name))
    }

    fn place(&mut self, name: &str) -> usize {
        self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.columns.len());
            self.columns.push(Evidence::new(name));
            self.columns.len() - 1
        })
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
