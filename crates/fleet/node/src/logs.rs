//! How a node reads its host's logs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use headwater_model::{Budget, Example, Failure, Problem, ScanRequest, Shape, StreamDeclaration, Tally, Timestamp};
use headwater_plan::Fact;

pub trait Logs: Send + Sync {
    /// Finds a stream's input, fixes how much of it there is, and samples it.
    fn open(&self, declaration: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure>;
}

pub enum OpenFailure {
    /// The path matches nothing on this host. It holds the reason in words.
    Absent(String),
    Other(Failure),
}

pub trait OpenStream: Send + Sync {
    fn shape(&self) -> &Shape;

    /// What was found by looking, and the declaration that would pin it.
    fn facts(&self) -> Vec<Fact> {
        Vec::new()
    }

    /// The same input opened anew, if it has changed since this was opened. It looks at most once a second.
    fn reopened(&self) -> Result<Option<Arc<dyn OpenStream>>, Failure> {
        Ok(None)
    }

    fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Arc<dyn Pass>, Failure>;

    fn follow(&self, request: &ScanRequest, start: Start, budget: &Budget) -> Result<Box<dyn Tail>, Failure>;

    /// Goes on from a [position](Tail::position). There is no heartbeat until what came since has been read.
    fn resume(&self, _request: &ScanRequest, _position: &[u8], _budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        Err(Failure::trouble("this input cannot be read from a saved position"))
    }
}

/// One reading of a stream, which any number of threads share.
pub trait Pass: Send + Sync {
    fn reader(&self) -> Box<dyn PassReader>;

    /// What the readers met. They have all been dropped.
    fn finish(&self) -> Tally;
}

pub trait PassReader: Send {
    fn read(&mut self) -> Result<Option<Chunk>, Failure>;
}

pub struct Chunk {
    /// Its place in the input.
    pub sequence: u64,
    pub rows: RecordBatch,
    /// It held something that the requested columns have no room for.
    pub too_narrow: bool,
    /// How much input it was made from.
    pub bytes: usize,
    /// Rows of these times may lack all but `_time`, because they are [unwanted](Tail::skim).
    pub skimmed: Vec<Range<i64>>,
    /// From a [shared](Tail::share) tail: the places of the rows from the far future, and an example of each kind of
    /// row that a reader may have to leave out.
    pub future_rows: Vec<usize>,
    pub strays: BTreeMap<Problem, Example>,
}

impl Chunk {
    pub fn new(sequence: u64, rows: RecordBatch) -> Self {
        let (too_narrow, skimmed, future_rows, strays) = Default::default();
        Self { sequence, bytes: rows.get_array_memory_size(), rows, too_narrow, skimmed, future_rows, strays }
    }
}

/// Says whether no row of these times is wanted.
pub type Unwanted = Arc<dyn Fn(Range<i64>) -> bool + Send + Sync>;

/// A scan that several tails draw on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Company {
    /// Unique on its host.
    pub scan: u64,
    pub readers: usize,
}

/// Where following begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Beginning,
    /// At the first row of this time.
    At(Timestamp),
    /// After what there was when the stream was opened.
    End,
}

/// A stream that is read as it grows.
pub trait Tail: Send {
    /// Never blocks. `None` means that everything written so far has been read.
    fn read(&mut self) -> Result<Option<Chunk>, Failure>;

    /// No row before this time is still to come. It is `None` once the input has ended.
    fn heartbeat(&self) -> Option<Timestamp>;

    /// Whether a gap may be told within a second. The heartbeat waits for that.
    fn suspects_gap(&self) -> bool {
        false
    }

    /// From now on, a row before this time is left out and counted as late.
    fn close_before(&mut self, time: Timestamp);

    /// What has been met since the last call.
    fn take_tally(&mut self) -> Tally;

    /// The place just after the last chunk, in a versioned form that outlasts the process. A pipe has none.
    fn position(&self) -> Option<Vec<u8>> {
        None
    }

    /// Equal for two tails of one stream that are caught up and have read the same. Without one, it is never shared.
    fn place(&self) -> Option<u128> {
        None
    }

    /// From now on, reads the columns of another request, among them `_time`. It leaves out no row, whatever its times
    /// or lateness, and tells of [strays](Chunk::strays). If this fails, nothing has changed.
    fn share(&mut self, _request: &ScanRequest) -> Result<(), Failure> {
        Err(Failure::trouble("this input cannot be shared"))
    }

    fn company(&self) -> Option<Company> {
        None
    }

    /// Lets it read nothing but `_time`, which must be among its columns, from a chunk whose rows are all unwanted.
    fn skim(&mut self, _unwanted: Option<Unwanted>) {}

    /// Blocks until there may be more to read.
    fn wait(&mut self, at_most: Duration);
}
