use std::mem;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use headwater_overlay::{Instant, Message};

use crate::agenda::Agenda;
use crate::links::Terrain;
use crate::{Effect, Links, Node};

const FNV_PRIME: u64 = 0x100_0000_01b3;

/// The virtual address of a network's node. Nodes are numbered from 0 in the order of their starting.
pub fn address(node: usize) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, u16::try_from(node + 1).expect("a network has at most 65,535 nodes")).into()
}

fn node_at(address: SocketAddr) -> usize {
    usize::from(address.port()).wrapping_sub(1)
}

/// An event, with when and where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting<E> {
    pub at: Instant,
    pub node: usize,
    pub event: E,
}

/// The messages that have been sent, parcels aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
    /// A hash of every message's length and time of arrival, in order, to compare runs by.
    pub history: u64,
}

/// Nodes joined by virtual links, under a virtual clock that jumps from one happening to the next.
///
/// Every message is encoded and decoded. One sent to a node that is down is lost.
pub struct Network<N: Node> {
    /// May be changed at any time.
    pub links: Links,
    now: Instant,
    terrain: Terrain,
    slots: Vec<Slot<N>>,
    agenda: Agenda<(usize, Happening<N::Parcel>)>,
    sightings: Vec<Sighting<N::Event>>,
    traffic: Traffic,
}

struct Slot<N> {
    node: Option<N>,
    /// When the node's next timeout is on the agenda. Any other timeout there is out of date.
    alarm: Option<Instant>,
    paused_until: Instant,
    is_cut_off: bool,
}

impl<N> Slot<N> {
    fn new(node: N) -> Self {
        Self { node: Some(node), alarm: None, paused_until: Instant::ZERO, is_cut_off: false }
    }
}

enum Happening<P> {
    Message(Bytes),
    Parcel { from: usize, header: Bytes, parcel: P },
    ParcelLost(Bytes),
    Timeout(Instant),
}

impl<N: Node> Network<N> {
    pub fn new(seed: u64) -> Self {
        Self {
            links: Links::default(),
            now: Instant::ZERO,
            terrain: Terrain::new(seed),
            slots: Vec::new(),
            agenda: Agenda::new(),
            sightings: Vec::new(),
            traffic: Traffic::default(),
        }
    }

    pub fn now(&self) -> Instant {
        self.now
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Starts a node at the next [`address`], and returns its number.
    pub fn start(&mut self, make: impl FnOnce(SocketAddr, Instant) -> N) -> usize {
        let number = self.slots.len();
        self.terrain.place_node();
        self.slots.push(Slot::new(make(address(number), self.now)));
        self.drain(number);
        number
    }

    /// Starts a node at the address of an earlier one.
    pub fn restart(&mut self, number: usize, make: impl FnOnce(SocketAddr, Instant) -> N) {
        self.slots[number] = Slot::new(make(address(number), self.now));
        self.drain(number);
    }

    /// Kills a node. What it has already sent still arrives.
    pub fn stop(&mut self, number: usize) {
        self.slots[number].node = None;
    }

    /// Freezes a node. When it wakes, it gets everything that came meanwhile.
    pub fn pause(&mut self, number: usize, time: Duration) {
        self.slots[number].paused_until = self.now + time;
    }

    /// Loses everything that a node sends or is sent, or stops doing so.
    pub fn cut_off(&mut self, number: usize, is_cut_off: bool) {
        self.slots[number].is_cut_off = is_cut_off;
    }

    /// # Panics
    ///
    /// If the node is not running.
    pub fn node(&self, number: usize) -> &N {
        self.slots[number].node.as_ref().expect("the node is running")
    }

    /// The running nodes, with their numbers.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, &N)> {
        self.slots.iter().enumerate().filter_map(|(number, slot)| Some((number, slot.node.as_ref()?)))
    }

    /// Calls a node, as its driver would for a client.
    ///
    /// # Panics
    ///
    /// If the node is not running.
    pub fn call<R>(&mut self, number: usize, call: impl FnOnce(&mut N) -> R) -> R {
        let result = call(self.slots[number].node.as_mut().expect("the node is running"));
        self.drain(number);
        result
    }

