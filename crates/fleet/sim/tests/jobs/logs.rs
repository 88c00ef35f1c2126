//! Logs that grow with their host's clock. Each row has a bit of its own, so a sum says exactly which rows are in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::Schema;
use headwater_model::{
    Budget, Column, ColumnType, Example, Failure, Problem, ScanRequest, Shape, StreamDeclaration, Tally, Timestamp,
    hidden,
};
use headwater_node::{Chunk, Logs, OpenFailure, OpenStream, Pass, Start, Tail, Unwanted};
use rand::RngExt;

pub(crate) const SECOND: i64 = 1_000_000_000;
/// 2026-03-02T11:00:00Z, when the network's clock reads zero.
pub(crate) const EPOCH: i64 = 1_772_449_200 * SECOND;
pub(crate) const LATENESS: i64 = 2 * SECOND;
const ROWS: usize = 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub time: i64,
    pub written: i64,
    pub bit: i64,
    pub item: i64,
}

impl Row {
    /// It may come after its pane has been sealed.
    pub(crate) fn is_tardy(&self) -> bool {
        self.written - self.time >= LATENESS
    }
}

pub(crate) struct Log {
    host: i64,
    /// In the order in which they are written.
    pub rows: Vec<Row>,
    /// What its host's wall clock reads.
    pub wall: AtomicI64,
    /// The rows before this one have been rotated away.
    pub first_kept: AtomicUsize,
    /// How often it has been searched by time.
    pub searches: AtomicUsize,
    /// How many rows its tails have read, and how many of those for their times alone.
    pub scanned: AtomicUsize,
    pub skimmed: AtomicUsize,
    shape: Shape,
}

impl Log {
    /// About a row a second for a minute, a little out of order. A share of them comes too late.
    pub(crate) fn random(host: usize, tardy: f64, random: &mut impl RngExt) -> Self {
        let row = |number: usize| {
            let time = EPOCH + random.random_range(0..ROWS as i64 * SECOND);
            let delay = if random.random_bool(tardy) { LATENESS..4 * LATENESS } else { 0..LATENESS / 2 };
            Row {
                time,
                written: time + random.random_range(delay),
                bit: 1i64 << number,
                item: random.random_range(0..3),
            }
        };
        Self::of(host, (0..ROWS).map(row).collect())
    }

    pub(crate) fn of(host: usize, mut rows: Vec<Row>) -> Self {
        rows.sort_by_key(|row| row.written);
        let mut columns: Vec<_> = ["host", "bit", "item"].map(|name| Column::fixed(name, ColumnType::Integer)).into();
        columns.push(Column::fixed("ts", ColumnType::Timestamp));
        columns.push(Column { hidden: true, ..Column::fixed(hidden::TIME, ColumnType::Timestamp) });
        columns.push(Column { hidden: true, ..Column::fixed(hidden::HOST, ColumnType::Text) });
        let shape = Shape { columns, time: Some("ts".into()), ..Shape::default() };
        let (first_kept, searches, scanned, skimmed) = Default::default();
        Self { host: host as i64, rows, wall: EPOCH.into(), first_kept, searches, scanned, skimmed, shape }
    }

    fn length(&self) -> usize {
        self.rows.partition_point(|row| row.written <= self.wall.load(SeqCst))
    }
}

#[derive(Clone)]
pub(crate) struct Shared(pub Arc<Log>);

impl Logs for Shared {
    fn open(&self, _: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure> {
        Ok(Arc::new(self.clone()))
    }
}

impl Shared {
    fn tail(&self, request: &ScanRequest, place: usize) -> Box<dyn Tail> {
        let (log, request, mut tally) = (self.0.clone(), request.clone(), Tally::default());
        let next = place.max(log.first_kept.load(SeqCst));
        if next > place {
            tally.note(Problem::Gap, 1, Example::default());
        }
        Box::new(Following { log, request, next, heartbeat: i64::MIN, closed: i64::MIN, unwanted: None, tally })
    }
}

impl OpenStream for Shared {
    fn shape(&self) -> &Shape {
        &self.0.shape
    }

