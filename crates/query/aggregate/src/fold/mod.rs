//! Aggregates that need every value. The engine keeps the values as sorted keys, and these walk them.

mod distinct;
mod percentile;

use std::fmt::Debug;

use crate::error::Result;
use crate::state::Finished;

pub use distinct::{CountDistinct, Distinct};
pub use percentile::Percentile;

/// A function of a group's distinct values, in the order of their keys, and of how often each occurs.
pub trait Fold: Send + Sync + Debug {
    fn folder(&self) -> Box<dyn Folder>;

    /// Whether the result is just the number of distinct values, as Int64, which can be known without a walk.
    fn counts_distinct(&self) -> bool {
        false
    }

    /// What a folder grows by when it is given `count` copies of a value. Most keep none of them.
    fn bytes_to_keep(&self, _value: &[u8], _count: u64) -> usize {
        0
    }
}

/// Walks one group after another. Every value that it is given counts: leaving out NULLs is for the caller.
pub trait Folder: Send {
    /// Starts the next group, whose counts will add up to `rows`. That may be zero.
    fn begin(&mut self, rows: u64) -> Result<()>;

    /// Adds the group's next distinct value, as a key, which occurs `count` times.
    fn push(&mut self, value: &[u8], count: u64) -> Result<()>;

    /// Bytes on the heap.
    fn size(&self) -> usize;

    /// One result for each group that was begun since the last call.
    fn finish(&mut self) -> Result<Finished>;
}
