//! Reads a job's streams until there is no more, or until some panes can be sealed.

mod bookmark;
mod joining;
mod reader;
mod rest;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use headwater_jobs::{Cutting, Marks, Origin, Outcome, Pane, Part, Reading, Sealed, stored};
use headwater_model::{Example, Failure, Problem, Tally};

use self::joining::Joining;
use self::reader::Reader;
use super::cutting::Cutter;
use super::{JobPlan, mixed_up};
use crate::Host;
use crate::work::{Next, Stage, Turn};

struct Shift {
    plan: Arc<JobPlan>,
    host: Arc<Host>,
    order: Reading,
    reader: Box<Reader>,
    joining: Option<Joining>,
    sealing: Option<Sealing>,
    has_read: bool,
}

struct Sealing {
    panes: Range<Pane>,
    marks: BTreeMap<Pane, Marks>,
    cutter: Cutter,
}

pub(super) fn begin(plan: Arc<JobPlan>, mut order: Reading, host: Arc<Host>) -> Result<Next, Failure> {
    let mut reader = match std::mem::replace(&mut order.origin, Origin::Start) {
        Origin::State(state) => state.downcast().map_err(|_| mixed_up())?,
        other => {
            order.origin = other;
            Box::new(Reader::open(plan.clone(), host.clone(), &order)?)
        }
    };
    reader.wake()?;
    Ok(Next::then(Box::new(Shift { plan, host, order, reader, joining: None, sealing: None, has_read: false })))
}

impl Shift {
    fn is_rebuilding(&self) -> bool {
        matches!(self.order.origin, Origin::Again { .. })
    }

    /// The end of the panes that can be sealed now.
    fn sealable(&mut self) -> Pane {
        let (version, panes) = (&self.plan.version, &self.order.panes);
        if self.is_rebuilding() || version.cutting == Cutting::BySlice {
            return if self.reader.is_caught_up() && !self.reader.awaits_gap() { panes.end } else { panes.start };
        }
        let passed = self.reader.heartbeat().map_or(panes.start, |heartbeat| version.grid.pane_at(heartbeat));
        passed.clamp(panes.start, panes.end)
    }

    /// Whether it has read past a pane that had not ended when it was given its order. A reader that never catches up
    /// must ask for a new one, or it would never seal.
    fn has_outrun_its_order(&self) -> bool {
        let version = &self.plan.version;
        let has_passed = |heartbeat| version.grid.pane_at(heartbeat) > self.order.panes.end;
        let seals_by_time = !self.is_rebuilding() && version.cutting != Cutting::BySlice;
        self.has_read && seals_by_time && self.reader.heartbeat().is_some_and(has_passed)
    }

    fn seal(&mut self, panes: Range<Pane>, turn: &mut Turn) -> Result<Sealing, Failure> {
        let (run, mut tally) = self.reader.gather()?;
        turn.delivered(&run);
        self.reader.close_before(panes.end);
        self.note_losses(&panes, &mut tally);
        let (version, bookmark) = (&self.plan.version, &mut self.reader.bookmark);
        let marks = bookmark.marks(panes.clone(), tally);
        let oldest = self.plan.reading_start(version.grid.start(version.oldest_needed(self.order.wall)));
        bookmark.rows = bookmark.rows.split_off(&version.grid.pane_at(oldest));
        let cutter = Cutter::new(&panes, vec![std::mem::take(&mut self.reader.open), run]);
        Ok(Sealing { panes, marks, cutter })
    }

    /// Has the bookmark mark every pane, of these or later ones, that may lack input.
    fn note_losses(&mut self, panes: &Range<Pane>, tally: &mut Tally) {
        let Reader { bookmark, rows_before, .. } = &mut *self.reader;
        let shrunk = bookmark.shrunk_since(std::mem::take(rows_before));
        // Under a long join, neighbours touch nearly the same many panes.
        let mut unmarked = panes.start;
        for touched in shrunk.iter().map(|&pane| self.plan.touched_by(pane)) {
            bookmark.flawed.extend(unmarked.max(*touched.start())..=*touched.end());
            unmarked = unmarked.max(touched.end() + 1);
        }
        let latest = self.plan.version.grid.pane_at(self.order.wall).max(panes.end - 1);
        if tally.count(&Problem::Gap) > 0 || tally.count(&Problem::Unreadable) > 0 {
            bookmark.whole_from = Some(self.plan.touched_by(latest).end() + 1);
            if self.plan.may_read_again() {
                bookmark.count_lost(panes.start..=latest);
            }
        }
        if !shrunk.is_empty() {
            let (host, detail) = (self.host.name.clone(), "its logs were gone when they were read again".into());
            tally.note(Problem::Gap, shrunk.len() as u64, Example { host, detail, ..Example::default() });
        }
    }

    fn sealed(mut self, Sealing { panes, mut marks, cutter: Cutter { mut cut, .. } }: Sealing) -> Next {
        self.reader.open = cut.remove(&panes.end).unwrap_or_default();
        // A file that cannot be read is reported once, so only opening it again tells whether it is still so.
        let is_impaired = marks.values().any(|marks| marks.tally.count(&Problem::Unreadable) > 0);
        cut.keys().for_each(|&pane| _ = marks.entry(pane).or_default());
        let part = |(pane, marks)| (pane, marks, Part::from(cut.remove(&pane).unwrap_or_default()));
        let (filled, open) = (marks.into_iter().map(part).collect(), self.reader.open.clone().into());
        let sealed = Sealed { filled, bookmark: stored(&self.reader.bookmark), open, panes };
        self.reader.bookmark.waiting.clear();
        let pause = self.pause(sealed.panes.end);
        Outcome::Read { state: (!is_impaired).then_some(self.reader), sealed: Some(Box::new(sealed)), pause }.into()
    }

    /// How long it can be left alone, when this pane is the next to be sealed.
    fn pause(&mut self, pane: Pane) -> Duration {
        let version = &self.plan.version;
        let clock = if version.cutting == Cutting::BySlice { Some(self.order.wall) } else { self.reader.heartbeat() };
        match self.reader.is_caught_up() || self.reader.is_blocked() {
            true => self.reader.rest.pause(clock, version.grid.end(pane)),
            false => Duration::ZERO,
        }
    }
}

impl Stage for Shift {
    fn step(mut self: Box<Self>, turn: &mut Turn) -> Result<Next, Failure> {
        if let Some(mut sealing) = self.sealing.take() {
            if !sealing.cutter.step(&self.plan, &self.host.resources)? {
                return Ok(self.sealed(sealing));
            }
            self.sealing = Some(sealing);
        } else if let Some(mut joining) = self.joining.take() {
            if joining.step(&self.plan, &mut self.reader)? {
                self.joining = Some(joining);
            } else {
                let mut sealing = self.seal(joining.panes, turn)?;
                sealing.cutter.cut = joining.cut;
                self.sealing = Some(sealing);
            }
        } else if !self.reader.run(&self.order, turn)? {
            let panes = self.order.panes.start..self.sealable();
            if !panes.is_empty() && self.reader.start_joining(panes.end)? {
                self.joining = Some(Joining::new(panes));
            } else if !panes.is_empty() {
                self.sealing = Some(self.seal(panes, turn)?);
            } else if self.reader.is_caught_up() || self.reader.is_blocked() || self.has_outrun_its_order() {
                let pause = self.pause(panes.start);
                return Ok(Outcome::Read { state: Some(self.reader), sealed: None, pause }.into());
            } else {
                self.reader.read(&self.order, turn)?;
                self.has_read = true;
            }
        }
        Ok(Next::then(self))
    }
}
