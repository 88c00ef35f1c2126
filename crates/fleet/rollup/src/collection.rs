use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use headwater_overlay::{Id, Peer};

use crate::context::{CHECK_EVERY, PATIENCE, Scope};
use crate::coverage::Coverage;
use crate::message::{Attempt, Content, QueryMessage};
use crate::reach::Reach;
use crate::{Action, Task};

/// One node's part in one attempt: it gathers its own partial and its children's, and sends its parent one.
///
/// The hosts asked for are dealt out once, each to one child, and a child's share only ever shrinks. A partial counts
/// only if it lies within that share, so no host is in two. Whoever asked gets the reply, even if the tree moves.
#[derive(Debug)]
pub(crate) struct Collection<P> {
    attempt: Attempt,
    /// `None` at the master.
    parent: Option<Peer>,
    request: Bytes,
    /// This host's place, while its own partial is awaited.
    own: Option<u32>,
    pending: BTreeMap<Id, Pending>,
    partials: Vec<P>,
    /// The hosts in `partials`, or in what they were merged to.
    covered: Coverage,
    merging: Option<Task>,
    /// What the parent expects.
    promised: Coverage,
}

#[derive(Debug)]
struct Pending {
    child: Peer,
    hosts: Coverage,
    quiet: u32,
}

impl<P> Collection<P> {
    /// Asks the children for those of `hosts` that lie beneath them. `own` is this host's place, if it is to take part.
    pub(crate) fn start(
        attempt: Attempt,
        parent: Option<Peer>,
        request: Bytes,
        hosts: Coverage,
        own: Option<u32>,
        reach: &Reach,
        scope: &mut Scope<P>,
    ) -> Self {
        let mut undealt = hosts.clone();
        let own = own.filter(|&place| undealt.remove(place));
        let mut pending = BTreeMap::new();
        for (child, beneath) in reach.subtrees() {
            let hosts = &undealt & beneath;
            if !hosts.is_empty() {
                undealt -= &hosts;
                let collect = QueryMessage::Collect { attempt, request: request.clone(), hosts: hosts.clone() };
                scope.send(child.address, collect);
                pending.insert(child.id, Pending { child, hosts, quiet: 0 });
            }
        }
        let (partials, covered) = (Vec::new(), Coverage::default());
        Self { attempt, parent, request, own, pending, partials, covered, merging: None, promised: hosts }
    }

    pub(crate) fn awaits_own(&self) -> bool {
        self.own.is_some()
    }

    /// Takes this host's own partial, or stops waiting for it.
    pub(crate) fn settle_own(&mut self, partial: Option<P>) {
        if let Some((place, partial)) = self.own.take().zip(partial) {
            self.covered.insert(place);
            self.partials.push(partial);
        }
    }

    pub(crate) fn receive(&mut self, from: Peer, hosts: &Coverage, partial: P) {
        if let Some(share) = self.give_up(from)
            && hosts.is_subset(&share)
            && !hosts.is_empty()
        {
            self.covered |= hosts;
            self.partials.push(partial);
        }
    }

    /// Notes that a child is at work, on `hosts` at most.
    pub(crate) fn note_promise(&mut self, from: Peer, hosts: &Coverage) {
        if let Some(pending) = self.pending.get_mut(&from.id).filter(|pending| pending.child == from) {
            (pending.hosts, pending.quiet) = (&pending.hosts & hosts, 0);
        }
        self.pending.retain(|_, pending| !pending.hosts.is_empty());
    }

    /// Stops waiting for a child, and returns its share.
    pub(crate) fn give_up(&mut self, child: Peer) -> Option<Coverage> {
        self.pending.get(&child.id).filter(|pending| pending.child == child)?;
        self.pending.remove(&child.id).map(|pending| pending.hosts)
    }

    pub(crate) fn is_merging(&self, task: Task) -> bool {
        self.merging == Some(task)
    }

