//! Whoever an answer is for.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_model::{Failure, FrameHeader, TimeRange, Timestamp};

#[derive(Clone, Copy, Debug, Default)]
pub struct QueryOptions {
    pub times: TimeRange,
    /// Any line or value that is lost makes the answer incomplete.
    pub strict: bool,
    /// Give each window frames of its own.
    pub by_window: bool,
}

/// Why an answer was not given to its end.
#[derive(Debug)]
pub enum Stop {
    /// Nobody is reading it any more.
    Closed,
    Failed(Failure),
}

impl<E: Into<Failure>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub trait Audience {
    /// Takes the next frame. Every answer has at least one, and the last says whether it was complete.
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop>;

    /// Whether later frames may have columns that earlier ones lacked.
    fn takes_new_columns(&self) -> bool;
}

/// Gives an audience the frames of an answer whose header is known before its rows.
pub(crate) struct Frames<'a> {
    audience: &'a mut dyn Audience,
    header: FrameHeader,
    is_empty: bool,
}

impl<'a> Frames<'a> {
    pub(crate) fn new(audience: &'a mut dyn Audience, header: FrameHeader) -> Self {
        Self { audience, header, is_empty: true }
    }

    pub(crate) fn give(&mut self, window_end: Option<Timestamp>, rows: &RecordBatch) -> Result<(), Stop> {
        (self.header.time, self.is_empty) = (window_end, false);
        self.audience.frame(&self.header, rows)
    }

    pub(crate) fn finish(mut self, schema: SchemaRef) -> Result<(), Stop> {
        if self.is_empty { self.give(None, &RecordBatch::new_empty(schema)) } else { Ok(()) }
    }
}
