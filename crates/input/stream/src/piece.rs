use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::RecordBatch;
use headwater_model::{Example, Problem};

/// One chunk's rows.
#[derive(Debug)]
pub struct Piece {
    /// Unique in the scan. If the request is `ordered`, dense from 0 in the order of the input.
    pub sequence: u64,
    /// Exactly the requested columns. Dropping it before the next read lets the reader reuse its buffer.
    pub rows: RecordBatch,
    /// The scan's tally has gained an entry in `wider`: these rows lack something that another plan would read.
    pub too_narrow: bool,
    /// How much input it was made from.
    pub bytes: usize,
    /// The times of its rows, if they were [unwanted](crate::Tail::skim), and so have nothing but those.
    pub skimmed: Option<Range<i64>>,
    /// From a [shared](crate::Tail::share) tail: the places of the rows from the far future, and an example of each
    /// kind of row that a reader may have to leave out.
    pub future_rows: Vec<usize>,
    pub strays: BTreeMap<Problem, Example>,
}

impl Piece {
    pub(crate) fn new(sequence: u64, rows: RecordBatch) -> Self {
        let (too_narrow, bytes, skimmed, future_rows, strays) = Default::default();
        Self { sequence, rows, too_narrow, bytes, skimmed, future_rows, strays }
    }
}