    pub(crate) fn merged(&mut self, partial: P) {
        self.merging = None;
        self.partials.push(partial);
    }

    /// Notes that the partial did not reach the parent.
    pub(crate) fn lost(&mut self) {
        if self.partials.is_empty() && self.merging.is_none() {
            self.covered = Coverage::default();
        }
    }

    /// The hosts that are covered or may yet be.
    pub(crate) fn promise(&self) -> Coverage {
        let mut hosts: Coverage = self.own.into_iter().collect();
        hosts |= &self.covered;
        self.pending.values().for_each(|pending| hosts |= &pending.hosts);
        hosts
    }

    fn is_gathered(&self) -> bool {
        self.own.is_none() && self.pending.is_empty()
    }

    /// Whether it is the master's own, and waits for nothing more.
    pub(crate) fn is_ready_for_master(&self) -> bool {
        self.parent.is_none() && self.is_gathered()
    }

    pub(crate) fn into_partials(self) -> (Coverage, Vec<P>) {
        (self.covered, self.partials)
    }

    /// Merges and sends once all is in, and tells the parent at once of hosts that it will not get from here.
    pub(crate) fn advance(&mut self, scope: &mut Scope<P>) {
        let Some(parent) = self.parent else { return };
        if self.is_gathered() && self.partials.len() > 1 {
            let (request, partials) = (self.request.clone(), mem::take(&mut self.partials));
            self.merging = Some(scope.start(|task| Action::Merge { task, request, partials }));
        } else if self.is_gathered()
            && let Some(partial) = self.partials.pop()
        {
            scope.send_partial(
                parent,
                Content::Partial { attempt: self.attempt, hosts: self.covered.clone() },
                partial,
            );
        }
        if self.promise() != self.promised {
            self.report(scope);
        }
    }

    pub(crate) fn report(&mut self, scope: &mut Scope<P>) {
        self.promised = self.promise();
        if let Some(parent) = self.parent {
            scope.send(parent.address, QueryMessage::Promise { attempt: self.attempt, hosts: self.promised.clone() });
        }
    }

    pub(crate) fn tick(&mut self, tick: u64, scope: &mut Scope<P>) {
        self.pending.retain(|_, pending| {
            pending.quiet += 1;
            if tick.is_multiple_of(CHECK_EVERY) {
                scope.send(pending.child.address, QueryMessage::Check(self.attempt));
            }
            pending.quiet < PATIENCE
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Term;

    fn child(n: u8) -> Peer {
        Peer { id: Id(n.into()), address: ([192, 0, 2, n], 7946).into(), incarnation: 1 }
    }

    fn hosts<const N: usize>(places: [u32; N]) -> Coverage {
        places.into_iter().collect()
    }

    #[test]
    fn a_partial_counts_once_and_only_within_its_senders_share() {
        let share = |n, hosts| (child(n).id, Pending { child: child(n), hosts, quiet: 0 });
        let mut collection = Collection {
            attempt: Attempt { term: Term::default(), number: 1 },
            parent: None,
            request: Bytes::new(),
            own: None,
            pending: [share(1, hosts([1, 2])), share(3, hosts([3, 4])), share(5, hosts([5, 6]))].into(),
            partials: Vec::new(),
            covered: Coverage::default(),
            merging: None,
            promised: Coverage::default(),
        };
        collection.receive(Peer { incarnation: 2, ..child(1) }, &hosts([1]), "from another run");
        collection.receive(child(1), &hosts([1, 2]), "good");
        collection.receive(child(1), &hosts([1, 2]), "a copy");
        collection.receive(child(3), &hosts([2, 3]), "overlapping");
        collection.note_promise(child(5), &hosts([5]));
        collection.note_promise(child(5), &hosts([5, 6]));
        collection.receive(child(5), &hosts([5, 6]), "with a host that was given back");
        assert!(collection.is_ready_for_master());
        assert_eq!(collection.into_partials(), (hosts([1, 2]), vec!["good"]));
    }
}
