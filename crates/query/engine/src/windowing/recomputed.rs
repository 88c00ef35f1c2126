use std::ops::Range;
use std::sync::Arc;

use headwater_cbt::Tree;

use super::sliding::{Contents, RECORDS_A_STEP, Slide};
use super::timeline::Timeline;
use crate::grouping::Groups;
use crate::operator::Source;
use crate::records::{Records, Runs, Sorted};
use crate::resources::TreeWriter;
use crate::{Grouping, Resources, Result, Train};

/// A window too large for a hash table: each slide merges all of its panes anew, in a tree that can spill.
pub(super) struct Recomputed {
    grouping: Arc<Grouping>,
    resources: Resources,
    merging: Option<(Records, Tree, TreeWriter)>,
    groups: Option<Groups>,
    next_pane: Option<i64>,
}

impl Recomputed {
    pub(super) fn new(grouping: Arc<Grouping>, resources: &Resources) -> Self {
        Self { grouping, resources: resources.clone(), merging: None, groups: None, next_pane: None }
    }
}

impl Contents for Recomputed {
    fn slide_to(&mut self, panes: &Range<i64>, timeline: &Timeline) -> Result<Slide> {
        self.groups = None;
        let (mut records, tree, mut writer) = match self.merging.take() {
            Some(merging) => merging,
            None => {
                let tree = self.resources.tree(self.grouping.clone());
                let writer = self.resources.writer(&tree);
                (timeline.from(panes.start)?, tree, writer)
            }
        };
        for _ in 0..RECORDS_A_STEP {
            let Some((key, value)) = records.before(panes.end)? else {
                self.next_pane = records.pane()?;
                writer.flush()?;
                drop(writer);
                let merged =
                    Runs::new(vec![Sorted::Leaves(tree.drain()?)], self.grouping.clone(), &self.resources)?.from(&[])?;
                let has_groups = merged.current().is_some();
                self.groups = has_groups.then(|| Groups::new(self.grouping.clone(), merged, &self.resources.budget));
                return Ok(Slide::Arrived);
            };
            writer.insert(key, value)?;
            records.advance()?;
        }
        self.merging = Some((records, tree, writer));
        Ok(Slide::Moving)
    }

    fn next_pane(&self) -> Result<Option<i64>> {
        Ok(self.next_pane)
    }
}

impl Source for Recomputed {
    fn next_train(&mut self) -> Result<Option<Train>> {
        self.groups.as_mut().map_or(Ok(None), Groups::next_train)
    }
}
