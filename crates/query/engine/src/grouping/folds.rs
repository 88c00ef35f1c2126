use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use headwater_aggregate::{Finished, Fold, Folder};

use crate::Result;

/// One fold's results, for groups whose values are in memory.
pub(crate) enum FoldResults {
    /// A count of distinct values needs no walk.
    Counted(Vec<i64>),
    Walked(Box<dyn Folder>),
}

impl FoldResults {
    pub(crate) fn new(fold: &dyn Fold) -> Self {
        if fold.counts_distinct() { Self::Counted(Vec::new()) } else { Self::Walked(fold.folder()) }
    }

    /// Whether it may keep copies of the values that it is given.
    pub(crate) fn walks(&self) -> bool {
        matches!(self, Self::Walked(_))
    }

    /// Adds a group: its distinct values in order, each with how often it occurs.
    pub(crate) fn add<'v>(&mut self, mut values: impl ExactSizeIterator<Item = (&'v [u8], u64)> + Clone) -> Result<()> {
        match self {
            Self::Counted(counts) => counts.push(values.len() as i64),
            Self::Walked(folder) => {
                folder.begin(values.clone().fold(0, |total: u64, (_, count)| total.saturating_add(count)))?;
                values.try_for_each(|(value, count)| folder.push(value, count))?;
            }
        }
        Ok(())
    }

    /// One result for each group that was added since the last call.
    pub(crate) fn finish(&mut self) -> Result<Finished> {
        match self {
            Self::Counted(counts) => Ok(Finished::from(Arc::new(Int64Array::from(std::mem::take(counts))) as ArrayRef)),
            Self::Walked(folder) => Ok(folder.finish()?),
        }
    }
}
