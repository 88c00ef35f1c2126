//! One thread's work on one chunk, from bytes to a batch.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, TimestampNanosecondArray, new_null_array};
use arrow_buffer::Buffer;
use headwater_model::{Column, ColumnType, Example, Problem, Tally, TimeRange, hidden};

use crate::binding::{Binding, Source};
use crate::convert::{Clock, Conversion, Misfits, repeated};
use crate::kernel::{Buffers, Marks, Utf8};
use crate::layout::Format;
use crate::repair::repair_buffer;
use crate::table::{Cell, Syntax, Table, Texts};
use crate::time::Written;
use crate::value::excerpt;
use crate::{FileProfile, History, MOST_COLUMNS, Selection};

/// A cell, and the widest value that it becomes.
const BYTES_A_VALUE: usize = size_of::<Cell>() + size_of::<u128>();
/// Chunks up to this size, read for up to this many columns, need a few MiB at the very worst.
const ORDINARY_CHUNK: usize = 512 << 10;
const ORDINARY_COLUMNS: usize = 4;

/// What was met in one chunk, beside its rows.
#[derive(Debug, Default)]
pub struct Findings {
    /// Its examples name no file, and count lines from the start of the chunk. It counts no bytes.
    pub tally: Tally,
    pub line_ends: u64,
    /// The file's history as this chunk leaves it, if it changed it.
    pub history: Option<History>,
}

/// Reads chunks for one query. It keeps its working memory from chunk to chunk.
pub struct Scanner {
    selection: Arc<Selection>,
    binding: Option<Binding>,
    marks: Marks,
    table: Table,
}

impl Scanner {
    pub fn new(selection: Arc<Selection>) -> Self {
        Self { selection, binding: None, marks: Marks::default(), table: Table::default() }
    }

    /// A batch with no rows.
    pub fn nothing(&self) -> RecordBatch {
        RecordBatch::new_empty(self.selection.schema.clone())
    }

    /// The memory that it holds, and that its last batch took.
    pub fn memory(&self) -> usize {
        let values = self.table.records.len() * self.selection.request.columns.len();
        self.marks.memory()
            + self.table.memory()
            + self.binding.as_ref().map_or(0, Binding::memory)
            + values * size_of::<u128>()
    }

    /// The memory to have in hand before scanning `chunk`. Only an unusual chunk or query is worth counting for.
    pub fn appetite(&self, file: &FileProfile, chunk: &[u8]) -> usize {
        let columns = self.selection.request.columns.len();
        if chunk.len() <= ORDINARY_CHUNK && columns <= ORDINARY_COLUMNS {
            return self.memory();
        }
        let count = |byte| memchr::memchr_iter(byte, chunk).count();
        let rows = 1 + count(if file.layout.recovers_at_next_line() { b'\n' } else { b'{' });
        let mut bytes = rows * (columns + 1) * BYTES_A_VALUE;
        if chunk.len() > ORDINARY_CHUNK {
            let marks = match &file.layout.format {
                Format::Json { .. } => b":{}[]\\".iter().copied().map(count).sum(),
                Format::Csv(dialect) => count(b'"') + 4 * count(dialect.delimiter()),
                Format::Access | Format::Text => count(b'"'),
            };
            // One copy for unescaping, and up to three more for replacing what is not UTF-8.
            let copies = if simdutf8::basic::from_utf8(chunk).is_ok() { 1 } else { 4 };
            bytes += marks * size_of::<u32>() + copies * chunk.len();
        }
        bytes.max(self.memory())
    }

    /// Scans whole records of `file`. Text in the batch points into `chunk`.
    ///
    /// `history` is called only if a time lies in a repeated hour, for the history that the chunks before left.
    pub fn scan(
        &mut self,
        file: &Arc<FileProfile>,
        chunk: Buffer,
        history: &mut dyn FnMut() -> History,
    ) -> (RecordBatch, Findings) {
        let chunk = repair_buffer(chunk, file.layout.legacy);
        let binding = match &mut self.binding {
            Some(binding) if Arc::ptr_eq(&binding.file, file) => binding,
            binding => binding.insert(Binding::new(&self.selection, file.clone())),
        };
        binding.read(chunk.bytes(), &mut self.marks, &mut self.table);
        let is_long = chunk.bytes().len() > ORDINARY_CHUNK;
        let spill = Utf8::new(Buffer::from_vec(std::mem::take(&mut self.table.spill)));
        let buffers = Buffers::new(chunk, spill.expect("readers spill only whole characters"));
        let findings = Findings { line_ends: self.table.line_ends as u64, ..Findings::default() };
        let selection = &self.selection;
        let scanned = Assembly { selection, binding, buffers, history, findings }.batch(&mut self.table);
        if is_long {
            self.marks = Marks::default();
        }
        scanned
    }
}

/// Turns one chunk's table into a batch, and tallies what does not fit.
struct Assembly<'a> {
    selection: &'a Selection,
    binding: &'a Binding,
    buffers: Buffers,
    history: &'a mut dyn FnMut() -> History,
    findings: Findings,
}

