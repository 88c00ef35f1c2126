//! Runs a host's own join for the panes that are about to be sealed.
//!
//! No seal holds the join's state. A host that starts again makes it anew, from the logs since the join's reach.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use headwater_cbt::Run;
use headwater_engine::Local;
use headwater_jobs::Pane;
use headwater_model::{Failure, Timestamp};

use super::reader::Reader;
use crate::jobs::JobPlan;

pub(super) struct Joining {
    pub panes: Range<Pane>,
    /// The pane whose rows are coming.
    current: Pane,
    /// Those before it, if their records have no times to be cut apart by.
    pub cut: BTreeMap<Pane, Run>,
}

impl Joining {
    pub(super) fn new(panes: Range<Pane>) -> Self {
        Self { current: panes.start, panes, cut: BTreeMap::new() }
    }

    /// Says whether there is more to do. The last pane's rows are left with the reader.
    pub(super) fn step(&mut self, plan: &JobPlan, reader: &mut Reader) -> Result<bool, Failure> {
        let until = plan.cut_before(self.current).is_none().then(|| plan.version.grid.end(self.current));
        if reader.join_before(until)? {
            return Ok(true);
        }
        if until.is_none() || self.current + 1 >= self.panes.end {
            return Ok(false);
        }
        self.cut.extend(Some((self.current, reader.take_rows()?)).filter(|(_, run)| !run.is_empty()));
        self.current += 1;
        Ok(true)
    }
}

impl JobPlan {
    pub(super) fn local(&self) -> Option<&Local> {
        self.planned.plan.local()
    }

    /// Whether rows that have been read may be read again, so that their counts must be kept to compare.
    pub(super) fn may_read_again(&self) -> bool {
        self.version.can_rebuild() || self.local().is_some()
    }

    /// Where reading must start for the rows from a time on to be whole. For a join that is a pane's start, so that
    /// the pane's rows can be counted.
    pub(super) fn reading_start(&self, first: Timestamp) -> Timestamp {
        let grid = self.version.grid;
        self.local().map_or(first, |local| grid.start(grid.pane_at(Timestamp(first.0.saturating_sub(local.reach)))))
    }

    /// The panes that the input of a pane can change.
    pub(super) fn touched_by(&self, pane: Pane) -> RangeInclusive<Pane> {
        let panes = |time: i64| time.unsigned_abs().div_ceil(self.version.grid.step().unsigned_abs()) as Pane;
        self.local().map_or(pane..=pane, |local| pane - panes(local.delay)..=pane + panes(local.reach))
    }

    /// The time before which rows are late, once the panes before this one are sealed.
    pub(super) fn late_before(&self, pane: Pane) -> Option<Timestamp> {
        match self.local() {
            Some(local) => local.plan.closed_by(local.input_heartbeat(self.version.grid.start(pane))),
            None => self.cut_before(pane),
        }
    }
}
