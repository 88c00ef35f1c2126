//! A host's own part in one version of a job: it seals panes, sends them, and keeps them until they are committed.

mod sealing;

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use headwater_model::{Failure, Timestamp};
use headwater_overlay::Instant;

use crate::context::Context;
use crate::coverage::{Coverage, HostKey};
use crate::job::Edition;
use crate::letter::{Ask, Body, reports};
use crate::piece::Piece;
use crate::results::transfer_time;
use crate::seats::Seat;
use crate::{Chore, Cutting, Inputs, Marks, Order, Origin, Pane, Part, Prepared, Reading, Sealed, State};

/// Panes are sent in lots of this many, with a pause between, so that what is read back floods nobody.
const LOT: i64 = 256;
const BETWEEN_LOTS: Duration = Duration::from_millis(25);
/// Time enough for a master that can reach a host to learn since when that has been a member.
const SECOND_THOUGHTS: Duration = Duration::from_secs(15);

/// What the jobs that a version reads gave between two times.
pub(crate) type Results<'a> = &'a dyn Fn(Timestamp, Timestamp) -> Vec<Inputs>;

enum Phase {
    Resting(Instant),
    /// With when it was ordered.
    Reading(u64, Instant),
    /// No pane is sent before it is on disk, or a row could be in one pane before a crash and in another after it.
    /// With when to read next.
    Saving(u64, Box<Sealed>, Instant),
    Unsaved(Instant, Box<Sealed>),
}

pub(crate) struct Worker {
    pub seat: Seat,
    phase: Phase,
    state: Option<State>,
    /// The last seal, without its panes.
    last: Option<Box<Sealed>>,
    /// It may have sent slices that it has no record of.
    is_lost: bool,
    /// The panes that it can send, and those of them or of any rebuilt that are not empty.
    kept: Range<Pane>,
    filled: BTreeMap<Pane, (Marks, Part)>,
    rebuilt: Range<Pane>,
    rebuilding: Option<u64>,
    /// Each seal on disk: its serial number, and the end of its panes.
    files: VecDeque<(u64, Pane)>,
    /// The first pane that has not been sent.
    unsent: Pane,
    send_at: Instant,
    answer_at: Instant,
    /// The end of the slices in a commit that waits for another to confirm it, and when it came.
    committed: Option<(Pane, Instant)>,
    pub trouble: Option<Failure>,
    is_stuck: bool,
}

impl Worker {
    /// Goes on from the seals that were found. With `has_forgotten`, there may have been others.
    pub(crate) fn new(
        edition: &Edition,
        seat: Seat,
        seals: BTreeMap<u64, Option<Sealed>>,
        has_forgotten: bool,
        wall: Timestamp,
    ) -> Self {
        let version = &edition.version;
        let (oldest, owed) = (version.oldest_needed(wall), seat.extent().map_or(version.first_pane, |owed| owed.start));
        let (mut files, mut filled) = (VecDeque::new(), BTreeMap::new());
        let (mut kept, mut last) = (None::<Range<Pane>>, None);
        let mut is_lost = has_forgotten;
        for (serial, sealed) in seals {
            files.push_back((serial, sealed.as_ref().map_or(Pane::MIN, |sealed| sealed.panes.end)));
            is_lost = sealed.is_none();
            let Some(mut sealed) = sealed else { continue };
            let joined = kept.filter(|kept| kept.end == sealed.panes.start);
            kept = Some(joined.map_or(sealed.panes.start, |kept| kept.start)..sealed.panes.end);
            filled.extend(sealed.filled.drain(..).map(|(pane, marks, part)| (pane, (marks, part))));
            last = Some(Box::new(sealed));
        }
        let trouble = is_lost.then(|| Failure::trouble("its checkpoint was lost or damaged"));
        is_lost &= !version.can_rebuild();
        let is_stale = version.can_rebuild() && kept.as_ref().is_some_and(|kept| kept.end < oldest);
        let kept = kept.filter(|_| !is_lost && !is_stale).unwrap_or_else(|| {
            last = None;
            let first = match version.cutting {
                _ if is_lost => version.grid.pane_at(wall) + 1,
                Cutting::ByTime => owed.max(oldest),
                Cutting::ByTimeOnce | Cutting::BySlice => owed,
            };
            first..first
        });
        filled.retain(|pane, _| kept.contains(pane));
        let (phase, now) = (Phase::Resting(Instant::ZERO), Instant::ZERO);
        let (unsent, rebuilt, rebuilding, state) = (kept.end, 0..0, None, None);
        let (send_at, answer_at) = (now, now);
        Self {
            seat,
            phase,
            state,
            last,
            is_lost,
            kept,
            filled,
            rebuilt,
            rebuilding,
            files,
            unsent,
            send_at,
            answer_at,
            committed: None,
            trouble,
            is_stuck: false,
        }
    }

    /// The end of the panes that it is to seal.
    fn end(&self, edition: &Edition) -> Pane {
        self.seat.extent().map_or(Pane::MIN, |owed| owed.end).min(edition.end.unwrap_or(Pane::MAX))
    }

    /// Whether it has sent all that it will ever owe, but for what it would have to stay on for after leaving.
    pub(crate) fn is_finished(&self, edition: &Edition) -> bool {
        let left = self.seat.extent().map_or(Pane::MIN, |owed| owed.end.saturating_sub(edition.version.trailing()));
        self.unsent >= self.end(edition).min(left)
    }

