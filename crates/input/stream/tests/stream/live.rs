//! Following input on a clock that the test moves.

use std::fs::{self, OpenOptions};
use std::io::{PipeWriter, Write};
use std::ops::Range;
use std::os::fd::IntoRawFd;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use headwater_model::{Budget, Column, ColumnType, Origin, Problem, ScanRequest, Tally, Timestamp};
use headwater_stream::{Start, Stream, Tail};
use serde_json::Value;

use crate::harness::{Input, gzip, rows};

pub(crate) const SECOND: i64 = 1_000_000_000;

/// A tail, and all that it has given. Its clock starts at the next whole second of the real one.
pub(crate) struct Live {
    pub tail: Tail,
    pub now: Timestamp,
    pub rows: Vec<Value>,
    pub tally: Tally,
    pub budget: Budget,
    sequence: Option<u64>,
}

impl Live {
    /// Follows the column `n`.
    pub(crate) fn start(input: &Input, start: Start) -> Self {
        Self::with(|budget| input.to_follow().follow(&numbers_request(), start, budget).unwrap())
    }

    pub(crate) fn with(tail: impl FnOnce(&Budget) -> Tail) -> Self {
        let budget = Budget::new(64 << 20);
        Self { tail: tail(&budget), now: clock(), rows: Vec::new(), tally: Tally::default(), budget, sequence: None }
    }

    pub(crate) fn polling_if(self, polls: bool) -> Self {
        if polls { Self { tail: self.tail.without_inotify(), ..self } } else { self }
    }

    /// Reads once, and says whether there may be more.
    pub(crate) fn step(&mut self) -> bool {
        let before = self.tail.progress().heartbeat;
        let piece = self.tail.read(self.now).unwrap();
        assert!(self.tail.progress().heartbeat >= before);
        self.tally.merge(self.tail.take_tally());
        piece
            .inspect(|piece| {
                assert!(self.sequence.replace(piece.sequence) < Some(piece.sequence));
                self.rows.extend(rows(&piece.rows));
            })
            .is_some()
    }

    #[track_caller]
    pub(crate) fn catch_up(&mut self) -> &mut Self {
        assert!((0..100_000).any(|_| !self.step()), "it never catches up");
        self
    }

    /// For a pipe, whose bytes come by way of another thread.
    #[track_caller]
    pub(crate) fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) -> &mut Self {
        let attempt = |_| {
            self.tail.wait(Duration::from_millis(20));
            is_done(self.catch_up())
        };
        assert!((0..1000).any(attempt), "it never happens");
        self
    }

    /// Catches up, lets time pass, and catches up again.
    #[track_caller]
    pub(crate) fn after(&mut self, seconds: f64) -> &mut Self {
        self.catch_up().pass(seconds).catch_up()
    }

    pub(crate) fn pass(&mut self, seconds: f64) -> &mut Self {
        self.now.0 += Duration::from_secs_f64(seconds).as_nanos() as i64;
        self
    }

    /// Outlasts every wait for a copy, a line end or a deleted file's writer.
    #[track_caller]
    pub(crate) fn settle(&mut self) -> &mut Self {
        self.after(4.0).after(70.0).after(4.0).after(4.0)
    }

    /// The first column of every row so far.
    pub(crate) fn numbers(&self) -> Vec<usize> {
        self.rows.iter().map(|row| row[0].as_u64().expect("a number") as usize).collect()
    }

    #[track_caller]
    pub(crate) fn has_cleanly(&self, numbers: impl IntoIterator<Item = usize>) {
        assert_eq!(runs(self.numbers()), runs(numbers));
        assert!(self.tally.problems.is_empty(), "{:?}", self.tally.problems);
    }

    /// How far the heartbeat is behind the clock, in seconds.
    pub(crate) fn lag(&self) -> Option<f64> {
        self.tail.progress().heartbeat.map(|beat| (self.now.0 - beat.0) as f64 / SECOND as f64)
    }

    pub(crate) fn problems(&self) -> Vec<(Problem, u64)> {
        self.tally.problems.iter().map(|(problem, sighting)| (problem.clone(), sighting.count)).collect()
    }

    #[track_caller]
    pub(crate) fn detail(&self, problem: &Problem) -> &str {
        &self.tally.problems[problem].first.detail
    }
}

/// Consecutive numbers as ranges, which keeps a failure's message short.
fn runs(numbers: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    Vec::from_iter(numbers).chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}

pub(crate) fn clock() -> Timestamp {
    Timestamp((SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + 1) * SECOND)
}

pub(crate) fn numbers_request() -> ScanRequest {
    ScanRequest { columns: vec![Column::found("n", ColumnType::Integer)], ordered: true, ..ScanRequest::default() }
}

/// A line for the number `n`, stamped `seconds` after `time`.
pub(crate) fn stamped(n: usize, time: Timestamp, seconds: i64) -> String {
    format!("{{\"ts\":\"{}\",\"n\":{n}}}\n", Timestamp(time.0 + seconds * SECOND))
}

impl Input {
    /// A pipe, as process substitution gives it.
    pub(crate) fn pipe() -> (Self, PipeWriter) {
        let ((reader, writer), mut input) = (std::io::pipe().unwrap(), Self::none());
        input.declaration.origin = Origin::Path(format!("/dev/fd/{}", reader.into_raw_fd()));
        (input, writer)
    }

    pub(crate) fn to_follow(&self) -> Stream {
        Stream::open_to_follow(&self.declaration, "web-1").unwrap()
    }

    pub(crate) fn append(&self, name: &str, content: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
    }

    /// Empties the file first, if there is one.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn copy(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.path(to)).unwrap();
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub(crate) fn compress(&self, from: &str, to: &str) {
        self.write(to, gzip(fs::read(self.path(from)).unwrap()));
        self.remove(from);
    }
}
