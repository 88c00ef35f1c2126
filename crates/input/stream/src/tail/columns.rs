//! The scanners of a tail, and which of them reads a chunk.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, RecordBatch, TimestampNanosecondArray, new_null_array};
use arrow_buffer::Buffer;
use headwater_model::{Column, ColumnType, ScanRequest, hidden};
use headwater_scan::{FileProfile, Findings, History, Profile, Scanner};

use crate::OpenError;

/// Says whether no row of these times is wanted.
pub type Unwanted = Arc<dyn Fn(Range<i64>) -> bool + Send + Sync>;

pub(super) struct Columns {
    pub(super) scanner: Scanner,
    /// Which of the scanner's columns is `_time`. It comes after the request's if they lack it.
    pub(super) time: Option<usize>,
    pub(super) punctuations: Option<usize>,
    /// Takes over once times are needed.
    timed_scanner: Option<Scanner>,
    /// Reads nothing but `_time`.
    skimmer: Option<Scanner>,
    /// Reads a chunk again, for the text of a row that is left out.
    pub(super) raw_scanner: Scanner,
    width: usize,
    pub(super) unwanted: Option<Unwanted>,
    /// The time of the last row, by which the next chunk's are guessed.
    latest: Option<i64>,
}

/// A chunk's rows, and their times if it was only skimmed.
type Scanned = (RecordBatch, Findings, Option<Range<i64>>);

impl Columns {
    pub(super) fn new(profile: &Arc<Profile>, host: &str, request: &ScanRequest) -> Result<Self, OpenError> {
        let scanner_of = |columns: Vec<Column>, every_column| {
            let request = ScanRequest { columns, every_column, ..ScanRequest::default() };
            profile.select(&request, host).map(|selection| Scanner::new(Arc::new(selection)))
        };
        let (width, time) = (request.columns.len(), Column::fixed(hidden::TIME, ColumnType::Timestamp));
        let place_of = |name: &str| request.columns.iter().position(|it| it.name == name && it.kind == time.kind);
        let asked = place_of(hidden::TIME);
        let is_timed = !request.times.is_everything() || profile.shape().time.as_deref().and_then(place_of).is_some();
        let plain = scanner_of(request.columns.clone(), request.every_column)?;
        let skimmer = scanner_of(vec![time.clone()], false).ok().filter(|_| asked.is_some());
        let timed = scanner_of(request.columns.iter().cloned().chain([time]).collect(), request.every_column);
        let (scanner, time, timed_scanner) = match asked {
            Some(_) => (plain, asked, None),
            None if is_timed => (timed?, Some(width), None),
            None => (plain, None, timed.ok()),
        };
        let raw_scanner = scanner_of(vec![Column::fixed(hidden::RAW, ColumnType::Text)], false)?;
        let punctuations = request.punctuations();
        Ok(Self {
            scanner,
            time,
            punctuations,
            timed_scanner,
            skimmer,
            raw_scanner,
            width,
            unwanted: None,
            latest: None,
        })
    }

    pub(super) fn need_times(&mut self) {
        if let Some(timed) = self.timed_scanner.take() {
            (self.scanner, self.time) = (timed, Some(self.width));
        }
    }

    pub(super) fn memory(&self) -> usize {
        self.scanner.memory() + self.skimmer.as_ref().map_or(0, Scanner::memory)
    }

    pub(super) fn scan(&mut self, file: &Arc<FileProfile>, chunk: &Buffer, history: impl Fn() -> History) -> Scanned {
        let scanned = self.skim(file, chunk, &history).unwrap_or_else(|| {
            let (rows, findings) = self.scanner.scan(file, chunk.clone(), &mut &history);
            (rows, findings, None)
        });
        self.latest = self.time.and_then(|column| times(&scanned.0, column).values().last().copied());
        scanned
    }

    /// Every row's time is read, and none is guessed from its neighbours', so a wanted row is never passed over.
    fn skim(&mut self, file: &Arc<FileProfile>, chunk: &Buffer, history: &impl Fn() -> History) -> Option<Scanned> {
        let (unwanted, latest, time) = (self.unwanted.as_ref()?, self.latest?, self.time?);
        let skimmer = self.skimmer.as_mut().filter(|_| unwanted(latest..latest.saturating_add(1)))?;
        let (timed, findings) = skimmer.scan(file, chunk.clone(), &mut &history);
        let all = Some(times(&timed, 0)).filter(|times| times.null_count() == 0)?.values();
        let span = Some(*all.iter().min()?..all.iter().max()?.checked_add(1)?).filter(|span| unwanted(span.clone()))?;
        let schema = self.scanner.nothing().schema();
        let mut arrays: Vec<_> = schema.fields().iter().map(|it| new_null_array(it.data_type(), all.len())).collect();
        arrays[time] = timed.column(0).clone();
        Some((RecordBatch::try_new(schema, arrays).ok()?, findings, Some(span)))
    }

    pub(super) fn requested(&self, mut rows: RecordBatch) -> RecordBatch {
        if rows.num_columns() > self.width {
            rows.remove_column(self.width);
        }
        rows
    }
}

pub(super) fn times(rows: &RecordBatch, column: usize) -> &TimestampNanosecondArray {
    rows.column(column).as_primitive::<TimestampNanosecondType>()
}
