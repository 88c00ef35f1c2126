//! One scan of a stream for all of the followed queries and jobs on a host.
//!
//! A reader starts with a tail of its own. When it has caught up, it joins the stream's common scan, whose one tail
//! reads the columns of all its readers into a queue of lots. A reader that lets its lots grow too old is left behind,
//! and goes on from its position with a tail of its own. So no reader ever waits for another.

mod lot;
mod reader;
mod scan;
mod sieve;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use headwater_model::{Budget, Column, ColumnType, Failure, ScanRequest, Shape, StreamDeclaration, lock};
use headwater_plan::Fact;

use self::reader::Reader;
use self::scan::CommonScan;
use crate::{Logs, OpenFailure, OpenStream, Pass, Start, Tail};

/// Logs whose tails share scans. Their queues take about an eighth of the budget at most.
pub struct SharedLogs {
    logs: Box<dyn Logs>,
    scans: Arc<Mutex<Scans>>,
}

struct Scans {
    open: Vec<(Kinship, Weak<Mutex<CommonScan>>)>,
    made: u64,
    queued_bytes: Arc<AtomicUsize>,
    clock: fn() -> Duration,
}

/// What readers must have in common for one scan to give each what its own would.
#[derive(PartialEq)]
struct Kinship {
    declaration: StreamDeclaration,
    /// As they were found by looking, which can differ from one opening to the next.
    formats: Vec<String>,
    time: Option<String>,
    /// What `*` has missed, and which key a guessed name matches, depend on the other columns that are read.
    exactly: Option<(Vec<Column>, bool)>,
}

impl SharedLogs {
    /// `clock` is monotonic. It decides only how often a shared input is looked at.
    pub fn new(logs: impl Logs + 'static, clock: fn() -> Duration) -> Self {
        let scans = Scans { open: Vec::new(), made: 0, queued_bytes: Arc::default(), clock };
        Self { logs: Box::new(logs), scans: Arc::new(Mutex::new(scans)) }
    }
}

impl Logs for SharedLogs {
    fn open(&self, declaration: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure> {
        let stream = self.logs.open(declaration)?;
        if declaration.traits.is_table {
            return Ok(stream);
        }
        Ok(Arc::new(SharedStream { stream, declaration: declaration.clone(), scans: self.scans.clone() }))
    }
}

struct SharedStream {
    stream: Arc<dyn OpenStream>,
    declaration: StreamDeclaration,
    scans: Arc<Mutex<Scans>>,
}

impl SharedStream {
    fn reader(&self, own: Box<dyn Tail>, request: ScanRequest, budget: &Budget) -> Box<dyn Tail> {
        // It will end before sharing could pay.
        if request.times.until.is_some() {
            return own;
        }
        let Shape { formats, time, .. } = self.stream.shape().clone();
        let is_exacting = request.every_column || request.columns.iter().any(|it| it.kind == ColumnType::Unknown);
        let exactly = is_exacting.then(|| (request.columns.clone(), request.every_column));
        let kinship = Kinship { declaration: self.declaration.clone(), formats, time, exactly };
        let mut scans = lock(&self.scans);
        scans.open.retain(|(_, common)| common.strong_count() > 0);
        let known = scans.open.iter().find(|(known, _)| *known == kinship).and_then(|(_, common)| common.upgrade());
        let common = known.unwrap_or_else(|| {
            let common = Arc::new(Mutex::new(CommonScan::new(&scans, request.every_column, budget)));
            scans.open.push((kinship, Arc::downgrade(&common)));
            scans.made += 1;
            common
        });
        Box::new(Reader::new(own, self.stream.clone(), request, common, budget))
    }
}

impl OpenStream for SharedStream {
    fn shape(&self) -> &Shape {
        self.stream.shape()
    }

    fn facts(&self) -> Vec<Fact> {
        self.stream.facts()
    }

    fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Arc<dyn Pass>, Failure> {
        self.stream.scan(request, budget)
    }

    fn follow(&self, request: &ScanRequest, start: Start, budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        let own = self.stream.follow(request, start, budget)?;
        let mut request = request.clone();
        if let Start::At(time) = start {
            request.times.since = request.times.since.max(Some(time));
        }
        Ok(self.reader(own, request, budget))
    }

    fn resume(&self, request: &ScanRequest, position: &[u8], budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        Ok(self.reader(self.stream.resume(request, position, budget)?, request.clone(), budget))
    }
}
