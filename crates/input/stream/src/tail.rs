//! One query's following of a stream.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, BooleanArray, RecordBatch, TimestampNanosecondArray};
use arrow_buffer::Buffer;
use arrow_select::filter::filter_record_batch;
use headwater_model::{
    Budget, Column, ColumnType, Example, OverBudget, Problem, Reservation, ScanRequest, Tally, TimeRange, Timestamp,
    hidden,
};
use headwater_scan::{History, MOST_COLUMNS, Scanner};
use headwater_source::{ChunkBuffer, Follower, Limits, Lost, Outset, Position, Records, Step};

use crate::example::{excerpt, line_of, place_by_offset};
use crate::heartbeat::{Arrival, Heartbeat};
use crate::scan::{File, problem_of};
use crate::{OpenError, Piece, Stream};

/// A source is quiet after this long without a row, and behind while input has waited this long.
const PATIENCE: i64 = 1_000_000_000;
/// Working out the heartbeat visits each pending file, so with many it is done once for this many of them.
const PENDING_TO_A_READ: usize = 16;
const MOST_HISTORIES: usize = 4096;

/// Where following begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At the start of the files that the path matches.
    Beginning,
    /// At the lengths that were pinned when the stream was opened.
    End,
    /// Found by searching, also in rotated files. Rows before it are left out, and are not late.
    At(Timestamp),
}

/// How far a [`Tail`] has come, as of its last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// No row yet to come is expected before this. It never goes back, and is `None` while reading back.
    pub heartbeat: Option<Timestamp>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Flowing,
    /// It is caught up, and no row has come for a second.
    Quiet,
    /// It is reading back, or some input has waited for a second.
    Behind,
    /// A pipe was closed, or the heartbeat has passed the end of the request's times. No row is to come.
    Ended,
}

/// The rows of a stream as they are written. It holds about 1 MiB, and 1 KiB for each file.
pub struct Tail {
    follower: Follower<File>,
    buffer: ChunkBuffer,
    /// The buffer's bytes, while the last batch may still point into them.
    lent: Option<Buffer>,
    scanner: Scanner,
    scanner_memory: Reservation,
    /// Which of the scanner's columns is `_time`. It comes after the request's if they lack it.
    time_column: Option<usize>,
    /// Takes over once times are needed.
    timed_scanner: Option<Scanner>,
    /// Reads a chunk again, for the text of a row that was left out.
    raw_scanner: Scanner,
    width: usize,
    has_time_column: bool,
    histories: BTreeMap<u64, History>,
    times: TimeRange,
    closed_before: Option<Timestamp>,
    heartbeat: Heartbeat,
    reads_until_beat: usize,
    state: State,
    last_rows_at: Option<Timestamp>,
    sequence: u64,
    tally: Tally,
    limits: Limits,
}

impl Tail {
    pub(crate) fn new(
        stream: &Stream,
        request: &ScanRequest,
        outset: Outset<'_>,
        budget: &Budget,
    ) -> Result<Self, OpenError> {
        let scanner_of = |columns: Vec<Column>, every_column| {
            let request = ScanRequest { columns, every_column, ..ScanRequest::default() };
            stream.profile.select(&request, &stream.host).map(|selection| Scanner::new(Arc::new(selection)))
        };
        let (width, time) = (request.columns.len(), Column::fixed(hidden::TIME, ColumnType::Timestamp));
        let place_of = |name: &str| request.columns.iter().position(|it| it.name == name && it.kind == time.kind);
        let asked = place_of(hidden::TIME);
        let is_timed = !request.times.is_everything() || stream.shape().time.as_deref().and_then(place_of).is_some();
        let plain = scanner_of(request.columns.clone(), request.every_column)?;
        let timed = scanner_of(request.columns.iter().cloned().chain([time]).collect(), request.every_column);
        let (scanner, time_column, timed_scanner) = match asked {
            Some(_) => (plain, asked, None),
            None if is_timed => (timed?, Some(width), None),
            None => (plain, None, timed.ok()),
        };
        let (profile, limits) = (stream.profile.clone(), stream.limits_for(request));
        let inspect = move |name: &str, glimpse: &_| Arc::new(File::new(&profile, name, glimpse));
        stream.claim_pipe()?;
        Ok(Self {
            follower: Follower::new(&stream.origin, outset, limits, budget, inspect)?,
            buffer: ChunkBuffer::new(budget),
            lent: None,
            scanner,
            scanner_memory: budget.empty_reservation("the columns of a chunk of input"),
            time_column,
            timed_scanner,
            raw_scanner: scanner_of(vec![Column::fixed(hidden::RAW, ColumnType::Text)], false)?,
            width,
            has_time_column: stream.shape().time.is_some(),
            histories: BTreeMap::new(),
            times: request.times,
            closed_before: None,
            heartbeat: Heartbeat::new(stream.pace),
            reads_until_beat: 0,
            state: State::Behind,
            last_rows_at: None,
            sequence: 0,
            tally: Tally::default(),
            limits,
        })
    }