    /// The events since they were last taken, oldest first.
    pub fn sightings(&self) -> &[Sighting<N::Event>] {
        &self.sightings
    }

    pub fn take_sightings(&mut self) -> Vec<Sighting<N::Event>> {
        mem::take(&mut self.sightings)
    }

    pub fn run_for(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    /// Runs until the very happening that makes `is_done` true, or for `limit`. Says whether it became true.
    pub fn run_until(&mut self, limit: Duration, mut is_done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now + limit;
        while !is_done(self) {
            let Some((at, (number, happening))) = self.agenda.pop(end) else {
                self.now = end;
                return false;
            };
            self.now = at;
            self.happen(number, happening);
        }
        true
    }

    fn happen(&mut self, number: usize, happening: Happening<N::Parcel>) {
        let Some(Slot { node: Some(node), alarm, paused_until, .. }) = self.slots.get_mut(number) else {
            if let Happening::Parcel { from, header, .. } = happening {
                self.agenda.push(self.now, (from, Happening::ParcelLost(header)));
            }
            return;
        };
        match happening {
            // The timeout first, which is the worse order for a node that has been away.
            Happening::Timeout(_) if *paused_until > self.now => self.agenda.push(*paused_until, (number, happening)),
            _ if *paused_until > self.now => {
                self.agenda.push(*paused_until + Duration::from_nanos(1), (number, happening));
            }
            Happening::Message(bytes) => {
                node.handle_message(self.now, Message::decode(&bytes).expect("what was encoded can be decoded"));
            }
            Happening::Parcel { header, parcel, .. } => node.handle_parcel(self.now, header, parcel),
            Happening::ParcelLost(header) => node.parcel_lost(header),
            Happening::Timeout(due) => {
                if alarm.take_if(|alarm| *alarm == due).is_some() {
                    node.handle_timeout(self.now);
                }
            }
        }
        self.drain(number);
    }

    /// Carries out what a node wants, and sets its alarm.
    fn drain(&mut self, number: usize) {
        while let Some(effect) = self.slots[number].node.as_mut().and_then(|node| node.poll(self.now)) {
            self.carry_out(number, effect);
        }
        let Slot { node: Some(node), alarm, .. } = &mut self.slots[number] else { return };
        let due = node.next_timeout();
        if alarm.is_none_or(|alarm| due < alarm) {
            *alarm = Some(due);
            self.agenda.push(due.max(self.now), (number, Happening::Timeout(due)));
        }
    }

    fn carry_out(&mut self, from: usize, effect: Effect<N::Parcel, N::Event>) {
        match effect {
            Effect::Event(event) => self.sightings.push(Sighting { at: self.now, node: from, event }),
            Effect::Send { to, message } => {
                let (to, bytes) = (node_at(to), message.encode());
                let at = self.now + self.terrain.latency(&self.links, from, to);
                self.traffic.messages += 1;
                self.traffic.bytes += bytes.len() as u64;
                let nanos = at.since(Instant::ZERO).as_nanos() as u64;
                self.traffic.history = (self.traffic.history ^ nanos ^ self.traffic.bytes).wrapping_mul(FNV_PRIME);
                if !self.loses(from, to) {
                    self.agenda.push(at, (to, Happening::Message(bytes)));
                }
            }
            Effect::SendParcel { to, header, parcel } => {
                let to = node_at(to);
                let at = self.now + self.terrain.latency(&self.links, from, to) + self.links.transfer;
                if self.loses(from, to) {
                    self.agenda.push(at, (from, Happening::ParcelLost(header)));
                } else {
                    self.agenda.push(at, (to, Happening::Parcel { from, header, parcel }));
                }
            }
        }
    }

    fn loses(&mut self, from: usize, to: usize) -> bool {
        let is_cut_off = |number| self.slots.get(number).is_some_and(|slot: &Slot<N>| slot.is_cut_off);
        is_cut_off(from) || is_cut_off(to) || self.terrain.loses(&self.links)
    }
}