    fn scan(&self, _: &ScanRequest, _: &Budget) -> Result<Arc<dyn Pass>, Failure> {
        Err(Failure::mistake("these logs can only be followed"))
    }

    fn follow(&self, request: &ScanRequest, start: Start, _: &Budget) -> Result<Box<dyn Tail>, Failure> {
        self.0.searches.fetch_add(1, SeqCst);
        Ok(self.tail(request, if start == Start::End { self.0.length() } else { self.0.first_kept.load(SeqCst) }))
    }

    fn resume(&self, request: &ScanRequest, position: &[u8], _: &Budget) -> Result<Box<dyn Tail>, Failure> {
        Ok(self.tail(request, usize::from_le_bytes(position.try_into().unwrap())))
    }
}

struct Following {
    log: Arc<Log>,
    request: ScanRequest,
    next: usize,
    heartbeat: i64,
    closed: i64,
    unwanted: Option<Unwanted>,
    tally: Tally,
}

impl Tail for Following {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        let (log, times) = (&self.log, self.request.times);
        let lines = self.next..log.length().min(self.next + 8);
        if lines.is_empty() {
            self.heartbeat = self.heartbeat.max(log.wall.load(SeqCst) - LATENESS);
            return Ok(None);
        }
        self.next = lines.end;
        if self.heartbeat > i64::MIN {
            self.heartbeat = self.heartbeat.max(log.rows[lines.end - 1].written - LATENESS);
        }
        self.tally.records += lines.len() as u64;
        let is_wanted = |time| Some(time) >= times.since && times.until.is_none_or(|until| time < until);
        let wanted = log.rows[lines].iter().filter(|row| is_wanted(Timestamp(row.time)));
        let (late, rows): (Vec<&Row>, Vec<&Row>) = wanted.partition(|row| row.time < self.closed);
        late.iter().for_each(|_| self.tally.note(Problem::Late, 1, Example::default()));
        let span = rows.iter().map(|row| row.time..row.time + 1).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let skimmed = span.filter(|span| self.unwanted.as_ref().is_some_and(|unwanted| unwanted(span.clone())));
        log.scanned.fetch_add(rows.len(), SeqCst);
        log.skimmed.fetch_add(if skimmed.is_some() { rows.len() } else { 0 }, SeqCst);
        let values = |column: &Column| -> ArrayRef {
            if skimmed.is_some() && column.name != hidden::TIME {
                return new_null_array(&column.kind.data_type(), rows.len());
            }
            let value = |row: &&Row| match column.name.as_str() {
                "host" | hidden::HOST => log.host,
                name if name.strip_prefix(hidden::LABEL) == Some("half") => log.host % 2,
                "bit" => row.bit,
                "item" => row.item,
                _ => row.time,
            };
            cast(&Int64Array::from_iter_values(rows.iter().map(value)), &column.kind.data_type()).unwrap()
        };
        let schema = Arc::new(Schema::new(self.request.columns.iter().map(Column::field).collect::<Vec<_>>()));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let columns = self.request.columns.iter().map(values).collect();
        let chunk = Chunk::new(self.next as u64, RecordBatch::try_new_with_options(schema, columns, &options).unwrap());
        Ok(Some(Chunk { skimmed: Vec::from_iter(skimmed), ..chunk }))
    }

    fn heartbeat(&self) -> Option<Timestamp> {
        Some(Timestamp(self.heartbeat))
    }

    fn close_before(&mut self, time: Timestamp) {
        self.closed = self.closed.max(time.0);
    }

    fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    fn position(&self) -> Option<Vec<u8>> {
        Some(self.next.to_le_bytes().into())
    }

    fn place(&self) -> Option<u128> {
        Some(self.next as u128)
    }

    fn share(&mut self, request: &ScanRequest) -> Result<(), Failure> {
        (self.request, self.closed) = (request.clone(), i64::MIN);
        Ok(())
    }

    fn skim(&mut self, unwanted: Option<Unwanted>) {
        self.unwanted = unwanted;
    }

    fn wait(&mut self, _: Duration) {
        unreachable!("a job never blocks");
    }
}
