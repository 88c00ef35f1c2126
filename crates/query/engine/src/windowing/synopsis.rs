use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, NullArray};
use headwater_aggregate::{Finished, Fold, KeyTable, SlidingStates};

use crate::grouping::{FOLD_COPIES, Record};
use crate::{Error, Grouping, Method, Result, Train};

/// How often each distinct value of a fold is in the window, for one group.
type Values = BTreeMap<Box<[u8]>, u64>;

/// The groups of a sliding window. Records leave in the order in which they entered.
pub(super) struct Synopsis {
    grouping: Arc<Grouping>,
    keys: KeyTable,
    /// For each group, how many panes of the window have it.
    panes: Vec<u32>,
    aggregates: Vec<Box<dyn SlidingStates>>,
    /// By fold, then by group.
    values: Vec<Vec<Values>>,
    value_bytes: usize,
    /// The group of each record in the window, oldest first, so that leaving needs no look-up.
    held: VecDeque<u32>,
    /// The groups that folded values are entering and leaving.
    last_entered: Option<u32>,
    last_left: Option<u32>,
    changed: Vec<u32>,
    is_changed: Vec<bool>,
}

impl Synopsis {
    /// What a value costs in a B-tree beyond its bytes, and what an all but empty tree does.
    const VALUE_OVERHEAD: usize = 64;
    const TREE_OVERHEAD: usize = 288;

    pub(super) fn new(grouping: Arc<Grouping>, seed: u64) -> Self {
        Self {
            keys: KeyTable::with_seed(seed),
            panes: Vec::new(),
            aggregates: grouping.aggregates().iter().map(|aggregate| aggregate.sliding()).collect(),
            values: vec![Vec::new(); grouping.folds().len()],
            value_bytes: 0,
            held: VecDeque::new(),
            last_entered: None,
            last_left: None,
            changed: Vec::new(),
            is_changed: Vec::new(),
            grouping,
        }
    }

