use std::collections::BTreeMap;

use headwater_overlay::{Id, Peer};

use crate::MAX_HOSTS;
use crate::context::Scope;
use crate::coverage::Coverage;
use crate::message::{Invitee, QueryMessage};

/// How many hosts one node invites. Each of them passes the word to its share of the rest.
const INVITATIONS: usize = 16;

/// Which of a query's hosts lie beneath this node in the query's tree, and under which child.
///
/// Scribe does not say when a tree is whole. This does, so that a round can start without waiting for a timer.
#[derive(Debug, Default)]
pub(crate) struct Reach {
    /// This host's place in the query's roster. A node that only forwards has none.
    pub place: Option<u32>,
    children: BTreeMap<Id, Subtree>,
    /// What the parent was last told.
    reported: Option<(Peer, Coverage)>,
}

#[derive(Debug)]
struct Subtree {
    root: Peer,
    serial: u64,
    hosts: Coverage,
}

impl Reach {
    /// Takes this host's place from the head of `invitees`, and invites the others.
    pub(crate) fn invited<P>(&mut self, invitees: &[Invitee], scope: &mut Scope<P>) {
        let Some((first, rest)) = invitees.split_first() else { return };
        if first.id == scope.context.overlay.me().id && (first.place as usize) < MAX_HOSTS {
            self.place = Some(first.place);
        }
        invite(rest, scope);
    }

    pub(crate) fn note(&mut self, child: Peer, serial: u64, hosts: Coverage) {
        if self.children.get(&child.id).is_none_or(|known| known.root != child || known.serial < serial) {
            self.children.insert(child.id, Subtree { root: child, serial, hosts });
        }
    }

    pub(crate) fn subtrees(&self) -> impl Iterator<Item = (Peer, &Coverage)> {
        self.children.values().map(|subtree| (subtree.root, &subtree.hosts))
    }

    pub(crate) fn hosts(&self) -> Coverage {
        let mut hosts: Coverage = self.place.into_iter().collect();
        self.children.values().for_each(|subtree| hosts |= &subtree.hosts);
        hosts
    }

    /// Has the next [`update`](Self::update) report even if nothing has changed, in case the last report was lost.
    pub(crate) fn repeat(&mut self) {
        self.reported = None;
    }

    /// Follows the tree's changes, and tells the parent of any.
    pub(crate) fn update<P>(&mut self, scope: &mut Scope<P>) {
        let (overlay, topic) = (&scope.context.overlay, scope.query.0);
        self.children.retain(|_, subtree| overlay.children(topic).any(|child| child == subtree.root));
        let report = overlay.parent(topic).map(|parent| (parent, self.hosts()));
        if report != self.reported {
            if let Some((parent, hosts)) = report.clone() {
                let serial = scope.context.serial();
                scope.send(parent.address, QueryMessage::Reach { serial, hosts });
            }
            self.reported = report;
        }
    }
}

pub(crate) fn invite<P>(invitees: &[Invitee], scope: &mut Scope<P>) {
    for share in invitees.chunks(invitees.len().div_ceil(INVITATIONS).max(1)) {
        scope.send(share[0].address, QueryMessage::Invite(share.to_vec()));
    }
}
