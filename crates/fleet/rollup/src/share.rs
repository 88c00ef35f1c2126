use std::collections::BTreeMap;

use headwater_overlay::Peer;

use crate::collection::Collection;
use crate::context::{Context, LEASE, Scope};
use crate::coverage::Coverage;
use crate::master::{Call, MAX_ATTEMPTS, Master};
use crate::message::{Attempt, Content, QueryMessage, Term};
use crate::reach::Reach;
use crate::{Action, MAX_HOSTS, QueryId, Task};

/// One member's share of one query: as a worker, an inner node of its tree, and perhaps its master.
///
/// It holds the state of one term only. The first word of a later one ends the earlier.
#[derive(Debug)]
pub(crate) struct Share<P> {
    query: QueryId,
    /// Ticks left without word from the asker.
    lease: u32,
    reach: Reach,
    term: Term,
    /// The task that is making this host's partial, and the attempt that will get it.
    computing: Option<(Task, Attempt)>,
    collections: BTreeMap<Attempt, Collection<P>>,
    master: Option<Master<P>>,
}

impl<P> Share<P> {
    pub(crate) fn new(query: QueryId, lease: u32) -> Self {
        Self {
            query,
            lease: lease.min(LEASE),
            reach: Reach::default(),
            term: Term::default(),
            computing: None,
            collections: BTreeMap::new(),
            master: None,
        }
    }

    pub(crate) fn renew(&mut self) {
        self.lease = LEASE;
        self.reach.repeat();
    }

    /// Moves on to `term` if it is later, and says whether it is the current one.
    fn enter(&mut self, term: Term) -> bool {
        if term > self.term {
            // A scan for the same round goes on, to serve the new master.
            self.computing.take_if(|_| term.round != self.term.round);
            self.collections.clear();
            (self.term, self.master) = (term, None);
        }
        term == self.term
    }

    fn master_in(&mut self, term: Term) -> Option<&mut Master<P>> {
        self.master.as_mut().filter(|_| term == self.term)
    }

    pub(crate) fn handle(&mut self, from: Peer, message: QueryMessage, context: &mut Context<P>) {
        let scope = &mut context.scope(self.query, self.lease);
        match message {
            QueryMessage::Ask { term, request, roster } => {
                if roster.len() <= MAX_HOSTS && self.enter(term) && self.master.is_none() {
                    self.lease = LEASE;
                    self.master = Some(Master::new(term, from, request, roster));
                }
            }
            QueryMessage::CheckMaster(term) => {
                if let Some(master) = self.master_in(term) {
                    master.report(scope);
                }
            }
            QueryMessage::Invite(invitees) => self.reach.invited(&invitees, scope),
            QueryMessage::Reach { serial, hosts } => self.reach.note(from, serial, hosts),
            QueryMessage::Collect { attempt, request, hosts } => {
                // A master's attempts start with it, so one that comes to it from elsewhere is not its own.
                if attempt.number <= MAX_ATTEMPTS && self.enter(attempt.term) && self.master.is_none() {
                    self.collect(Some(from), Call { attempt, request, hosts }, scope);
                }
            }
            QueryMessage::Check(attempt) => {
                if let Some(collection) = self.collections.get_mut(&attempt) {
                    collection.report(scope);
                }
            }
            QueryMessage::Promise { attempt, hosts } => {
                if let Some(collection) = self.collections.get_mut(&attempt) {
                    collection.note_promise(from, &hosts);
                }
            }
            QueryMessage::Mastering(_) | QueryMessage::Resign(_) | QueryMessage::Close => {}
        }
    }

    fn collect(&mut self, parent: Option<Peer>, Call { attempt, request, hosts }: Call, scope: &mut Scope<P>) {
        if self.collections.contains_key(&attempt) {
            return;
        }
        let own = self.reach.place.filter(|_| self.computing.is_none_or(|(_, earlier)| earlier < attempt));
        let collection = Collection::start(attempt, parent, request.clone(), hosts, own, &self.reach, scope);
        if collection.awaits_own() {
            // An orphan that is asked again keeps the scan that it has under way.
            let running = self.computing.map(|(task, earlier)| {
                self.collections.entry(earlier).and_modify(|earlier| earlier.settle_own(None));
                task
            });
            let task = running.unwrap_or_else(|| scope.start(|task| Action::Compute { task, request }));
            self.computing = Some((task, attempt));
        }
        self.collections.insert(attempt, collection);
    }

    pub(crate) fn receive(&mut self, from: Peer, attempt: Attempt, hosts: &Coverage, partial: P) {
        if let Some(collection) = self.collections.get_mut(&attempt) {
            collection.receive(from, hosts, partial);
        }
    }

    pub(crate) fn complete(&mut self, task: Task, result: P, context: &mut Context<P>) {
        if let Some((_, attempt)) = self.computing.take_if(|(running, _)| *running == task) {
            self.collections.entry(attempt).and_modify(|collection| collection.settle_own(Some(result)));
        } else if let Some(collection) = self.collections.values_mut().find(|collection| collection.is_merging(task)) {
            collection.merged(result);
        } else if let Some(master) = &mut self.master {
            master.finished(task, result, &mut context.scope(self.query, self.lease));
        }
    }

    /// Notes that what this member sent did not arrive.
    pub(crate) fn undelivered(&mut self, content: &Content, context: &mut Context<P>) {
        let scope = &mut context.scope(self.query, self.lease);
        match content {
            Content::Partial { attempt, .. } => {
                self.collections.entry(*attempt).and_modify(Collection::lost);
            }
            Content::Answer { term, .. } => {
                if let Some(master) = self.master_in(*term) {
                    master.resign(scope);
                }
            }
        }
    }

    pub(crate) fn lost(&mut self, peer: Peer) {
        for collection in self.collections.values_mut() {
            collection.give_up(peer);
        }
    }

    /// Says whether the lease still holds.
    pub(crate) fn tick(&mut self, tick: u64, context: &mut Context<P>) -> bool {
        self.lease = self.lease.saturating_sub(1);
        let scope = &mut context.scope(self.query, self.lease);
        self.collections.values_mut().for_each(|collection| collection.tick(tick, scope));
        self.master.iter_mut().for_each(Master::tick);
        self.lease > 0
    }

    /// Does whatever the events since the last call have made possible.
    pub(crate) fn advance(&mut self, context: &mut Context<P>) {
        let scope = &mut context.scope(self.query, self.lease);
        self.reach.update(scope);
        while let Some(call) = self.advance_master(scope) {
            self.collect(None, call, scope);
        }
        self.collections.values_mut().for_each(|collection| collection.advance(scope));
    }

    fn advance_master(&mut self, scope: &mut Scope<P>) -> Option<Call> {
        let master = self.master.as_mut()?;
        for (_, collection) in self.collections.extract_if(.., |_, collection| collection.is_ready_for_master()) {
            let (hosts, partials) = collection.into_partials();
            master.accept(&hosts, partials);
        }
        let mut promised = Coverage::default();
        self.collections.values().for_each(|collection| promised |= &collection.promise());
        master.advance(&self.reach.hosts(), &promised, scope)
    }
}