    pub(super) fn size(&self) -> usize {
        let lists = size_of::<u32>() * (self.panes.capacity() + self.held.capacity() + self.changed.capacity());
        let trees = self.values.len() * self.panes.len() * Self::TREE_OVERHEAD;
        let aggregates: usize = self.aggregates.iter().map(|states| states.size()).sum();
        self.keys.size() + self.is_changed.capacity() + lists + trees + aggregates + self.value_bytes
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Whether so many groups have left that building the window anew costs less than they did.
    pub(super) fn is_mostly_departed(&self) -> bool {
        self.keys.len() > 2 * self.held.len() + 4096
    }

    pub(super) fn is_present(&self, group: u32) -> bool {
        self.panes[group as usize] > 0
    }

    pub(super) fn present(&self) -> impl Iterator<Item = u32> {
        (0..self.panes.len() as u32).filter(|&group| self.is_present(group))
    }

    pub(super) fn groups(&self) -> usize {
        self.panes.len()
    }

    pub(super) fn enter(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self.grouping.record(value)? {
            Record::Group(mut states) => {
                let group = self.keys.intern(key);
                if group as usize == self.panes.len() {
                    self.add_group();
                }
                for aggregate in &mut self.aggregates {
                    aggregate.enter(group, &mut states)?;
                }
                self.panes[group as usize] += 1;
                self.held.push_back(group);
                self.last_entered = Some(group);
                self.mark(group);
            }
            Record::FoldedValue { count } => {
                let group = self.last_entered.ok_or(Error::ForeignPartial)?;
                let (fold, value) = self.grouping.folded_value(key, self.keys.key(group).len())?;
                self.value_bytes = self.value_bytes.saturating_add(self.room_to_finish(fold, value, count));
                let values = &mut self.values[fold][group as usize];
                match values.get_mut(value) {
                    Some(held) => *held = held.saturating_add(count),
                    None => {
                        self.value_bytes += value.len() + Self::VALUE_OVERHEAD;
                        values.insert(value.into(), count);
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn leave(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self.grouping.record(value)? {
            Record::Group(mut states) => {
                let group = self.held.pop_front().ok_or(Error::ForeignPartial)?;
                for aggregate in &mut self.aggregates {
                    aggregate.leave(group, &mut states)?;
                }
                self.panes[group as usize] -= 1;
                self.last_left = Some(group);
                self.mark(group);
            }
            Record::FoldedValue { count } => {
                let group = self.last_left.ok_or(Error::ForeignPartial)?;
                let (fold, value) = self.grouping.folded_value(key, self.keys.key(group).len())?;
                self.value_bytes = self.value_bytes.saturating_sub(self.room_to_finish(fold, value, count));
                let values = &mut self.values[fold][group as usize];
                let held = values.get_mut(value).ok_or(Error::ForeignPartial)?;
                *held = held.saturating_sub(count);
                if *held == 0 {
                    self.value_bytes -= value.len() + Self::VALUE_OVERHEAD;
                    values.remove(value);
                }
            }
        }
        Ok(())
    }

    fn room_to_finish(&self, fold: usize, value: &[u8], count: u64) -> usize {
        self.grouping.folds()[fold].bytes_to_keep(value, count).saturating_mul(FOLD_COPIES)
    }

    fn add_group(&mut self) {
        self.panes.push(0);
        self.is_changed.push(false);
        self.values.iter_mut().for_each(|values| values.push(Values::new()));
        self.aggregates.iter_mut().for_each(|states| states.resize(self.panes.len()));
    }

    fn mark(&mut self, group: u32) {
        if !std::mem::replace(&mut self.is_changed[group as usize], true) {
            self.changed.push(group);
        }
    }

    /// The groups that a record has entered or left since the last call.
    pub(super) fn take_changed(&mut self) -> Vec<u32> {
        self.changed.iter().for_each(|&group| self.is_changed[group as usize] = false);
        std::mem::take(&mut self.changed)
    }

    /// The groups' keys and aggregates, as they go to the output.
    pub(super) fn rows(&self, groups: &[u32]) -> Result<Train> {
        let mut columns = self.key_columns(groups)?;
        let aggregates = self.aggregates.iter().map(|states| states.finish(groups)).collect::<Result<_, _>>()?;
        let folds =
            self.grouping.folds().iter().zip(&self.values).map(|(fold, values)| finish_fold(&**fold, values, groups));
        columns.extend(self.grouping.results(aggregates, folds.collect::<Result<_>>()?));
        Ok(Train::new(columns, groups.len()))
    }

    /// Like [`Synopsis::rows`], with only the columns that are `wanted` filled in.
    pub(super) fn some_columns(&self, groups: &[u32], wanted: impl Fn(usize) -> bool) -> Result<Train> {
        let unwanted = || Arc::new(NullArray::new(groups.len())) as ArrayRef;
        let keys = self.grouping.keys.len();
        let mut columns = if (0..keys).any(&wanted) { self.key_columns(groups)? } else { vec![unwanted(); keys] };
        let (mut aggregates, mut values) = (self.aggregates.iter(), self.values.iter());
        for call in &self.grouping.calls {
            let is_wanted = wanted(columns.len());
            let finished = match &call.method {
                Method::State(_) => aggregates.next().filter(|_| is_wanted).map(|states| Ok(states.finish(groups)?)),
                Method::Fold { fold, .. } => {
                    values.next().filter(|_| is_wanted).map(|values| finish_fold(&**fold, values, groups))
                }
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

fn finish_fold(fold: &dyn Fold, values: &[Values], groups: &[u32]) -> Result<Finished> {
    let values = groups.iter().map(|&group| &values[group as usize]);
    if fold.counts_distinct() {
        let counts = Int64Array::from_iter_values(values.map(|values| values.len() as i64));
        return Ok(Finished { values: Arc::new(counts), overflows: 0 });
    }
    let mut folder = fold.folder();
    for values in values {
        folder.begin(values.values().fold(0, |total: u64, &count| total.saturating_add(count)))?;
        values.iter().try_for_each(|(value, &count)| folder.push(value, count))?;
    }
    Ok(folder.finish()?)
}
