use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_aggregate::{Keys, States};

use super::Aggregation;
use super::group::Group;
use crate::circuit::{Bytes, Change, Keyed, Mark, Output};
use crate::grouping::FoldResults;
use crate::train::{TRAIN_BYTES, TRAIN_ROWS};
use crate::{Result, Train};

/// Groups as they stood at certain instants, whose results are then computed together.
pub(super) struct Results {
    plan: Arc<Aggregation>,
    aggregates: Vec<Box<dyn States>>,
    folds: Vec<FoldResults>,
    /// Each group's number and instant, and whether it has a row then.
    queued: Vec<(u32, i64, bool)>,
    rows: usize,
    bytes: usize,
    /// The groups that are gone, by number and by how many had been queued then, with their keys and their last rows.
    retired: BTreeMap<(u32, usize), (Bytes, Option<Bytes>)>,
    pub(super) marks: Vec<Mark>,
}

impl Results {
    pub(super) fn new(plan: &Arc<Aggregation>) -> Self {
        Self {
            plan: plan.clone(),
            aggregates: plan.grouping.aggregates().iter().map(|aggregate| aggregate.states()).collect(),
            folds: plan.grouping.folds().iter().map(|fold| FoldResults::new(&**fold)).collect(),
            queued: Vec::new(),
            rows: 0,
            bytes: 0,
            retired: BTreeMap::new(),
            marks: Vec::new(),
        }
    }

    /// Without a group, its row is only deleted.
    pub(super) fn add(&mut self, id: u32, group: Option<&mut Group>, time: i64) -> Result<()> {
        self.queued.push((id, time, group.is_some()));
        let Some(group) = group else { return Ok(()) };
        self.rows += 1;
        match group.merged(&self.plan.grouping)? {
            Some(mut states) => {
                self.bytes += states.len();
                self.aggregates.iter_mut().try_for_each(|aggregate| aggregate.push_encoded(&mut states))?;
            }
            None => self.aggregates.iter_mut().for_each(|aggregate| aggregate.resize(self.rows)),
        }
        for (fold, values) in self.folds.iter_mut().zip(&group.folded) {
            fold.add(values.copies())?;
            self.bytes += if fold.walks() { values.size() } else { 0 };
        }
        Ok(())
    }

    pub(super) fn retire(&mut self, id: u32, key: Bytes, group: Group) {
        self.retired.entry((id, self.queued.len())).or_insert((key, group.shown));
    }

    pub(super) fn is_full(&self) -> bool {
        self.queued.len().max(self.marks.len()) >= TRAIN_ROWS || self.bytes >= TRAIN_BYTES
    }

    fn finish(&mut self) -> Result<Train> {
        let aggregates = self.aggregates.iter_mut().map(|states| states.finish()).collect::<Result<_, _>>()?;
        let folds = self.folds.iter_mut().map(FoldResults::finish).collect::<Result<_>>()?;
        let columns = self.plan.grouping.results(aggregates, folds);
        self.bytes = 0;
        Ok(Train::new(columns, std::mem::take(&mut self.rows)))
    }

    /// Gives each queued group's change, and forgets those that have no rows. `bytes` is what the groups point to.
    pub(super) fn write(&mut self, groups: &mut Keyed<Group>, bytes: &mut usize, output: &mut Output) -> Result<()> {
        let mut encoded = Keys::default();
        if self.rows > 0 {
            let results = self.finish()?;
            self.plan.results.encode(&results.columns, results.len, &mut encoded)?;
        }
        let mut results = encoded.iter();
        for (place, &(id, time, has_row)) in self.queued.iter().enumerate() {
            let new = has_row.then(|| results.next()).flatten();
            let (key, old) = match self.retired.range_mut((id, place + 1)..=(id, usize::MAX)).next() {
                Some((_, (key, shown))) => (&**key, std::mem::replace(shown, new.map(Bytes::from))),
                None => {
                    *bytes -= groups[id].size();
                    let old = std::mem::replace(&mut groups[id].shown, new.map(Bytes::from));
                    *bytes += groups[id].size();
                    (groups.key(id), old)
                }
            };
            for (results, weight) in [(old.as_deref(), -1), (new, 1)].into_iter().filter(|_| old.as_deref() != new) {
                results.map(|results| output.row_of([key, results], Change { time, weight })).transpose()?;
            }
        }
        for (id, ..) in self.queued.drain(..) {
            if groups.get(id).is_some_and(|group| !group.has_rows() && !group.is_stale && group.shown.is_none()) {
                *bytes -= groups.remove(id).map_or(0, |(_, group)| group.size());
            }
        }
        self.retired.clear();
        self.marks.drain(..).for_each(|mark| output.mark(mark));
        Ok(())
    }
}
