//! Has a host's logs read, and its seals written.

use std::time::Duration;

use headwater_model::{Failure, Timestamp};
use headwater_overlay::Instant;

use super::{Phase, Results, Worker};
use crate::context::{Context, earlier};
use crate::job::Edition;
use crate::{Chore, Cutting, Order, Origin, Outcome, Pane, Prepared, Reading, Sealed};

const RETRY: Duration = Duration::from_secs(2);
/// How long the last slice of a replaced version waits for rows from before the edge.
const LAST_SLICE: Duration = Duration::from_secs(2);

impl Worker {
    /// Goes back to the last seal.
    pub(crate) fn restart(&mut self) {
        self.state = None;
        if let Phase::Reading(..) = self.phase {
            self.phase = Phase::Resting(Instant::ZERO);
        }
    }

    pub(super) fn read(&mut self, edition: &Edition, plan: &Prepared, results: Results, cx: &mut Context) {
        let (grid, next) = (edition.version.grid, self.kept.end);
        let mut inputs = results(grid.start(next).min(self.read_from(edition)), Timestamp(i64::MAX));
        if !edition.version.can_rebuild() {
            inputs.iter_mut().for_each(|inputs| inputs.known_before = inputs.final_before());
        }
        let known = inputs.iter().map(|inputs| grid.pane_at(inputs.known_before));
        // A heartbeat that runs ahead of the fleet's time would make the rows of a corrected clock late.
        let mut end = known.fold(self.end(edition).min(grid.pane_at(cx.wall)), Pane::min);
        if edition.version.cutting == Cutting::BySlice {
            let is_last = edition.end.is_some_and(|last| grid.pane_at(cx.wall) >= last);
            end = end.min(grid.pane_at(if is_last { earlier(cx.wall, LAST_SLICE) } else { cx.wall }));
            // All of a slice's rows go into its last pane, for which the master must wait.
            end = if self.seat.owes(end - 1) { end } else { next };
        }
        let origin = match (self.state.take(), &self.last) {
            (Some(state), _) => Origin::State(state),
            (None, Some(last)) => Origin::Seal { bookmark: last.bookmark.clone(), open: last.open.run().clone() },
            (None, None) if self.is_lost => Origin::Lost,
            (None, None) => Origin::Start,
        };
        let reading = Reading { origin, panes: next..end.max(next), end: edition.end, inputs, wall: cx.wall };
        self.phase = Phase::Reading(cx.order(Order::Read(plan.clone(), Box::new(reading))), cx.now);
    }

    /// A slice may hold rows from well before its pane.
    fn read_from(&self, edition: &Edition) -> Timestamp {
        match edition.version.cutting {
            Cutting::BySlice => edition.version.start,
            Cutting::ByTime | Cutting::ByTimeOnce => Timestamp(i64::MAX),
        }
    }

    pub(super) fn save(&mut self, edition: &Edition, sealed: Box<Sealed>, read_at: Instant, cx: &mut Context) {
        let seal = Chore::seal(edition.key, self.next_serial(), sealed.clone(), !edition.version.can_rebuild());
        self.phase = Phase::Saving(cx.order(Order::Chore(seal)), sealed, read_at);
    }

    fn next_serial(&self) -> u64 {
        self.files.back().map_or(1, |&(serial, _)| serial + 1)
    }

    pub(crate) fn awaits(&self, ticket: u64) -> bool {
        self.rebuilding == Some(ticket)
            || matches!(self.phase, Phase::Reading(awaited, _) | Phase::Saving(awaited, ..) if awaited == ticket)
    }

    pub(crate) fn complete(
        &mut self,
        edition: &Edition,
        ticket: u64,
        result: Result<Outcome, Failure>,
        cx: &mut Context,
    ) {
        if self.rebuilding.take_if(|awaited| *awaited == ticket).is_some() {
            return match result {
                Ok(Outcome::Read { sealed: Some(sealed), .. }) => self.take_rebuilt(*sealed),
                failed => (self.trouble, self.answer_at) = (failed.err(), cx.now + RETRY),
            };
        }
        self.is_stuck = result.is_err() && !(matches!(self.phase, Phase::Saving(..)) && edition.version.can_rebuild());
        match (std::mem::replace(&mut self.phase, Phase::Resting(cx.now + RETRY)), result) {
            (Phase::Saving(_, sealed, _), Err(failure)) if !edition.version.can_rebuild() => {
                (self.phase, self.trouble) = (Phase::Unsaved(cx.now + RETRY, sealed), Some(failure));
            }
            (Phase::Saving(_, mut sealed, read_at), saved) => {
                self.files.extend(saved.is_ok().then(|| (self.next_serial(), sealed.panes.end)));
                self.filled.extend(sealed.filled.drain(..).map(|(pane, marks, part)| (pane, (marks, part))));
                (self.kept.end, self.last, self.is_lost) = (sealed.panes.end, Some(sealed), false);
                (self.phase, self.trouble) = (Phase::Resting(read_at), saved.err());
            }
            (Phase::Reading(_, ordered), Ok(Outcome::Read { state, sealed, pause })) => {
                (self.state, self.phase) = (state, Phase::Resting(ordered + pause));
                if let Some(mut sealed) = sealed {
                    self.backdate(&mut sealed, edition, cx.wall);
                    self.save(edition, sealed, ordered + pause, cx);
                }
            }
            (_, failed) => self.trouble = failed.err(),
        }
    }

    /// A slice that spans panes goes into the first, or the totals until its last would seem complete without it.
    fn backdate(&self, sealed: &mut Sealed, edition: &Edition, wall: Timestamp) {
        let version = &edition.version;
        if version.takes_arrears()
            && let [(pane, ..)] = &mut sealed.filled[..]
        {
            // It must reach the master well before its pane expires.
            let first = sealed.panes.start.max(version.grid.pane_at(earlier(wall, version.retain / 2)));
            *pane = (first..*pane).rev().take_while(|&earlier| self.seat.owes(earlier)).last().unwrap_or(*pane);
        }
    }

    fn take_rebuilt(&mut self, sealed: Sealed) {
        let kept = self.kept.clone();
        self.filled.retain(|pane, _| kept.contains(pane) && !sealed.panes.contains(pane));
        self.filled.extend(sealed.filled.into_iter().map(|(pane, marks, part)| (pane, (marks, part))));
        self.rebuilt = sealed.panes;
    }
}
