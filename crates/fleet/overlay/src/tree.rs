use std::collections::{BTreeMap, VecDeque};

use crate::message::{Edge, Publication, TreeMessage};
use crate::output::Outbox;
use crate::{Event, Id, Peer};

/// Ticks for which a child is kept without renewing.
const CHILD_LEASE: u32 = 40;
/// Publications remembered, to know a copy that comes by a second parent.
const REMEMBERED: usize = 64;

/// This node's place in one topic's tree.
///
/// A parent is always nearer to the topic than its children. So no loop can form, even while many nodes move at once.
#[derive(Debug)]
pub(crate) struct Tree {
    topic: Id,
    pub subscribed: bool,
    /// Ticks for which a created topic is kept without members.
    pub linger: u32,
    /// `None` at the root.
    pub parent: Option<Parent>,
    children: BTreeMap<Id, Child>,
    seen: VecDeque<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parent {
    pub peer: Peer,
    pub edge: Edge,
    pub has_adopted: bool,
}

#[derive(Debug)]
struct Child {
    peer: Peer,
    edge: Edge,
    lease: u32,
    /// Subscribers handed down to it.
    handed: usize,
}

impl Tree {
    pub(crate) fn new(topic: Id) -> Self {
        Self { topic, subscribed: false, linger: 0, parent: None, children: BTreeMap::new(), seen: VecDeque::new() }
    }

    pub(crate) fn is_needed(&self) -> bool {
        self.subscribed || self.linger > 0 || !self.children.is_empty()
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = Peer> {
        self.children.values().map(|child| child.peer)
    }

    /// Says whether `id` is a child on this edge.
    pub(crate) fn renew(&mut self, id: Id, edge: Edge) -> bool {
        let child = self.children.get_mut(&id).filter(|child| child.edge == edge);
        child.map(|child| child.lease = CHILD_LEASE).is_some()
    }

    /// Takes a child. If that makes too many, the one farthest from the topic is handed down to another.
    pub(crate) fn adopt(&mut self, peer: Peer, edge: Edge, fan_in: usize, out: &mut Outbox) {
        if self.children.get(&peer.id).is_some_and(|child| child.edge.ticket > edge.ticket) {
            return;
        }
        self.children.insert(peer.id, Child { peer, edge, lease: CHILD_LEASE, handed: 0 });
        if self.children.len() > fan_in {
            self.hand_down(fan_in, out);
        }
        if self.children.contains_key(&peer.id) {
            out.send_tree(peer, TreeMessage::Adopted(edge));
            out.tell(Event::TreeChanged { topic: self.topic });
        }
    }

    /// Heirs are filled one at a time, nearest first. The far children, which are the next to be displaced, then have
    /// little beneath them to push deeper.
    fn hand_down(&mut self, fan_in: usize, out: &mut Outbox) {
        let farthest = self.children.keys().copied().max_by_key(|id| id.remoteness(self.topic));
        let turn = |child: &&mut Child| (child.handed / fan_in, child.peer.id.remoteness(self.topic));
        if let Some(moved) = farthest.and_then(|id| self.children.remove(&id))
            && let Some(heir) = self.children.values_mut().min_by_key(turn)
        {
            heir.handed = heir.handed.saturating_add(moved.handed).saturating_add(1);
            out.send_tree(moved.peer, TreeMessage::HandedDown { edge: moved.edge, to: heir.peer });
        }
    }

    /// Lets a child go: from any edge, or only from the one given.
    pub(crate) fn release(&mut self, id: Id, edge: Option<Edge>, out: &mut Outbox) {
        if self.children.get(&id).is_some_and(|child| edge.is_none_or(|edge| edge == child.edge)) {
            self.children.remove(&id);
            out.tell(Event::TreeChanged { topic: self.topic });
        }
    }

    /// Passes a publication to the children and to this node's subscriber, unless it has come before.
    pub(crate) fn multicast(&mut self, publication: Publication, out: &mut Outbox) {
        if self.seen.contains(&publication.stamp) {
            return;
        }
        self.seen.truncate(REMEMBERED - 1);
        self.seen.push_front(publication.stamp);
        let topic = self.topic;
        for child in self.children() {
            out.send_tree(child, TreeMessage::Multicast { topic, publication: publication.clone() });
        }
        if self.subscribed {
            out.tell(Event::Published { topic, payload: publication.payload });
        }
    }

    pub(crate) fn tick(&mut self, out: &mut Outbox) {
        self.linger = self.linger.saturating_sub(1);
        let before = self.children.len();
        self.children.retain(|_, child| {
            child.lease -= 1;
            child.lease > 0
        });
        if self.children.len() < before {
            out.tell(Event::TreeChanged { topic: self.topic });
        }
    }
}
