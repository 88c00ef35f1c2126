use std::ops::Range;
use std::sync::Arc;

use headwater_model::Reservation;

use super::leaders::Leaders;
use super::lot::Lot;
use super::sliding::{Contents, RECORDS_A_STEP, Slide};
use super::synopsis::Synopsis;
use super::timeline::Timeline;
use crate::operator::Source;
use crate::records::{Records, Runs};
use crate::train::TRAIN_ROWS;
use crate::{Branch, Grouping, Resources, Result, Score, Train};

/// A window in a hash table. A slide costs one pane in and one pane out.
pub(super) struct Incremental {
    branch: Arc<Branch>,
    grouping: Arc<Grouping>,
    entering: Records,
    /// A range behind, if there are folds.
    leaving: Option<Records>,
    lot: Lot,
    synopsis: Synopsis,
    leaders: Leaders,
    /// The groups of the current window that are still to be given, last first.
    unsent: Vec<u32>,
    memory: Reservation,
    most_bytes: usize,
    seed: u64,
}

fn score(branch: &Branch) -> Option<&Score> {
    branch.windowing.as_ref()?.leaders.as_ref()
}

fn leaving(grouping: &Grouping, timeline: &Timeline, pane: i64) -> Result<Option<Records>> {
    (!grouping.folds().is_empty()).then(|| timeline.from(pane)).transpose()
}

impl Incremental {
    pub(super) fn new(
        branch: Arc<Branch>,
        grouping: Arc<Grouping>,
        timeline: &Timeline,
        first_pane: i64,
        resources: &Resources,
    ) -> Result<Self> {
        Ok(Self {
            entering: timeline.from(first_pane)?,
            leaving: leaving(&grouping, timeline, first_pane)?,
            lot: Lot::default(),
            synopsis: Synopsis::new(grouping.clone(), resources.seed),
            leaders: Leaders::default(),
            unsent: Vec::new(),
            memory: resources.budget.empty_reservation("a sliding window"),
            most_bytes: resources.window_limit(),
            seed: resources.seed,
            branch,
            grouping,
        })
    }

    /// Reserves twice the size, because the next lot may double a vector.
    fn fits(&mut self) -> bool {
        let needed = self.size().saturating_mul(2);
        needed <= self.most_bytes && self.memory.resize(needed).is_ok()
    }

    /// Starts again from a pane. That is how the keys of groups that have left are forgotten.
    fn restart(&mut self, timeline: &Timeline, start: i64) -> Result<()> {
        self.synopsis = Synopsis::new(self.grouping.clone(), self.seed);
        self.leaders = Leaders::default();
        self.entering = timeline.from(start)?;
        self.leaving = leaving(&self.grouping, timeline, start)?;
        Ok(())
    }
}

impl Contents for Incremental {
    fn slide_to(&mut self, panes: &Range<i64>, timeline: &Timeline) -> Result<Slide> {
        if self.synopsis.is_mostly_departed() {
            self.restart(timeline, panes.start)?;
        }
        let mut moved = 0;
        while moved < RECORDS_A_STEP {
            if self.synopsis.oldest_pane().is_some_and(|pane| pane < panes.start) {
                moved += self.synopsis.leave()?;
            } else if let Some(leaving) = &mut self.leaving
                && self.lot.fill(leaving, panes.start)?
            {
                self.synopsis.leave_folded(&self.lot)?;
                moved += self.lot.keys.len();
            } else if self.lot.fill(&mut self.entering, panes.end)? {
                self.synopsis.enter(&self.lot)?;
                moved += self.lot.keys.len();
                if !self.fits() {
                    return Ok(Slide::TooLarge);
                }
            } else {
                let changed = self.synopsis.take_changed();
                self.unsent = match score(&self.branch) {
                    Some(score) => self.leaders.update(score, &self.synopsis, &changed)?,
                    None => self.synopsis.present().collect(),
                };
                self.unsent.reverse();
                return Ok(if self.fits() { Slide::Arrived } else { Slide::TooLarge });
            }
        }
        Ok(Slide::Moving)
    }

    fn extend(&mut self, runs: &Runs) -> Result<()> {
        self.entering.extend(runs.clone())?;
        self.leaving.iter_mut().try_for_each(|leaving| leaving.extend(runs.clone()))
    }

    fn size(&self) -> usize {
        self.synopsis.size().saturating_add(self.leaders.size() + self.lot.size())
    }

    fn next_pane(&self) -> Result<Option<i64>> {
        // While anything is held, the very next window may have rows: a group that a condition keeps out can return.
        self.synopsis.oldest_pane().map_or_else(|| self.entering.pane(), |pane| Ok(Some(pane)))
    }
}

impl Source for Incremental {
    fn next_train(&mut self) -> Result<Option<Train>> {
        let groups: Vec<u32> = self.unsent.drain(self.unsent.len().saturating_sub(TRAIN_ROWS)..).rev().collect();
        (!groups.is_empty()).then(|| self.synopsis.rows(&groups)).transpose()
    }
}
