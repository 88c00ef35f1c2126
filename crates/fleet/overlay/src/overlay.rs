use std::collections::BTreeSet;
use std::net::SocketAddr;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::message::{Body, Cargo, Publication, Routed, TreeMessage};
use crate::output::Outbox;
use crate::pastry::{Departure, Pastry};
use crate::scribe::{Relatives, Scribe};
use crate::seeds::Seeds;
use crate::{Event, Id, Instant, Message, Output, Peer, Ticker, wire};

/// Far more than any route takes. It ends one that goes to an address which another node has taken over.
const MAX_HOPS: u8 = 64;

/// One node of a Pastry ring, with Scribe's trees on top.
///
/// After any call, [`poll`](Self::poll) until it returns `None`. An idle node wakes twice a second, and exchanges one
/// keep-alive with each of its 16 leaves every two seconds.
///
/// ```
/// use headwater_overlay::{Event, Id, Instant, Output, Overlay, Peer};
///
/// let me = Peer { id: Id::of("web-1"), address: "127.0.0.1:7946".parse().unwrap(), incarnation: 1 };
/// let mut overlay = Overlay::new(me, 16, Instant::ZERO);
/// let topic = Id::of("news");
/// overlay.subscribe(topic);
/// overlay.publish(topic, "hello".into());
/// let published = Output::Event(Event::Published { topic, payload: "hello".into() });
/// assert!(std::iter::from_fn(|| overlay.poll()).any(|output| output == published));
/// ```
#[derive(Debug)]
pub struct Overlay {
    me: Peer,
    ticker: Ticker,
    ring: Pastry,
    scribe: Scribe,
    seeds: Seeds,
    publications: u64,
    out: Outbox,
}

impl Overlay {
    /// A ring of one, whose node takes at most `fan_in` children in any tree.
    pub fn new(me: Peer, fan_in: usize, now: Instant) -> Self {
        Self {
            me,
            ticker: Ticker::new(now),
            ring: Pastry::new(me.id),
            scribe: Scribe::new(me.id, fan_in),
            seeds: Seeds::default(),
            publications: 0,
            out: Outbox::new(me),
        }
    }

    pub fn me(&self) -> Peer {
        self.me
    }

    /// Joins the rings of `seeds`, which replace any given before. They may include this node, and nodes that are down.
    pub fn join(&mut self, seeds: &[SocketAddr]) {
        self.seeds.set(seeds.iter().copied().filter(|&seed| seed != self.me.address), &mut self.out);
    }

    /// Vouches that `peer` is alive, so that it is used without being asked first.
    pub fn introduce(&mut self, peer: Peer) {
        self.ring.introduce(peer);
        self.mend();
    }

    /// Reports that another node found `peer` silent, and says whether that is believed: it is not if the peer has
    /// just been heard here. There is no [`Event::Lost`], which is for what this node finds itself.
    pub fn suspect(&mut self, peer: Peer) -> bool {
        let is_believed = self.ring.suspect(peer);
        if let Some(departure) = self.ring.pop_departed() {
            self.part_with(departure.peer);
        }
        is_believed
    }

    /// Reports that `peer` has left. What it sent before is not taken for its return.
    pub fn expel(&mut self, peer: Peer) {
        self.ring.expel(peer);
        if let Some(departure) = self.ring.pop_departed() {
            self.part_with(departure.peer);
        }
    }

    /// Has `peer` tried now and then, like one that was lost, as a way back into its ring.
    pub fn remember(&mut self, peer: Peer) {
        self.seeds.lost(peer);
    }

    /// The leaves, parents and children: those who would otherwise have to find out that this node has gone.
    pub fn watched(&self) -> Vec<Peer> {
        let Relatives { parents, children } = self.scribe.relatives();
        let ids: BTreeSet<Id> = parents.into_iter().chain(children).chain(self.ring.leaves()).collect();
        ids.into_iter().filter_map(|id| self.ring.contact(id)).collect()
    }

    /// Whether no node that is known to be alive is nearer to `key` than this one.
    pub fn is_nearest(&self, key: Id) -> bool {
        self.ring.next_hop(key).is_none()
    }