    /// Does at most about one chunk's work, and never blocks. A piece may have no rows.
    ///
    /// `None` means that it has caught up with all that was written before the call. After an error the tail may
    /// lack a chunk, and is of no use.
    pub fn read(&mut self, now: Timestamp) -> Result<Option<Piece>, OverBudget> {
        if self.state == State::Ended {
            return Ok(None);
        }
        if let Some(lent) = self.lent.take() {
            self.buffer.bytes = lent.into_vec().unwrap_or_default();
        }
        let step = self.follower.read(now, &mut self.buffer)?;
        for Lost { name, line, loss } in self.follower.take_lost() {
            let (problem, detail) = problem_of(loss, self.limits);
            self.tally.records += u64::from(problem == Problem::Malformed);
            self.tally.note(problem, 1, Example { file: name.to_string(), line, detail, ..Example::default() });
        }
        let scanned = match step {
            Step::Records(records) => Some(self.scan(&records, now)?),
            Step::Busy => Some((self.requested(self.scanner.nothing()), false)),
            Step::CaughtUp => None,
            Step::Ended => {
                self.state = State::Ended;
                return Ok(None);
            }
        };
        self.reads_until_beat = self.reads_until_beat.saturating_sub(1);
        if scanned.is_none() || self.reads_until_beat == 0 {
            self.beat(now);
        }
        Ok(scanned.map(|(rows, too_narrow)| {
            self.sequence += 1;
            Piece { sequence: self.sequence - 1, rows, too_narrow }
        }))
    }

    pub fn progress(&self) -> Progress {
        Progress { heartbeat: self.heartbeat.time(), state: self.state }
    }

    /// From now on a row before `time` is left out and counted as late, and so is one from the far future.
    pub fn close_before(&mut self, time: Timestamp) {
        self.closed_before = self.closed_before.max(Some(time));
        if let Some(timed) = self.timed_scanner.take() {
            (self.scanner, self.time_column) = (timed, Some(self.width));
        }
    }

    /// What was met since the last call.
    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    /// Blocks until something may have changed. The heartbeat of a quiet source moves only with a read.
    pub fn wait(&mut self, at_most: Duration) {
        if self.state != State::Ended {
            self.follower.wait(at_most);
        }
    }

    /// Just after the last piece, for [`Stream::resume`]. A pipe has no position.
    pub fn position(&self) -> Option<Position> {
        self.follower.position()
    }

    /// Finds changes by polling alone, as it does by itself where inotify is missing or used up.
    pub fn without_inotify(mut self) -> Self {
        self.follower.poll();
        self
    }

    fn beat(&mut self, now: Timestamp) {
        let pending = self.follower.pending();
        self.heartbeat.advance(now, self.follower.seen_until(), &pending);
        self.reads_until_beat = pending.len() / PENDING_TO_A_READ;
        let is_long_ago = |at: Option<Timestamp>| at.is_none_or(|at| now.0.saturating_sub(at.0) > PATIENCE);
        self.state = match self.times.until {
            Some(until) if self.heartbeat.time() >= Some(until) => State::Ended,
            _ if pending.iter().any(|it| it.absent_at.is_none() || !it.is_held && is_long_ago(it.absent_at)) => {
                State::Behind
            }
            _ if pending.is_empty() && is_long_ago(self.last_rows_at) => State::Quiet,
            _ => State::Flowing,
        };
    }

    /// Gives the rows, and whether a type was too narrow for them.
    fn scan(&mut self, records: &Records<File>, now: Timestamp) -> Result<(RecordBatch, bool), OverBudget> {
        let file = &records.framing.profile;
        self.scanner_memory.resize(self.scanner.appetite(file, &self.buffer.bytes[records.range.clone()]))?;
        let lent = self.lent.insert(Buffer::from_vec(std::mem::take(&mut self.buffer.bytes)));
        let chunk = lent.slice_with_length(records.range.start, records.range.len());
        let history = &mut || self.histories.get(&records.trail).cloned().unwrap_or_default();
        let (mut rows, mut findings) = self.scanner.scan(file, chunk.clone(), history);
        self.scanner_memory.resize(self.scanner.memory().max(self.scanner_memory.bytes()))?;
        if let Some(history) = findings.history {
            if self.histories.len() >= MOST_HISTORIES {
                self.histories.pop_first();
            }
            self.histories.insert(records.trail, history);
        }
        self.last_rows_at = Some(now);
        if let Some(column) = self.time_column {
            rows = self.stamp(rows, column, &records.framing, now);
            rows = self.sift(rows, column, records, &chunk, now, &mut findings.tally);
        }
        let too_narrow = !findings.tally.wider.is_empty();
        self.enter(findings.tally, records, &chunk);
        Ok((self.requested(rows), too_narrow))
    }

