use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use headwater_aggregate::{KeyTable, Keys, SlidingStates};

use super::folded::{Folded, Way};
use super::lot::Lot;
use crate::grouping::Record;
use crate::{Grouping, Method, Result, Train};

/// The groups of a sliding window. Records leave in the order in which they entered.
pub(super) struct Synopsis {
    grouping: Arc<Grouping>,
    keys: KeyTable,
    /// For each group, how many panes of the window have it.
    panes: Vec<u32>,
    aggregates: Vec<Box<dyn SlidingStates>>,
    folded: Folded,
    /// The pane and the groups of each lot in the window, oldest first, so that leaving needs no look-up.
    lots: VecDeque<(i64, Vec<u32>)>,
    /// How many groups those name in all.
    held: usize,
    /// A bit for each group.
    changed: Vec<u64>,
}

impl Synopsis {
    /// With what its allocation wastes.
    const LOT_OVERHEAD: usize = 64;

    pub(super) fn new(grouping: Arc<Grouping>, seed: u64) -> Self {
        Self {
            keys: KeyTable::with_seed(seed),
            panes: Vec::new(),
            aggregates: grouping.aggregates().iter().map(|aggregate| aggregate.sliding()).collect(),
            folded: Folded::new(grouping.clone()),
            lots: VecDeque::new(),
            held: 0,
            changed: Vec::new(),
            grouping,
        }
    }

    pub(super) fn size(&self) -> usize {
        let lists = size_of::<u32>() * (self.panes.capacity() + self.held) + size_of::<u64>() * self.changed.capacity();
        let aggregates: usize = self.aggregates.iter().map(|states| states.size()).sum();
        (self.keys.size() + lists + self.lots.len() * Self::LOT_OVERHEAD + aggregates)
            .saturating_add(self.folded.size())
    }

    pub(super) fn oldest_pane(&self) -> Option<i64> {
        self.lots.front().map(|&(pane, _)| pane)
    }

    /// Whether so many groups have left that building the window anew costs less than they did.
    pub(super) fn is_mostly_departed(&self) -> bool {
        self.keys.len() > 2 * self.held + 4096
    }

    fn is_present(&self, group: u32) -> bool {
        self.panes[group as usize] > 0
    }

    pub(super) fn present(&self) -> impl Iterator<Item = u32> {
        (0..self.panes.len() as u32).filter(|&group| self.is_present(group))
    }

    /// It takes no branch, since rare groups come and go at random.
    pub(super) fn present_among(&self, groups: &[u32]) -> Vec<u32> {
        let (mut present, mut len) = (vec![0; groups.len()], 0);
        for &group in groups {
            present[len] = group;
            len += usize::from(self.is_present(group));
        }
        present.truncate(len);
        present
    }

    pub(super) fn groups(&self) -> usize {
        self.panes.len()
    }

    pub(super) fn enter(&mut self, lot: &Lot) -> Result<()> {
        if self.grouping.folds().is_empty() {
            return self.enter_groups(lot.pane, &lot.keys, lot.values.iter().collect());
        }
        let (mut keys, mut states) = (Keys::new(), Vec::new());
        for (key, value) in lot.keys.iter().zip(lot.values.iter()) {
            if let Record::Group(own) = self.grouping.record(value)? {
                keys.push(key);
                states.push(own);
            }
        }
        self.enter_groups(lot.pane, &keys, states)?;
        self.folded.pass(Way::In, lot, &self.keys)
    }

    fn enter_groups(&mut self, pane: i64, keys: &Keys, mut states: Vec<&[u8]>) -> Result<()> {
        let mut groups = Vec::with_capacity(keys.len());
        self.keys.intern_all(keys, &mut groups);
        self.panes.resize(self.keys.len(), 0);
        self.changed.resize(self.keys.len().div_ceil(64), 0);
        self.folded.grow(self.keys.len());
        for aggregate in &mut self.aggregates {
            aggregate.grow(self.keys.len());
            aggregate.enter(&groups, &mut states)?;
        }
        self.count(&groups, 1);
        self.held += groups.len();
        self.lots.push_back((pane, groups));
        Ok(())
    }

    /// Removes the oldest lot but for its folded values, and says how many groups it had.
    pub(super) fn leave(&mut self) -> Result<usize> {
        let (_, groups) = self.lots.pop_front().unwrap_or_default();
        self.aggregates.iter_mut().try_for_each(|aggregate| aggregate.leave(&groups))?;
        self.count(&groups, -1);
        self.held -= groups.len();
        Ok(groups.len())
    }

    /// Folded values can be many and long, so they are not kept for leaving: their records are read again.
    pub(super) fn leave_folded(&mut self, lot: &Lot) -> Result<()> {
        self.folded.pass(Way::Out, lot, &self.keys)
    }

    fn count(&mut self, groups: &[u32], panes: i32) {
        for group in groups.iter().map(|&group| group as usize) {
            self.panes[group] = self.panes[group].wrapping_add_signed(panes);
            self.changed[group / 64] |= 1 << (group % 64);
        }
    }

    /// The groups that a record has entered or left since the last call. They ascend, which suits the cache.
    pub(super) fn take_changed(&mut self) -> Vec<u32> {
        let mut groups = Vec::with_capacity(self.changed.iter().map(|bits| bits.count_ones() as usize).sum());
        for (first, bits) in (0..).step_by(64).zip(&mut self.changed) {
            while *bits != 0 {
                groups.push(first + bits.trailing_zeros());
                *bits &= *bits - 1;
            }
        }
        groups
    }

    /// The groups' keys and aggregates, as they go to the output.
    pub(super) fn rows(&self, groups: &[u32]) -> Result<Train> {
        let mut columns = self.key_columns(groups)?;
        let aggregates = self.aggregates.iter().map(|states| states.finish(groups)).collect::<Result<_, _>>()?;
        let folds = (0..self.grouping.folds().len()).map(|fold| self.folded.finish(fold, groups));
        columns.extend(self.grouping.results(aggregates, folds.collect::<Result<_>>()?));
        Ok(Train::new(columns, groups.len()))
    }

    /// Like [`Synopsis::rows`], with only the columns that are `wanted` filled in.
    pub(super) fn some_columns(&self, groups: &[u32], wanted: impl Fn(usize) -> bool) -> Result<Train> {
        let unwanted = || Arc::new(NullArray::new(groups.len())) as ArrayRef;
        let keys = self.grouping.keys.len();
        let mut columns = if (0..keys).any(&wanted) { self.key_columns(groups)? } else { vec![unwanted(); keys] };
        let (mut aggregates, mut folds) = (self.aggregates.iter(), 0..);
        for call in &self.grouping.calls {
            let is_wanted = wanted(columns.len());
            let finished = match &call.method {
                Method::State(_) => aggregates.next().filter(|_| is_wanted).map(|states| Ok(states.finish(groups)?)),
                Method::Fold { .. } => folds.next().filter(|_| is_wanted).map(|fold| self.folded.finish(fold, groups)),
            };
            columns.push(finished.transpose()?.map_or_else(unwanted, |finished| finished.values));
        }
        Ok(Train::new(columns, groups.len()))
    }

    fn key_columns(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        let mut decoder = self.grouping.key_codec.decoder();
        for &group in groups {
            decoder.push(self.keys.key(group))?;
        }
        Ok(decoder.finish()?)
    }
}