    /// The `count` leaves that are nearest to `key`, nearest first. Seen from a topic's root, they are its heirs.
    pub fn nearest(&self, key: Id, count: usize) -> Vec<Peer> {
        let mut ids: Vec<Id> = self.ring.leaves().collect();
        ids.sort_by_key(|id| id.remoteness(key));
        ids.into_iter().filter_map(|id| self.ring.contact(id)).take(count).collect()
    }

    /// The next node on each side of the ring.
    pub fn adjacent(&self) -> impl Iterator<Item = Peer> {
        self.ring.adjacent()
    }

    /// The entries of the routing table, which lie all round the ring.
    pub fn routes(&self) -> impl Iterator<Item = Peer> {
        self.ring.routes()
    }

    /// Sends `payload` straight to a node, where it is [`Event::Received`].
    pub fn send(&mut self, to: SocketAddr, payload: Bytes) {
        if to == self.me.address {
            self.out.tell(Event::Received { from: self.me, payload });
        } else {
            self.out.send(to, Body::Direct { payload });
        }
    }

    /// Routes `payload` to the node nearest `key`, where it is [`Event::Delivered`].
    pub fn route(&mut self, key: Id, payload: Bytes) {
        self.dispatch(key, Cargo::Payload(payload));
    }

    /// Starts a tree at the node nearest `topic`, if there is none. The root answers with [`Event::RootFound`].
    pub fn create(&mut self, topic: Id) {
        self.dispatch(topic, Cargo::Create);
    }

    pub fn subscribe(&mut self, topic: Id) {
        self.scribe.subscribe(topic, &self.ring, &mut self.out);
    }

    /// Stops receiving a topic. The node goes on forwarding for as long as it has children.
    pub fn unsubscribe(&mut self, topic: Id) {
        self.scribe.unsubscribe(topic, &mut self.out);
    }

    /// Sends `payload` to each of the topic's subscribers, at most once. One that is between parents misses it.
    pub fn publish(&mut self, topic: Id, payload: Bytes) {
        self.publications += 1;
        let publication = Publication { stamp: xxh3_64(&wire::encode(&(self.me, self.publications))), payload };
        // A contact with the root's id may be a later run of it, at another address.
        let root = self.scribe.cached_root(topic).map(|root| self.ring.contact(root.id).unwrap_or(root));
        let cargo = Cargo::Publish { publication, presumed_root: root.map(|root| root.id) };
        let routed = Routed { key: topic, origin: self.me, hops: 0, cargo };
        match root {
            Some(root) if self.ring.next_hop(topic).is_some() => self.pass(root, routed),
            _ => self.forward(routed),
        }
        self.mend();
    }

    /// Drops the cached address of a topic's root, when nothing more will be published to it.
    pub fn forget_root(&mut self, topic: Id) {
        self.scribe.forget_root(topic);
    }

    /// The topics whose trees this node is in.
    pub fn topics(&self) -> impl Iterator<Item = Id> {
        self.scribe.topics()
    }

    pub fn is_root(&self, topic: Id) -> bool {
        self.scribe.tree(topic).is_some_and(|tree| tree.parent.is_none())
    }

    /// This node's parent, once that has adopted it.
    pub fn parent(&self, topic: Id) -> Option<Peer> {
        self.scribe.tree(topic)?.parent.filter(|parent| parent.has_adopted).map(|parent| parent.peer)
    }

    pub fn children(&self, topic: Id) -> impl Iterator<Item = Peer> {
        self.scribe.tree(topic).into_iter().flat_map(|tree| tree.children())
    }

    pub fn handle_message(&mut self, now: Instant, message: Message) {
        let Message { sender, body } = message;
        if self.ring.heard(sender) {
            // First, so that nothing of the sender's last run is mixed up with what this one says.
            self.mend();
            self.seeds.found(sender.id);
            self.handle(now, sender, body);
            self.mend();
        } else if sender.id == self.me.id {
            match body {
                Body::Knock { seed } if sender == self.me => self.seeds.answered(seed),
                // Two runs under one name must be able to settle which keeps it.
                Body::Direct { payload } => self.out.tell(Event::Received { from: sender, payload }),
                _ => {}
            }
        }
    }