    fn requested(&self, mut rows: RecordBatch) -> RecordBatch {
        if rows.num_columns() > self.width {
            rows.remove_column(self.width);
        }
        rows
    }

    /// Rows of a file that has no times take their time of arrival.
    fn stamp(&self, rows: RecordBatch, column: usize, file: &File, now: Timestamp) -> RecordBatch {
        let has_times = rows.column(column).null_count() < rows.num_rows();
        if self.has_time_column || file.has_shown_times.fetch_or(has_times, Relaxed) || has_times {
            return rows;
        }
        let (schema, mut arrays, count) = rows.into_parts();
        let times = TimestampNanosecondArray::from_value(now.0, count);
        arrays[column] = Arc::new(times.with_data_type(ColumnType::Timestamp.data_type()));
        RecordBatch::try_new(schema, arrays).expect("the times have the type and the length of those they replace")
    }

    /// Shows the rows to the heartbeat, and leaves out those that are outside the times, late or far ahead.
    fn sift(
        &mut self,
        rows: RecordBatch,
        column: usize,
        records: &Records<File>,
        chunk: &Buffer,
        now: Timestamp,
        tally: &mut Tally,
    ) -> RecordBatch {
        let times = rows.column(column).as_primitive::<TimestampNanosecondType>();
        let timed = times.values().iter().copied().enumerate().filter(|&(row, _)| times.is_valid(row));
        let arrival = Arrival { trail: records.trail, absent_at: records.absent_at, written_at: records.written_at };
        let future = self.heartbeat.observe(arrival, timed, now);
        let TimeRange { since, until } = self.times;
        let mut left_out = BTreeMap::<Problem, (u64, usize)>::new();
        let mut is_kept = |(row, time): (usize, Option<i64>)| {
            let problem = match (time.map(Timestamp), self.closed_before) {
                (None, _) if !self.times.is_everything() => Problem::Untimed,
                (Some(time), _) if Some(time) < since || until.is_some_and(|until| time >= until) => return false,
                (Some(time), Some(closed)) if time < closed => Problem::Late,
                (Some(_), Some(_)) if !future.is_empty() && future.binary_search(&row).is_ok() => Problem::Future,
                _ => return true,
            };
            left_out.entry(problem).or_insert((0, row)).0 += 1;
            false
        };
        let keep = BooleanArray::new(times.iter().enumerate().map(&mut is_kept).collect(), None);
        let mut raw = None;
        for (problem, (count, row)) in left_out {
            let read_raw = || self.raw_scanner.scan(&records.framing.profile, chunk.clone(), &mut History::default).0;
            let raw: &RecordBatch = raw.get_or_insert_with(read_raw);
            let raw = raw.column(0).as_string_view().iter().map(Option::unwrap_or_default);
            let record = excerpt(raw.clone().nth(row).unwrap_or_default());
            let stamp = times.is_valid(row).then(|| format!("stamped {}: ", Timestamp(times.value(row))));
            let (line, detail) = (line_of(chunk, raw.take(row + 1)), stamp.unwrap_or_default() + &record);
            tally.note(problem, count, Example { line, detail, ..Example::default() });
        }
        match keep.false_count() {
            0 => rows,
            _ => filter_record_batch(&rows, &keep).expect("the mask has a value for each row"),
        }
    }

    /// Adds a chunk's tally to the tail's, with each example's place in its file.
    fn enter(&mut self, mut tally: Tally, records: &Records<File>, chunk: &[u8]) {
        tally.bytes = chunk.len() as u64;
        for (problem, sighting) in &mut tally.problems {
            let example = &mut sighting.first;
            example.file = records.name.to_string();
            match records.lines_before {
                Some(before) if example.line > 0 => example.line = example.line.saturating_add(before),
                _ => place_by_offset(example, chunk, records.offset),
            }
            if let Some(earlier) = self.tally.problems.get(problem) {
                example.clone_from(&earlier.first);
            }
        }
        if self.tally.wider.len() >= MOST_COLUMNS {
            tally.wider.retain(|name, _| self.tally.wider.contains_key(name));
        }
        self.tally.merge(tally);
    }
}
