//! The values that a sliding window's folds hold: those of distinct counts and exact percentiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_aggregate::{Finished, KeyTable};

use super::lot::Lot;
use crate::grouping::{FOLD_COPIES, FoldResults, Record};
use crate::{Error, Grouping, Result};

/// How often each distinct value of a fold is in the window, for one group.
type Values = BTreeMap<Box<[u8]>, u64>;

#[derive(Clone, Copy)]
pub(super) enum Way {
    In = 0,
    Out = 1,
}

pub(super) struct Folded {
    grouping: Arc<Grouping>,
    /// By fold, then by group.
    values: Vec<Vec<Values>>,
    bytes: usize,
    /// For each way, the group whose values are passing. They follow its own record, perhaps in a later lot.
    passing: [Option<u32>; 2],
}

impl Folded {
    /// What a value costs in a B-tree beyond its bytes, and what an all but empty tree does.
    const VALUE_OVERHEAD: usize = 64;
    const TREE_OVERHEAD: usize = 288;

    pub(super) fn new(grouping: Arc<Grouping>) -> Self {
        Self { values: vec![Vec::new(); grouping.folds().len()], grouping, bytes: 0, passing: [None; 2] }
    }

    pub(super) fn size(&self) -> usize {
        self.bytes + self.values.iter().map(Vec::len).sum::<usize>() * Self::TREE_OVERHEAD
    }

    pub(super) fn grow(&mut self, groups: usize) {
        self.values.iter_mut().for_each(|values| values.resize_with(groups, Values::new));
    }

    /// Adds or removes the values among some records, whose groups are all in `groups`.
    pub(super) fn pass(&mut self, way: Way, lot: &Lot, groups: &KeyTable) -> Result<()> {
        for (key, value) in lot.keys.iter().zip(lot.values.iter()) {
            let passing = &mut self.passing[way as usize];
            let Record::FoldedValue { count } = self.grouping.record(value)? else {
                *passing = groups.find(key);
                continue;
            };
            let group = passing.ok_or(Error::ForeignPartial)?;
            let (fold, value) = self.grouping.folded_value(key, groups.key(group).len())?;
            let to_finish = self.grouping.folds()[fold].bytes_to_keep(value, count).saturating_mul(FOLD_COPIES);
            let (values, to_hold) = (&mut self.values[fold][group as usize], value.len() + Self::VALUE_OVERHEAD);
            self.bytes = match (way, values.get_mut(value)) {
                (Way::In, Some(held)) => {
                    *held = held.saturating_add(count);
                    self.bytes.saturating_add(to_finish)
                }
                (Way::In, None) => {
                    values.insert(value.into(), count);
                    self.bytes.saturating_add(to_finish).saturating_add(to_hold)
                }
                (Way::Out, Some(held)) if *held > count => {
                    *held -= count;
                    self.bytes.saturating_sub(to_finish)
                }
                (Way::Out, _) => {
                    values.remove(value).ok_or(Error::ForeignPartial)?;
                    self.bytes.saturating_sub(to_finish).saturating_sub(to_hold)
                }
            };
        }
        Ok(())
    }

    /// One fold's results for some groups.
    pub(super) fn finish(&self, fold: usize, groups: &[u32]) -> Result<Finished> {
        let mut results = FoldResults::new(&*self.grouping.folds()[fold]);
        for &group in groups {
            results.add(self.values[fold][group as usize].iter().map(|(value, &count)| (&**value, count)))?;
        }
        results.finish()
    }
}
