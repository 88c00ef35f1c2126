//! How a node reads its host's logs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use headwater_model::{Budget, Failure, ScanRequest, Shape, StreamDeclaration, Tally};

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

    fn scan(&self, request: &ScanRequest, budget: &Budget) -> Result<Arc<dyn Pass>, Failure>;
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
}
