use std::collections::VecDeque;

use super::panes::pane_key;
use crate::Result;
use crate::records::{Records, Runs};

/// The panes that a sliding window may still need: consecutive stretches of records, each with the pane after it.
///
/// Finished input is one stretch. Followed input adds one whenever windows close.
#[derive(Clone)]
pub(super) struct Timeline(VecDeque<(Runs, i64)>);

impl Timeline {
    pub(super) fn new(runs: Runs, end: i64) -> Self {
        Self([(runs, end)].into())
    }

    pub(super) fn extend(&mut self, runs: Runs, end: i64) {
        self.0.push_back((runs, end));
    }

    /// Lets go of the stretches that end before a pane, but for the last.
    pub(super) fn forget_before(&mut self, pane: i64) {
        let passed = self.0.partition_point(|&(_, end)| end <= pane);
        self.0.drain(..passed.min(self.0.len() - 1));
    }

    /// The records from a pane on.
    pub(super) fn from(&self, pane: i64) -> Result<Records> {
        let first = self.0.partition_point(|&(_, end)| end <= pane).min(self.0.len() - 1);
        let mut records = self.0[first].0.from(&pane_key(pane))?;
        self.0.range(first + 1..).try_for_each(|(runs, _)| records.extend(runs.clone()))?;
        Ok(records)
    }
}
