//! Where each column that a query asks for comes from, in one file.

use std::sync::Arc;

use headwater_model::{Column, ColumnType, hidden};

use crate::kernel::Marks;
use crate::layout::Format;
use crate::table::Table;
use crate::{FileProfile, Selection, access, json, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// One of the table's fields.
    Field(usize),
    /// The file's time column, which is converted once however often it is wanted.
    Time,
    Host,
    File,
    Raw,
    Nowhere,
}

/// A selection applied to one file.
pub(crate) struct Binding {
    pub file: Arc<FileProfile>,
    /// The batch's columns. One of unknown type has its name as the file's header spells it.
    pub outputs: Vec<(Source, Column)>,
    /// The time column's field and name, if the query needs it.
    pub time: Option<(usize, String)>,
    /// The file's columns that `*` would miss.
    pub unrequested: Vec<Column>,
    /// Each field's place among the format's own columns.
    places: Vec<Option<usize>>,
    keys: Option<json::Reader>,
}

/// The names to find in each record, each with whether its letter case is free.
#[derive(Default)]
struct Fields(Vec<(String, bool)>);

impl Fields {
    fn add(&mut self, name: &str, any_case: bool) -> usize {
        self.0.iter().position(|field| field.0 == name && field.1 == any_case).unwrap_or_else(|| {
            self.0.push((name.into(), any_case));
            self.0.len() - 1
        })
    }
}

impl Binding {
    pub(crate) fn new(selection: &Selection, file: Arc<FileProfile>) -> Self {
        let (request, known, names) = (&selection.request, selection.known_names(), file.layout.names());
        let place = |name: &str| {
            let exact = names.iter().position(|own| *own == name);
            exact.or_else(|| names.iter().position(|own| own.eq_ignore_ascii_case(name)))
        };
        let mut fields = Fields::default();
        let output = |column: &Column| {
            let (name, mut column) = (selection.profile.spelling(&column.name), column.clone());
            let source = match (column.name.as_str(), column.kind) {
                (hidden::TIME, ColumnType::Timestamp) => Source::Time,
                (hidden::TIME, _) => {
                    file.time.as_ref().map_or(Source::Nowhere, |it| Source::Field(fields.add(it, false)))
                }
                (hidden::HOST, ColumnType::Text) => Source::Host,
                (hidden::FILE, ColumnType::Text) => Source::File,
                (hidden::HOST | hidden::FILE, _) => Source::Nowhere,
                (hidden::RAW, _) => Source::Raw,
                (_, ColumnType::Timestamp) if file.time.as_deref() == Some(name) => Source::Time,
                (_, kind) => Source::Field(fields.add(name, kind == ColumnType::Unknown)),
            };
            let respelled = place(name).map(|place| names[place]).filter(|&own| !known.contains(own));
            if let Some(own) = respelled.filter(|_| column.kind == ColumnType::Unknown) {
                column.name = own.into();
            }
            (source, column)
        };
        let outputs: Vec<_> = request.columns.iter().map(output).collect();
        let needs_time = !request.times.is_everything() || outputs.iter().any(|output| output.0 == Source::Time);
        let time = file.time.as_ref().filter(|_| needs_time).map(|name| (fields.add(name, false), name.clone()));

        let is_json = matches!(file.layout.format, Format::Json { .. });
        let is_missed = |own: &&Column| {
            let is_it = |column: &Column| column.name.eq_ignore_ascii_case(&own.name);
            request.every_column && !is_json && !own.name.starts_with('_') && !request.columns.iter().any(is_it)
        };
        let unrequested = file.columns.iter().filter(is_missed).cloned().collect();
        let places = fields.0.iter().map(|(name, _)| place(name)).collect();
        let keys = is_json.then(|| json::Reader::new(&fields.0, known, request.every_column));
        Self { file, outputs, time, unrequested, places, keys }
    }

    pub(crate) fn memory(&self) -> usize {
        self.keys.as_ref().map_or(0, json::Reader::memory)
    }

    pub(crate) fn read(&mut self, bytes: &[u8], marks: &mut Marks, table: &mut Table) {
        table.reset(self.places.len());
        match (&self.file.layout.format, &mut self.keys) {
            (Format::Json { documents }, Some(keys)) => keys.read(bytes, *documents, marks, table),
            (Format::Access, _) => access::read(bytes, &self.places, marks, table),
            (Format::Csv(dialect), _) => dialect.read(bytes, &self.places, marks, table),
            _ => text::read(bytes, &self.places, marks, table),
        }
    }
}
