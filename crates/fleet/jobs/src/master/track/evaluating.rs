//! Has a version's frames made, and made again when their panes change.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use headwater_model::Failure;

use super::{Flight, Track};
use crate::context::Context;
use crate::job::Edition;
use crate::results::Results;
use crate::{Evaluated, Evaluation, Order, Outcome, Pane, Prepared, Reach};

/// The most frames that one order makes.
const LOT: i64 = 256;
/// The least time between two rounds of revisions, so that stragglers share one.
const BETWEEN_REVISIONS: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);
/// How long a snapshot waits for news of a host that has joined, before the panes in it are given up.
const PROBATION: Duration = Duration::from_secs(5);

impl Track {
    /// The first frame that the ledger has every pane for.
    pub(in crate::master) fn first_frame(&self, edition: &Edition) -> Pane {
        let version = &edition.version;
        match version.span() {
            Some(span) if self.ledger.base > version.first_pane => version.first_frame.max(self.ledger.base + span - 1),
            Some(_) => version.first_frame,
            None => self.ledger.base,
        }
    }

    /// The end of the frames that are due, or that every host has reported for.
    fn ready(&self, edition: &Edition, cx: &Context) -> Pane {
        let given = self.due.max(self.made).max(self.cursor).max(edition.version.horizon(cx.wall));
        let reported = self.ledger.last().map_or(given, |last| last + 1);
        let ready = (given..reported).find(|&pane| !self.ledger.is_covered(pane, &self.seats));
        ready.unwrap_or(reported.max(given)).min(edition.end.unwrap_or(Pane::MAX))
    }

    /// Has the next frames made, if any are ready.
    pub(in crate::master) fn evaluate(
        &mut self,
        edition: &Edition,
        plan: &Prepared,
        results: &Results,
        cx: &mut Context,
    ) {
        if self.flight.is_some() || !cx.is_past(self.retry_at) {
            return;
        }
        let (version, first) = (&edition.version, self.first_frame(edition));
        let settled = || self.closed(edition, cx).min(self.seats.first_in_doubt(version, cx.wall));
        let snapshot_at = (self.wants_snapshot && self.candidate.is_none()).then(settled);
        self.wants_snapshot &= snapshot_at.is_none_or(|end| end > self.ledger.base);
        let snapshot_at = snapshot_at.filter(|_| self.wants_snapshot);
        // Going back waits until the newest frame is out, so that a host which catches up holds nothing up.
        if self.cursor >= self.made {
            let is_behind = snapshot_at.is_some_and(|end| end < self.cursor || self.stale.is_some_and(|at| at < end));
            if is_behind || self.stale.is_some() && cx.is_past(self.revise_at) {
                let stale = self.stale.take().filter(|_| version.span().is_some());
                (self.state, self.cursor) = (None, stale.unwrap_or(first));
            } else if self.stale.is_some() && self.ready(edition, cx) > self.cursor {
                // The master half lacks what the next frame would claim to cover.
                let stale = self.stale.filter(|_| version.span().is_some());
                (self.state, self.cursor) = (None, if stale.is_some() { self.cursor } else { first });
                self.stale = stale;
            }
        } else if self.stale.is_some() {
            self.state = None;
            if version.span().is_none() {
                (self.cursor, self.stale) = (first, None);
            }
        }
        self.cursor = self.cursor.max(first);
        if self.state.is_none() && version.span().is_some() {
            let is_better = |&pane: &Pane| results.would_take(&self.ledger.frame(pane, version, &self.seats));
            self.cursor = (self.cursor..self.made).find(is_better).unwrap_or(self.made.max(self.cursor));
        }
        let snapshot_at = snapshot_at.filter(|&end| end >= self.cursor && self.stale.is_none_or(|at| at >= end));
        let lot = if version.reach == Reach::Total { Pane::MAX } else { self.cursor + LOT };
        let end = self.ready(edition, cx).min(lot).min(snapshot_at.unwrap_or(Pane::MAX));
        if end > self.cursor || snapshot_at == Some(end) {
            self.launch(edition, plan, self.cursor..end, snapshot_at == Some(end), cx);
        }
    }

