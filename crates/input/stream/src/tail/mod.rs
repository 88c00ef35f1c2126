//! The following of a stream, for one query or for several.

mod columns;
mod sift;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow_array::{Array, RecordBatch, TimestampNanosecondArray};
use arrow_buffer::Buffer;
use arrow_select::filter::filter_record_batch;
use headwater_model::{
    Budget, ColumnType, Example, OverBudget, Problem, Reservation, ScanRequest, Tally, TimeRange, Timestamp,
};
use headwater_scan::{History, Profile};
use headwater_source::{Follower, Limits, Lost, Outset, Position, Records, Step};

pub use self::columns::Unwanted;
use self::columns::{Columns, times};
use self::sift::{example, locate, sift, suspects};
use crate::buffer::LentBuffer;
use crate::file::File;
use crate::heartbeat::{Arrival, Heartbeat};
use crate::report::{add_up, problem_of};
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
    buffer: LentBuffer,
    profile: Arc<Profile>,
    host: String,
    columns: Columns,
    scanner_memory: Reservation,
    is_shared: bool,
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
        let columns = Columns::new(&stream.profile, &stream.host, request)?;
        let (profile, limits) = (stream.profile.clone(), stream.limits_for(request));
        let inspect = move |name: &str, glimpse: &_| Arc::new(File::new(&profile, name, glimpse));
        stream.claim_pipe()?;
        Ok(Self {
            follower: Follower::new(&stream.origin, outset, limits, budget, inspect)?,
            buffer: LentBuffer::new(budget),
            profile: stream.profile.clone(),
            host: stream.host.clone(),
            columns,
            scanner_memory: budget.empty_reservation("the columns of a chunk of input"),
            is_shared: false,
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
        let step = self.follower.read(now, self.buffer.take_back())?;
        let mut has_told_gap = false;
        for Lost { name, line, loss } in self.follower.take_lost() {
            let (problem, detail) = problem_of(loss, self.limits);
            has_told_gap |= problem == Problem::Gap;
            self.tally.records += u64::from(problem == Problem::Malformed);
            self.tally.note(problem, 1, Example { file: name.to_string(), line, detail, ..Example::default() });
        }
        let scanned = match step {
            Step::Records(records) => Some(self.scan(&records, now)?),
            Step::Busy => Some(Piece::new(self.sequence, self.columns.requested(self.columns.scanner.nothing()))),
            Step::CaughtUp => None,
            Step::Ended => {
                self.state = State::Ended;
                return Ok(None);
            }
        };
        self.reads_until_beat = self.reads_until_beat.saturating_sub(1);
        // Windows must not close as whole before a gap is told. Each telling lets time move, lest gaps stop it for good.
        if has_told_gap || (scanned.is_none() || self.reads_until_beat == 0) && !self.suspects_gap() {
            self.beat(now);
        }
        self.sequence += u64::from(scanned.is_some());
        Ok(scanned)
    }

    pub fn progress(&self) -> Progress {
        Progress { heartbeat: self.heartbeat.time(), state: self.state }
    }

    /// Whether a gap may be told within a second. The heartbeat waits for that.
    pub fn suspects_gap(&self) -> bool {
        self.follower.suspects_gap()
    }

    /// From now on a row before `time` is left out and counted as late, and so is one from the far future.
    pub fn close_before(&mut self, time: Timestamp) {
        self.closed_before = self.closed_before.max(Some(time));
        self.columns.need_times();
    }

    /// From now on it reads the columns of another request, leaves out no row, and tells of each piece's strays.
    pub fn share(&mut self, request: &ScanRequest) -> Result<(), OpenError> {
        self.columns = Columns::new(&self.profile, &self.host, request)?;
        (self.is_shared, self.times, self.closed_before) = (true, TimeRange::default(), None);
        Ok(())
    }

    /// Lets it read nothing but `_time`, if that was asked for, from a chunk whose rows are all unwanted.
    pub fn skim(&mut self, unwanted: Option<Unwanted>) {
        self.columns.unwanted = unwanted;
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
        self.follower.stop_watching();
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

    fn scan(&mut self, records: &Records<File>, now: Timestamp) -> Result<Piece, OverBudget> {
        let file = &records.framing.profile;
        let chunk = self.buffer.lend(records.range.clone());
        let appetite = self.columns.scanner.appetite(file, &chunk);
        self.scanner_memory.resize(appetite)?;
        let history = || self.histories.get(&records.trail).cloned().unwrap_or_default();
        let (rows, mut findings, skimmed) = self.columns.scan(file, &chunk, history);
        self.scanner_memory.resize(self.columns.memory().max(appetite))?;
        if let Some(history) = findings.history {
            if self.histories.len() >= MOST_HISTORIES {
                self.histories.pop_first();
            }
            self.histories.insert(records.trail, history);
        }
        self.last_rows_at = Some(now);
        let too_narrow = !findings.tally.wider.is_empty();
        let mut piece = Piece { too_narrow, bytes: chunk.len(), skimmed, ..Piece::new(self.sequence, rows) };
        if let Some(column) = self.columns.time {
            piece.rows = self.stamp(piece.rows, column, &records.framing, now);
            self.judge(&mut piece, column, records, &chunk, now, &mut findings.tally);
        }
        self.enter(findings.tally, records, &chunk);
        Ok(Piece { rows: self.columns.requested(piece.rows), ..piece })
    }

    /// Rows of a file that has no times take their time of arrival.
    fn stamp(&self, rows: RecordBatch, column: usize, file: &File, now: Timestamp) -> RecordBatch {
        let has_times = rows.column(column).null_count() < rows.num_rows();
        if self.profile.shape().time.is_some() || file.has_shown_times.fetch_or(has_times, Relaxed) || has_times {
            return rows;
        }
        let (schema, mut arrays, count) = rows.into_parts();
        let times = TimestampNanosecondArray::from_value(now.0, count);
        arrays[column] = Arc::new(times.with_data_type(ColumnType::Timestamp.data_type()));
        RecordBatch::try_new(schema, arrays).expect("the times have the type and the length of those they replace")
    }

    /// Shows the rows to the heartbeat. It leaves out those that are outside the times, late or far ahead, unless it
    /// is shared: then each reader does that for itself.
    fn judge(
        &mut self,
        piece: &mut Piece,
        column: usize,
        records: &Records<File>,
        chunk: &Buffer,
        now: Timestamp,
        tally: &mut Tally,
    ) {
        let times = times(&piece.rows, column).clone();
        let timed = times.values().iter().copied().enumerate().filter(|&(row, _)| times.is_valid(row));
        let arrival = Arrival { trail: records.trail, absent_at: records.absent_at, written_at: records.written_at };
        let future = self.heartbeat.observe(arrival, timed, now);
        let (mut raw, punctuations) = (None, self.columns.punctuations);
        let mut example_of = |row| {
            let (scanner, file) = (&mut self.columns.raw_scanner, &records.framing.profile);
            let raw = raw.get_or_insert_with(|| scanner.scan(file, chunk.clone(), &mut History::default).0);
            example(raw, &times, chunk, row)
        };
        if self.is_shared {
            for (problem, (_, row)) in suspects(&times, &future, self.heartbeat.time()) {
                locate(piece.strays.entry(problem).or_insert(example_of(row)), records, chunk);
            }
            piece.future_rows = future;
            return;
        }
        let punctuations = punctuations.map(|column| piece.rows.column(column));
        let (keep, strays) = sift(&times, punctuations, &future, self.times, self.closed_before);
        strays.into_iter().for_each(|(problem, (count, row))| tally.note(problem, count, example_of(row)));
        if keep.false_count() > 0 {
            piece.rows = filter_record_batch(&piece.rows, &keep).expect("the mask has a value for each row");
        }
    }

    /// Adds a chunk's tally to the tail's, with each example's place in its file.
    fn enter(&mut self, mut tally: Tally, records: &Records<File>, chunk: &[u8]) {
        tally.bytes = chunk.len() as u64;
        for (problem, sighting) in &mut tally.problems {
            locate(&mut sighting.first, records, chunk);
            if let Some(earlier) = self.tally.problems.get(problem) {
                sighting.first.clone_from(&earlier.first);
            }
        }
        add_up(&mut self.tally, tally);
    }
}
