use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use headwater_jobs::{Grid, Marks, Pane};
use headwater_model::{Tally, Timestamp};
use headwater_schedule::Shed;
use serde::{Deserialize, Serialize};

use crate::jobs::gate::{Lot, SavedLot};
use crate::jobs::shedding::Dropper;

/// All that a seal must hold, beside its partials, for reading to go on from there.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Bookmark {
    /// Rows before this time are not the job's.
    pub since: Option<Timestamp>,
    /// For each of the worker half's scans.
    pub positions: Vec<Option<Vec<u8>>>,
    /// The rows that wait for another job's result.
    pub waiting: Vec<SavedLot>,
    /// Counts chunks, so that rows keep their order across a restart.
    pub sequence: u64,
    /// How many rows each recent pane had. One that is rebuilt with fewer has lost some of its logs.
    pub rows: BTreeMap<Pane, u64>,
    /// The panes before this one may lack input that was lost.
    pub whole_from: Option<Pane>,
    /// The open panes that rest on an incomplete result of another job: one that may be revised, and one that will not.
    pub provisional: BTreeSet<Pane>,
    pub flawed: BTreeSet<Pane>,
    /// What a job that may shed has kept and lost of the open panes.
    pub shed: BTreeMap<Pane, Shed>,
}

impl Bookmark {
    pub(super) fn count(&mut self, lot: &Lot, grid: Grid) {
        let mut times = lot.times().iter().flatten().peekable();
        while let Some(time) = times.next() {
            let pane = grid.pane_at(Timestamp(time));
            let within = grid.start(pane).0..grid.end(pane).0;
            let more = std::iter::from_fn(|| times.next_if(|time| within.contains(time))).count();
            let rows = self.rows.entry(pane).or_default();
            *rows = rows.saturating_add(1 + more as u64);
        }
    }

    /// Gives each of these more rows than any logs have, so that it is never rebuilt as whole.
    pub(super) fn count_lost(&mut self, panes: RangeInclusive<Pane>) {
        self.rows.extend(panes.map(|pane| (pane, u64::MAX)));
    }

    /// The panes that have been read again with fewer rows. They keep their earlier counts, for the next time.
    pub(super) fn shrunk_since(&mut self, mut earlier: BTreeMap<Pane, u64>) -> Vec<Pane> {
        earlier.retain(|pane, rows| self.rows.get(pane).is_none_or(|again| *again < *rows));
        self.rows.extend(&earlier);
        earlier.into_keys().collect()
    }

    /// The marks of some panes that are being sealed. What was met in reading them goes with the last.
    pub(super) fn marks(&mut self, panes: Range<Pane>, mut tally: Tally) -> BTreeMap<Pane, Marks> {
        let mut marks = BTreeMap::<Pane, Marks>::new();
        let lacking = panes.start..self.whole_from.unwrap_or(panes.start).min(panes.end);
        for pane in lacking.chain(self.flawed.extract_if(..panes.end, |_| true)) {
            marks.entry(pane.max(panes.start)).or_default().lacks_input = true;
        }
        for pane in self.provisional.extract_if(..panes.end, |_| true) {
            marks.entry(pane.max(panes.start)).or_default().is_provisional = true;
        }
        for (pane, shed) in self.shed.extract_if(..panes.end, |_, _| true) {
            let pane = if pane == Dropper::UNTIMED { panes.end - 1 } else { pane.max(panes.start) };
            marks.entry(pane).or_default().shed.merge(shed);
        }
        (tally.wider, tally.valued) = Default::default();
        if tally != Tally::default() {
            marks.entry(panes.end - 1).or_default().tally = tally;
        }
        marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_rows(rows: &[(Pane, u64)]) -> Bookmark {
        Bookmark { rows: rows.iter().copied().collect(), ..Bookmark::default() }
    }

    #[test]
    fn a_pane_that_has_lost_rows_is_found_each_time_that_it_is_read_again() {
        let (mut first, left) = (with_rows(&[(1, 2), (2, 5), (3, 4), (5, 1)]), [(2, 3), (3, 4), (4, 9), (5, 2)]);
        first.count_lost(4..=4);
        let mut second = with_rows(&left);
        assert_eq!(second.shrunk_since(first.rows), [1, 2, 4]);
        assert_eq!(with_rows(&left).shrunk_since(second.rows), [1, 2, 4]);
    }
}