    fn launch(
        &mut self,
        edition: &Edition,
        plan: &Prepared,
        frames: Range<Pane>,
        wants_snapshot: bool,
        cx: &mut Context,
    ) {
        let version = &edition.version;
        let lead = version.span().filter(|_| self.state.is_none()).map_or(0, |span| span - 1);
        let panes = self.ledger.partials(frames.start - lead..frames.end);
        let first = match version.reach {
            Reach::Total if frames.end < self.made => frames.end,
            Reach::Total => frames.start.max(frames.end - 1),
            Reach::Panes(_) | Reach::Joined { .. } | Reach::History => frames.start,
        };
        let wanted = first.max(version.first_frame)..frames.end;
        let flight = Flight {
            ticket: 0,
            started: cx.now,
            is_revision: frames.start < self.made,
            is_total: version.reach == Reach::Total,
            end: frames.end,
            panes: panes.iter().map(|&(pane, _)| pane).collect(),
            changed: BTreeSet::new(),
            frames: wanted.map(|pane| (pane, self.ledger.frame(pane, version, &self.seats))).collect(),
        };
        let (state, snapshot) = (self.state.take(), self.ledger.snapshot());
        let shed_from = flight.frames.iter().filter(|(_, frame)| version.lookback > 0 && frame.shed.lost_rows() > 0);
        let floors = shed_from.map(|(pane, frame)| (*pane, frame.shed.floor())).collect();
        let evaluation = Box::new(Evaluation { state, snapshot, panes, frames, floors, wants_snapshot });
        self.flight = Some(Flight { ticket: cx.order(Order::Evaluate(plan.clone(), evaluation)), ..flight });
    }

    pub(in crate::master) fn awaits(&self, ticket: u64) -> bool {
        self.flight.as_ref().is_some_and(|flight| flight.ticket == ticket)
    }

    pub(in crate::master) fn evaluated(
        &mut self,
        result: Result<Outcome, Failure>,
        results: &mut Results,
        cx: &mut Context,
    ) {
        let (flight, Evaluated { state, panes, mut rows, mut tally, snapshot }) = match (self.flight.take(), result) {
            (Some(flight), Ok(Outcome::Evaluated(evaluated))) => (flight, evaluated),
            (_, failed) => {
                (self.failure, self.retry_at) = (failed.err(), cx.after(RETRY));
                return self.start_afresh();
            }
        };
        for (pane, run) in flight.panes.into_iter().zip(panes).filter(|(pane, _)| !flight.changed.contains(pane)) {
            self.ledger.compact(pane, run);
        }
        for (pane, mut frame) in flight.frames {
            frame.rows = rows.remove(&pane).filter(|_| !frame.is_blank).unwrap_or_default().into();
            frame.tally.merge(if pane + 1 == flight.end { std::mem::take(&mut tally) } else { Default::default() });
            if frame.complete {
                self.achieved.record(frame.time, cx.wall, &frame.shed);
            }
            results.offer(frame);
        }
        if let Some(snapshot) = snapshot.filter(|_| self.stale.is_none_or(|stale| stale >= flight.end)) {
            self.candidate = Some((flight.end, snapshot, cx.after(PROBATION)));
        }
        if flight.is_total {
            // A large total is worked out less often, so that most of the time is left for the rest.
            self.retry_at = cx.after(3 * cx.now.since(flight.started).min(RETRY));
        }
        if flight.is_revision {
            self.revise_at = cx.now + BETWEEN_REVISIONS.max(4 * cx.now.since(flight.started));
        }
        (self.state, self.cursor, self.made, self.failure) = (Some(state), flight.end, self.made.max(flight.end), None);
    }
}
