use std::mem;

use bytes::Bytes;
use headwater_model::Hosts;
use headwater_overlay::{Id, Peer};

use crate::context::{PATIENCE, Scope};
use crate::coverage::Coverage;
use crate::message::{Attempt, Content, Invitee, QueryMessage, Seat, Term};
use crate::reach::invite;
use crate::{Action, Task};

/// Attempts in one term. The hosts that are lacking after the last are named as missing.
pub(crate) const MAX_ATTEMPTS: u32 = 16;
/// Ticks for which the hosts in the tree wait for the others, once no more are arriving.
const STRAGGLE: u32 = 3;

/// The master's side of one round: it asks for the hosts that it lacks until it has them or gives them up.
#[derive(Debug)]
pub(crate) struct Master<P> {
    term: Term,
    asker: Peer,
    request: Bytes,
    roster: Vec<Seat>,
    /// The hosts that are neither covered nor given up.
    wanted: Coverage,
    covered: Coverage,
    partials: Vec<P>,
    attempts: u32,
    /// The most unasked hosts seen in the tree since the last attempt, and the ticks since that grew.
    arrived: u64,
    stalled: u32,
    /// Whether the term has just begun or a tick has passed, which is when the master repeats itself.
    is_due: bool,
    stage: Stage,
}

#[derive(Debug, PartialEq)]
enum Stage {
    Collecting,
    Finishing(Task),
    Answered,
    Resigned,
}

/// An attempt to make.
pub(crate) struct Call {
    pub attempt: Attempt,
    pub request: Bytes,
    pub hosts: Coverage,
}

impl<P> Master<P> {
    pub(crate) fn new(term: Term, asker: Peer, request: Bytes, roster: Vec<Seat>) -> Self {
        Self {
            term,
            asker,
            request,
            wanted: (0..).zip(&roster).filter(|(_, seat)| seat.is_up).map(|(place, _)| place).collect(),
            roster,
            covered: Coverage::default(),
            partials: Vec::new(),
            attempts: 0,
            arrived: 0,
            stalled: 0,
            is_due: true,
            stage: Stage::Collecting,
        }
    }

    /// Keeps what an attempt gathered. Each attempt is for hosts that no other can still deliver, so none overlap.
    pub(crate) fn accept(&mut self, hosts: &Coverage, partials: Vec<P>) {
        self.wanted -= hosts;
        self.covered |= hosts;
        self.partials.extend(partials);
    }

    pub(crate) fn tick(&mut self) {
        self.is_due = true;
        self.stalled = self.stalled.saturating_add(1);
    }

    /// Decides what comes next, given the hosts in the tree and those that running attempts promise.
    pub(crate) fn advance(&mut self, reach: &Coverage, promised: &Coverage, scope: &mut Scope<P>) -> Option<Call> {
        if self.stage != Stage::Collecting {
            return None;
        }
        let is_due = mem::take(&mut self.is_due);
        if is_due || self.attempts > 0 {
            self.give_up_on(&(&self.wanted - promised), reach, scope);
        }
        let unasked = &self.wanted - promised;
        if unasked.is_empty() {
            (self.arrived, self.stalled) = (0, 0);
            if self.wanted.is_empty() {
                self.finish(scope);
            }
            return None;
        }

        let (present, absent) = (&unasked & reach, &unasked - reach);
        if present.len() > self.arrived {
            (self.arrived, self.stalled) = (present.len(), 0);
        }
        let has_stalled = self.stalled >= STRAGGLE;
        let is_root = scope.context.overlay.is_root(scope.query.0);
        if !absent.is_empty() && !is_root && (self.attempts == 0 || has_stalled) {
            self.resign(scope);
            return None;
        }
        if is_due {
            let invitee =
                |(place, seat): (u32, &Seat)| Invitee { id: Id::of(&seat.name), address: seat.address, place };
            invite(&self.seats(&absent).map(invitee).collect::<Vec<_>>(), scope);
        }
        // Later attempts wait for a tick, so that a tree in repair does not use them all up at once.
        let is_whole = absent.is_empty() && (self.attempts == 0 || is_due);
        (is_whole || (has_stalled && !present.is_empty())).then(|| {
            self.attempts += 1;
            (self.arrived, self.stalled) = (0, 0);
            let attempt = Attempt { term: self.term, number: self.attempts };
            Call { attempt, request: self.request.clone(), hosts: present }
        })
    }

    fn seats<'a>(&'a self, hosts: &'a Coverage) -> impl Iterator<Item = (u32, &'a Seat)> {
        hosts.iter().filter_map(|place| Some((place, self.roster.get(place as usize)?)))
    }

    /// Stops wanting those of `unasked` that there is no hope of.
    fn give_up_on(&mut self, unasked: &Coverage, reach: &Coverage, scope: &Scope<P>) {
        let is_over = self.attempts >= MAX_ATTEMPTS || self.stalled >= PATIENCE;
        let is_gone = |place, seat| !reach.contains(place) && scope.context.roster.is_silent(seat);
        let hopeless = self.seats(unasked).filter(|&(place, seat)| is_over || is_gone(place, seat));
        let hopeless = hopeless.map(|(place, _)| place).collect();
        self.wanted -= &hopeless;
    }

    fn hosts(&self) -> Hosts {
        let missing = (0..).zip(&self.roster).filter(|&(place, _)| !self.covered.contains(place));
        let missing = missing.map(|(_, seat)| seat.name.clone()).collect();
        Hosts { expected: self.roster.len() as u64, reported: self.covered.len(), missing }
    }

    fn finish(&mut self, scope: &mut Scope<P>) {
        let (request, partials, hosts) = (self.request.clone(), mem::take(&mut self.partials), self.hosts());
        self.stage = Stage::Finishing(scope.start(|task| Action::Finish { task, request, partials, hosts }));
    }

    pub(crate) fn finished(&mut self, task: Task, answer: P, scope: &mut Scope<P>) {
        if self.stage == Stage::Finishing(task) {
            self.stage = Stage::Answered;
            scope.send_partial(self.asker, Content::Answer { term: self.term, hosts: self.hosts() }, answer);
        }
    }

    pub(crate) fn resign(&mut self, scope: &mut Scope<P>) {
        self.stage = Stage::Resigned;
        self.partials.clear();
        self.report(scope);
    }

    /// Tells the asker whether to go on waiting.
    pub(crate) fn report(&self, scope: &mut Scope<P>) {
        let report = if self.stage == Stage::Resigned { QueryMessage::Resign } else { QueryMessage::Mastering };
        scope.send(self.asker.address, report(self.term));
    }
}