    fn handle(&mut self, now: Instant, from: Peer, body: Body) {
        match body {
            Body::Ping { sent } => self.out.send(from.address, Body::Pong { sent }),
            Body::Pong { sent } => self.ring.measured(from.id, now.since(sent)),
            Body::Knock { seed } => {
                self.out.send(from.address, Body::Welcome { seed });
                self.forward(Routed { key: from.id, origin: from, hops: 0, cargo: Cargo::Join });
            }
            Body::Welcome { seed } => self.seeds.answered(seed),
            Body::Exchange { peers } => {
                self.out.send(from.address, Body::Peers { peers: self.ring.peers_for(from.id) });
                self.ring.learn(now, &peers, &mut self.out);
            }
            Body::Peers { peers } => self.ring.learn(now, &peers, &mut self.out),
            Body::Routed(routed) => self.forward(routed),
            Body::Tree(message) => self.scribe.handle(from, message, &mut self.ring, &mut self.out),
            Body::Direct { payload } => self.out.tell(Event::Received { from, payload }),
        }
    }

    fn dispatch(&mut self, key: Id, cargo: Cargo) {
        self.forward(Routed { key, origin: self.me, hops: 0, cargo });
    }

    /// Takes a routed message one hop on, or delivers it.
    fn forward(&mut self, routed: Routed) {
        let next = if routed.cargo == Cargo::Join {
            // Each node on the way shares a longer prefix with the joiner, and the last has its leaves.
            self.out.send(routed.origin.address, Body::Peers { peers: self.ring.peers_for(routed.key) });
            self.ring.next_hop_beside(routed.key)
        } else {
            self.ring.next_hop(routed.key)
        };
        match next {
            Some(next) => self.pass(next, routed),
            None => self.deliver(routed),
        }
    }

    fn pass(&mut self, to: Peer, routed: Routed) {
        if routed.hops < MAX_HOPS {
            self.ring.rely_on(to);
            self.out.send(to.address, Body::Routed(Routed { hops: routed.hops + 1, ..routed }));
        }
    }

    fn deliver(&mut self, Routed { key, origin, hops, cargo }: Routed) {
        match cargo {
            Cargo::Join => {}
            Cargo::Seek => self.out.send(origin.address, Body::Peers { peers: Vec::new() }),
            Cargo::Payload(payload) => self.out.tell(Event::Delivered { key, origin, hops, payload }),
            Cargo::Create => {
                self.scribe.create(key, &self.ring, &mut self.out);
                self.claim_root(key, origin);
            }
            Cargo::Publish { publication, presumed_root } => {
                self.scribe.multicast(key, publication, &mut self.out);
                if presumed_root != Some(self.me.id) && self.is_root(key) {
                    self.claim_root(key, origin);
                }
            }
        }
    }

    fn claim_root(&mut self, topic: Id, asker: Peer) {
        if asker == self.me {
            self.out.tell(Event::RootFound { topic, root: self.me });
        } else {
            self.out.send_tree(asker, TreeMessage::Root { topic });
        }
    }

    /// Brings the trees into line with changes to the ring.
    fn mend(&mut self) {
        while let Some(Departure { peer, is_lost }) = self.ring.pop_departed() {
            self.part_with(peer);
            if is_lost {
                self.out.tell(Event::Lost(peer));
            }
        }
        if self.ring.take_new_leaf() {
            self.scribe.yield_roots(&self.ring, &mut self.out);
        }
    }

    fn part_with(&mut self, peer: Peer) {
        if self.ring.contact(peer.id).is_none() {
            self.seeds.lost(peer);
        }
        self.scribe.lost(peer, &self.ring, &mut self.out);
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn next_timeout(&self) -> Instant {
        self.ticker.due()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        let Some(tick) = self.ticker.tick(now) else { return };
        for key in self.ring.sought() {
            self.dispatch(key, Cargo::Seek);
        }
        self.ring.tick(now, tick, &self.scribe.relatives(), &mut self.out);
        self.mend();
        self.scribe.tick(tick, &mut self.out);
        self.seeds.tick(now, tick, &mut self.out);
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.out.pop()
    }
}