impl Assembly<'_> {
    fn batch(mut self, table: &mut Table) -> (RecordBatch, Findings) {
        let (selection, binding) = (self.selection, self.binding);
        self.findings.tally.records = table.records.len() as u64 + table.malformed;
        if let Some((record, fault)) = table.first_malformed {
            let detail = format!("{fault}: {}", excerpt(self.texts().of(record)));
            self.note(Problem::Malformed, table.malformed, record, detail);
        }
        self.report_strangers(table);
        let mut times = binding.time.as_ref().map(|(field, name)| {
            let column = Column::fixed(name, ColumnType::Timestamp);
            self.convert(&table.fields[*field], &table.records, &column, true)
        });
        if !selection.request.times.is_everything() {
            times = Some(self.keep_within(selection.request.times, times.as_deref(), table));
        }
        let rows = table.records.len();
        let array = |(source, column): &(Source, Column)| match (source, &times) {
            (Source::Field(field), _) => self.convert(&table.fields[*field], &table.records, column, false),
            (Source::Raw, _) => self.convert(&table.records, &table.records, column, false),
            (Source::Time, Some(times)) => times.clone(),
            (Source::Host, _) => repeated(&selection.host, rows),
            (Source::File, _) => repeated(&binding.file.name, rows),
            (Source::Time | Source::Nowhere, _) => new_null_array(&column.kind.data_type(), rows),
        };
        let arrays = binding.outputs.iter().map(array).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(selection.schema.clone(), arrays, &options);
        (batch.expect("each array has its column's type and a value for each row"), self.findings)
    }

    fn texts(&self) -> Texts<'_> {
        self.buffers.texts()
    }

    fn convert(&mut self, cells: &[Cell], records: &[Cell], column: &Column, is_time: bool) -> ArrayRef {
        let (layout, calendar) = (&self.binding.file.layout, &self.selection.profile.settings.calendar);
        let texts = self.buffers.texts();
        let (history, fetch) = (&mut self.findings.history, &mut *self.history);
        let settle = &mut |earlier, later| history.get_or_insert_with(&mut *fetch).settle(&column.name, earlier, later);
        let format_only = is_time && calendar.format.is_some() && !matches!(layout.format, Format::Access);
        let (kind, fixed) = (column.kind, column.fixed);
        let mut conversion = Conversion { texts, notation: layout.notation(), kind, fixed, misfits: None };
        let array = conversion.array(cells, &self.buffers, Clock { calendar, format_only, settle });
        if let Some(Misfits { count, first_row, wider }) = conversion.misfits {
            let text = texts.of(cells[first_row]);
            let is_ambiguous = Written::parse(text).is_some_and(|it| it.needs_order() && it.civil(None).is_none());
            let detail = match kind == ColumnType::Timestamp && is_ambiguous && calendar.format.is_none() {
                true => format!("{} (the day or the month may be first; give a time_format)", excerpt(text)),
                false => excerpt(text),
            };
            self.note(Problem::Unfit { column: column.name.clone(), kind }, count, records[first_row], detail);
            if !fixed && wider != kind {
                self.findings.tally.widen(column.name.clone(), wider);
            }
        }
        array
    }

    /// Drops the rows outside `range` from the table, and gives the times of the others.
    fn keep_within(&mut self, range: TimeRange, times: Option<&dyn Array>, table: &mut Table) -> ArrayRef {
        let untimed = TimestampNanosecondArray::new_null(table.records.len());
        let times = times.and_then(|times| times.as_any().downcast_ref()).unwrap_or(&untimed);
        if let Some(row) = times.iter().position(|time| time.is_none()) {
            let record = table.records[row];
            self.note(Problem::Untimed, times.null_count() as u64, record, excerpt(self.texts().of(record)));
        }
        let is_within = |time: i64| {
            range.since.is_none_or(|since| since.0 <= time) && range.until.is_none_or(|until| time < until.0)
        };
        table.retain(&times.iter().map(|time| time.is_some_and(is_within)).collect::<Vec<_>>());
        let kept = TimestampNanosecondArray::from_iter_values(times.iter().flatten().filter(|&time| is_within(time)));
        Arc::new(kept.with_data_type(ColumnType::Timestamp.data_type()))
    }

    fn report_strangers(&mut self, table: &mut Table) {
        let texts = self.buffers.texts();
        let (tally, notation) = (&mut self.findings.tally, self.binding.file.layout.notation());
        for (name, cell) in table.strangers.drain(..) {
            let is_hidden = [hidden::TIME, hidden::HOST, hidden::FILE, hidden::RAW].contains(&name.as_str());
            if !is_hidden && (tally.wider.len() < MOST_COLUMNS || tally.wider.contains_key(&name)) {
                let kind = match cell.syntax() {
                    Syntax::Null => ColumnType::Unknown,
                    syntax => notation.wider(ColumnType::Unknown, texts.of(cell), syntax),
                };
                tally.widen(name, kind);
            }
        }
        self.binding.unrequested.iter().for_each(|column| tally.widen(column.name.clone(), column.kind));
    }

    fn note(&mut self, problem: Problem, count: u64, record: Cell, detail: String) {
        let line = 1 + memchr::memchr_iter(b'\n', &self.texts().chunk[..record.start()]).count() as u64;
        self.findings.tally.note(problem, count, Example { line, detail, ..Example::default() });
    }
}
