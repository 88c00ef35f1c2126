//! From one chunk's table to a batch.

use std::sync::Arc;
use std::time::SystemTime;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{
    Array, ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, TimestampNanosecondArray, new_null_array,
};
use arrow_buffer::Buffer;
use headwater_model::{Column, ColumnType, Example, Problem, TimeRange, excerpt, hidden};

use crate::binding::{Binding, Source};
use crate::container::Origins;
use crate::convert::{Clock, Conversion, Misfits, repeated};
use crate::kernel::Buffers;
use crate::table::{Cell, Syntax, Table, Texts};
use crate::time::{Horizon, Written};
use crate::{Findings, History, MOST_COLUMNS, Selection};

/// A container's chunk as it was written, and how its lines were unwrapped.
pub(crate) struct Wrapper {
    pub chunk: Buffer,
    pub origins: Origins,
}

/// Turns one chunk's table into a batch, and tallies what does not fit.
pub(crate) struct Assembly<'a> {
    pub selection: &'a Selection,
    pub binding: &'a Binding,
    pub buffers: Buffers,
    pub wrapper: Option<Wrapper>,
    pub history: &'a mut dyn FnMut() -> History,
    pub findings: Findings,
}

impl Assembly<'_> {
    pub(crate) fn batch(mut self, table: &mut Table) -> (RecordBatch, Findings) {
        let (selection, binding) = (self.selection, self.binding);
        self.report_malformed(table);
        self.report_strangers(table);
        let mut own_times = binding.time.as_ref().map(|(field, name)| {
            let column = Column::fixed(name, ColumnType::Timestamp);
            self.convert(&table.fields[*field], &table.records, &column, true)
        });
        let has_range = !selection.request.times.is_everything();
        let mut times = own_times.clone();
        if has_range || binding.outputs.iter().any(|output| output.0 == Source::TimeOrWrappers) {
            times = self.or_wrappers(times.as_ref(), &table.records).or(times);
        }
        if has_range {
            let keep = self.within(selection.request.times, times.as_deref(), table);
            table.retain(&keep);
            [own_times, times] = [own_times, times].map(|times| times.map(|times| retain(&times, &keep)));
        }
        let rows = table.records.len();
        let array = |(source, column): &(Source, Column)| {
            let array = match source {
                Source::Field(field) => Some(self.convert(&table.fields[*field], &table.records, column, false)),
                Source::Raw => Some(self.convert(&table.records, &table.records, column, false)),
                Source::Time => own_times.clone(),
                Source::TimeOrWrappers => times.clone(),
                Source::Constant(text) => Some(repeated(text, rows)),
                Source::Stream => self.streams(&table.records),
                Source::Nowhere => None,
            };
            array.unwrap_or_else(|| new_null_array(&column.kind.data_type(), rows))
        };
        let arrays = binding.outputs.iter().map(array).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(selection.schema.clone(), arrays, &options);
        (batch.expect("each array has its column's type and a value for each row"), self.findings)
    }

    fn report_malformed(&mut self, table: &Table) {
        self.findings.tally.records = table.records.len() as u64 + table.malformed;
        if let Some((record, fault)) = table.first_malformed {
            let detail = format!("{fault}: {}", excerpt(self.texts().of(record)));
            self.note(Problem::Malformed, table.malformed, record, detail);
        }
        if let Some(Wrapper { chunk, origins }) = &self.wrapper
            && let Some(line) = origins.first_malformed.clone()
        {
            let detail = format!("not a line of a container's log: {}", excerpt(&chunk[line.clone()]));
            self.findings.tally.records += origins.malformed;
            self.findings.tally.note(Problem::Malformed, origins.malformed, example(&chunk[..line.start], detail));
        }
    }

    fn streams(&self, records: &[Cell]) -> Option<ArrayRef> {
        let origins = self.wrapper.as_ref()?.origins.of_each(records);
        let names = origins.map(|origin| if origin.is_stderr { "stderr" } else { "stdout" });
        Some(Arc::new(StringViewArray::from_iter_values(names)))
    }

    /// The times with the wrapper's in the place of each NULL, if there is a wrapper and a NULL.
    fn or_wrappers(&mut self, own: Option<&ArrayRef>, records: &[Cell]) -> Option<ArrayRef> {
        let origins = &self.wrapper.as_ref().filter(|_| own.is_none_or(|own| own.null_count() > 0))?.origins;
        let own = own.map(|own| own.as_primitive::<TimestampNanosecondType>());
        let has_own = |row| own.is_some_and(|own| own.is_valid(row));
        let cells =
            origins.of_each(records).enumerate().map(|(row, it)| if has_own(row) { Cell::NULL } else { it.time });
        let cells: Vec<_> = cells.collect();
        let (texts, kind) = (Texts { chunk: &origins.times, spill: &[] }, ColumnType::Timestamp);
        let mut conversion = Conversion { texts, notation: Default::default(), kind, fixed: true, misfits: None };
        let (calendar, horizon) = (&self.selection.profile.settings.calendar, self.horizon());
        let settle = &mut |earlier, _| earlier;
        let wrappers = conversion.times(&cells, Clock { calendar, horizon, format_only: false, settle });
        if let Some(Misfits { count, first_row, .. }) = conversion.misfits {
            let (problem, detail) =
                (Problem::Unfit { column: hidden::TIME.into(), kind }, excerpt(texts.of(cells[first_row])));
            self.note(problem, count, records[first_row], detail);
        }
        let Some(own) = own else { return Some(Arc::new(wrappers)) };
        Some(timestamps(own.iter().zip(&wrappers).map(|(own, wrappers)| own.or(wrappers))))
    }

    fn horizon(&self) -> Horizon {
        self.binding.file.horizon.unwrap_or_else(|| Horizon::at(SystemTime::now()))
    }

    fn texts(&self) -> Texts<'_> {
        self.buffers.texts()
    }

    fn convert(&mut self, cells: &[Cell], records: &[Cell], column: &Column, is_time: bool) -> ArrayRef {
        let (layout, calendar) = (&self.binding.file.layout, &self.selection.profile.settings.calendar);
        let (texts, horizon) = (self.buffers.texts(), self.horizon());
        let (history, fetch) = (&mut self.findings.history, &mut *self.history);
        let settle = &mut |earlier, later| history.get_or_insert_with(&mut *fetch).settle(&column.name, earlier, later);
        let format_only = is_time && calendar.format.is_some() && !layout.format.has_own_times();
        let (kind, fixed) = (column.kind, column.fixed);
        let mut conversion = Conversion { texts, notation: layout.format.notation(), kind, fixed, misfits: None };
        let array = conversion.array(cells, &self.buffers, Clock { calendar, horizon, format_only, settle });
        if let Some(Misfits { count, first_row, wider }) = conversion.misfits {
            let text = texts.of(cells[first_row]);
            let is_ambiguous = Written::parse(text).is_some_and(|it| it.is_ambiguous());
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

    /// Whether each row's time is in `range`.
    fn within(&mut self, range: TimeRange, times: Option<&dyn Array>, table: &Table) -> Vec<bool> {
        let (records, source) =
            (&table.records, self.selection.request.punctuations().map(|it| &self.binding.outputs[it].0));
        let is_punctuation = |row: usize| matches!(source, Some(&Source::Field(field)) if table.fields[field][row].syntax() != Syntax::Null);
        let untimed = TimestampNanosecondArray::new_null(records.len());
        let times = times.map_or(&untimed, |times| times.as_primitive());
        let mut strays = (0..times.len()).filter(|&row| times.is_null(row) && !is_punctuation(row));
        if let Some(row) = strays.next() {
            let detail = excerpt(self.texts().of(records[row]));
            self.note(Problem::Untimed, 1 + strays.count() as u64, records[row], detail);
        }
        let is_within = |time: i64| {
            range.since.is_none_or(|since| since.0 <= time) && range.until.is_none_or(|until| time < until.0)
        };
        times.iter().enumerate().map(|(row, time)| time.map_or_else(|| is_punctuation(row), is_within)).collect()
    }

    fn report_strangers(&mut self, table: &mut Table) {
        let texts = self.buffers.texts();
        let (tally, notation) = (&mut self.findings.tally, self.binding.file.layout.format.notation());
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
        let before = match &self.wrapper {
            Some(Wrapper { chunk, origins }) => &chunk[..origins.of(record).offset as usize],
            None => &self.buffers.texts().chunk[..record.start()],
        };
        self.findings.tally.note(problem, count, example(before, detail));
    }
}

/// An example on the line that follows the bytes `before`.
fn example(before: &[u8], detail: String) -> Example {
    Example { line: 1 + memchr::memchr_iter(b'\n', before).count() as u64, detail, ..Example::default() }
}

fn timestamps(times: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(TimestampNanosecondArray::from_iter(times).with_data_type(ColumnType::Timestamp.data_type()))
}

fn retain(times: &ArrayRef, keep: &[bool]) -> ArrayRef {
    let times = times.as_primitive::<TimestampNanosecondType>().iter();
    timestamps(times.zip(keep).filter(|(_, keep)| **keep).map(|(time, _)| time))
}