    pub(crate) fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    /// Gives the pieces that are to go up the tree.
    pub(crate) fn advance(
        &mut self,
        edition: &Edition,
        plan: &Prepared,
        results: Results,
        cx: &mut Context,
    ) -> Vec<(Pane, Piece)> {
        match &self.phase {
            Phase::Resting(_) if self.kept.end >= self.end(edition) => self.state = None,
            &Phase::Resting(due) if cx.is_past(due) => self.read(edition, plan, results, cx),
            Phase::Unsaved(due, sealed) if cx.is_past(*due) => self.save(edition, sealed.clone(), cx.now, cx),
            _ => {}
        }
        let oldest = edition.version.oldest_needed(cx.wall);
        self.forget_before(oldest, edition, cx);
        self.unsent = self.unsent.max(self.kept.start);
        let overlay = cx.ring.overlay();
        let has_way = overlay.parent(cx.topic).is_some() || overlay.is_nearest(cx.topic);
        if self.unsent >= self.kept.end || !has_way || !cx.is_past(self.send_at) {
            return Vec::new();
        }
        let panes = self.unsent..self.kept.end.min(self.unsent + LOT);
        self.unsent = panes.end;
        let pieces = self.pieces(panes, false, cx);
        self.send_at = cx.now + BETWEEN_LOTS + self.sent(&pieces, cx) / 16;
        if self.unsent < self.kept.end {
            cx.is_past(self.send_at);
        }
        pieces
    }

    fn has(&self, pane: Pane, is_firm: bool) -> bool {
        (self.kept.contains(&pane) || self.rebuilt.contains(&pane))
            && !(is_firm && self.filled.get(&pane).is_some_and(|(marks, _)| marks.is_provisional))
    }

    fn pieces(&self, panes: Range<Pane>, is_firm: bool, cx: &Context) -> Vec<(Pane, Piece)> {
        let coverage = Coverage::from(vec![HostKey::of(cx.me().id)]);
        let piece = |pane| {
            let (marks, part) = self.filled.get(&pane).cloned().unwrap_or_default();
            let parts = if part.run().is_empty() { Vec::new() } else { vec![part] };
            (pane, Piece { coverage: coverage.clone(), marks, parts })
        };
        panes.filter(|&pane| self.has(pane, is_firm)).take(LOT as usize).map(piece).collect()
    }

    /// Notes that some pieces are on their way, and says for how long they may be.
    fn sent(&mut self, pieces: &[(Pane, Piece)], cx: &Context) -> Duration {
        let time = transfer_time(pieces.iter().map(|(_, piece)| piece.bytes()).sum());
        self.answer_at = self.answer_at.max(cx.now + time);
        time
    }

    /// Sends what it has, and rebuilds the rest for the next time that it is asked. Gives what is to go up the tree.
    pub(crate) fn answer(
        &mut self,
        (master, ask): (SocketAddr, Ask),
        edition: &Edition,
        plan: &Prepared,
        results: Results,
        cx: &mut Context,
    ) -> Option<(u32, Vec<(Pane, Piece)>)> {
        let (version, me) = (&edition.version, HostKey::of(cx.me().id));
        if self.answer_at > cx.now || ask.wave.as_ref().is_some_and(|(_, hosts)| !hosts.contains(me)) {
            return None;
        }
        let panes = ask.panes.start.max(version.oldest_needed(cx.wall))..ask.panes.end.min(self.unsent);
        let mut lacking = panes.clone().filter(|&pane| !self.has(pane, ask.is_firm));
        if let Some(first) = lacking.next().filter(|_| version.can_rebuild() && self.rebuilding.is_none()) {
            let again = first..lacking.next_back().unwrap_or(first) + 1;
            let (start, end) = (version.grid.start(again.start), version.grid.start(again.end));
            let inputs = results(start, end);
            if inputs.iter().all(|inputs| inputs.known_before >= end && (!ask.is_firm || inputs.final_before() >= end))
            {
                let origin = Origin::Again { bookmark: self.last.as_ref().map(|last| last.bookmark.clone()) };
                let reading = Reading { origin, panes: again, end: edition.end, inputs, wall: cx.wall };
                self.rebuilding = Some(cx.order(Order::Read(plan.clone(), Box::new(reading))));
            }
        }
        let pieces = self.pieces(panes, ask.is_firm, cx);
        self.sent(&pieces, cx);
        if let Some((wave, _)) = ask.wave {
            return Some((wave, pieces));
        }
        reports(edition.key, 0, pieces).for_each(|report| cx.send(master, Body::Report(report)));
        None
    }

    /// The master has the panes before this in a checkpoint, as far as it knows that they are owed.
    ///
    /// It may not have heard yet that this host is back. So what cannot be rebuilt stays until a later commit agrees.
    pub(crate) fn commit(&mut self, before: Pane, edition: &Edition, cx: &mut Context) {
        if edition.version.can_rebuild() {
            return self.forget_before(before, edition, cx);
        }
        if let Some((earlier, _)) = self.committed.take_if(|(_, then)| cx.now.since(*then) >= SECOND_THOUGHTS) {
            self.forget_before(earlier.min(before), edition, cx);
        }
        self.committed.get_or_insert((before, cx.now));
    }

    /// The last seal stays, to go on from.
    fn forget_before(&mut self, pane: Pane, edition: &Edition, cx: &mut Context) {
        self.kept.start = pane.clamp(self.kept.start, self.kept.end);
        self.rebuilt.start = self.rebuilt.start.max(pane);
        while let Some(first) = self.filled.first_entry().filter(|first| *first.key() < pane.min(self.kept.end)) {
            first.remove();
        }
        let spent = self.files.iter().rev().skip(1).rev().take_while(|&&(_, end)| end <= self.kept.start).count();
        if spent > 0 {
            let serials = self.files.drain(..spent).map(|(serial, _)| serial).collect();
            cx.order(Order::Chore(Chore::unseal(edition.key, serials)));
        }
    }
}
