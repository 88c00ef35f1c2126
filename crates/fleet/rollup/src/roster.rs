use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use headwater_overlay::{Id, Instant, Peer, encode};

use crate::config::{check_labels, check_name};
use crate::message::{Entry, Epoch, Seat};

/// The most hosts in a fleet, silent ones included.
pub const MAX_HOSTS: usize = 20_000;

/// Rosters are compared in this many parts, by the leading bits of the ids.
pub(crate) const BUCKETS: usize = 64;

/// A member of the fleet, as another sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    pub id: Id,
    pub address: SocketAddr,
    pub version: String,
    pub labels: BTreeMap<String, String>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Queries opened here include it.
    Up,
    /// Queries opened here name it as missing, without waiting for it.
    Silent,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Silent => "silent",
        }
    }
}

#[derive(Debug)]
struct Record {
    host: Host,
    epoch: Epoch,
    /// When it is forgotten, if it is silent.
    expires: Instant,
    digest: u64,
}

impl Record {
    fn new(host: Host, epoch: Epoch, expires: Instant) -> Self {
        let said = (host.id, host.address, &host.version, &host.labels, epoch, host.state == State::Up);
        Self { digest: Id::of(encode(&said)).0 as u64, host, epoch, expires }
    }

    /// Of two records of a host, the higher wins everywhere.
    fn rank(&self) -> (Epoch, State, u64) {
        (self.epoch, self.host.state, self.digest)
    }

    fn peer(&self) -> Peer {
        Peer { id: self.host.id, address: self.host.address, incarnation: self.epoch.incarnation }
    }
}

/// What became of a host's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    /// The run that was up and is not any more.
    pub gone: Option<Peer>,
    pub peer: Peer,
    pub state: State,
}

/// Every member of the fleet, this one too. Rosters that have seen the same entries, in any order, are equal.
#[derive(Debug)]
pub(crate) struct Roster {
    me: Id,
    forget_after: Duration,
    records: BTreeMap<Id, Record>,
    digests: [u64; BUCKETS],
}

fn bucket(id: Id) -> usize {
    (id.0 >> (u128::BITS - BUCKETS.ilog2())) as usize
}

impl Roster {
    pub(crate) fn new(me: Host, incarnation: u64, forget_after: Duration) -> Self {
        let mut roster = Self { me: me.id, forget_after, records: BTreeMap::new(), digests: [0; BUCKETS] };
        roster.store(Record::new(me, Epoch { denials: 0, incarnation }, Instant::ZERO));
        roster
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.records.values().map(|record| &record.host)
    }

    pub(crate) fn up(&self) -> impl Iterator<Item = Peer> {
        self.records.values().filter(|record| record.host.state == State::Up).map(Record::peer)
    }

    /// A query's roster, by name.
    pub(crate) fn seats(&self, include: impl Fn(&Host) -> bool) -> Vec<Seat> {
        let seat = |Record { host, epoch, .. }: &Record| Seat {
            name: host.name.clone(),
            address: host.address,
            epoch: *epoch,
            is_up: host.state == State::Up,
        };
        let mut seats: Vec<Seat> = self.records.values().filter(|record| include(&record.host)).map(seat).collect();
        seats.sort_by(|a, b| a.name.cmp(&b.name));
        seats
    }

    /// Whether the host has been found silent since the seat was made. The asker may know of a return that this
    /// member does not.
    pub(crate) fn is_silent(&self, seat: &Seat) -> bool {
        let record = self.records.get(&Id::of(&seat.name));
        record.is_some_and(|record| record.host.state == State::Silent && record.epoch >= seat.epoch)
    }

    pub(crate) fn digests(&self) -> &[u64; BUCKETS] {
        &self.digests
    }

    /// The ids in the buckets whose bits are set.
    pub(crate) fn ids_in(&self, buckets: u64) -> impl Iterator<Item = Id> {
        self.records.keys().copied().filter(move |&id| buckets >> bucket(id) & 1 == 1)
    }

    pub(crate) fn entry(&self, now: Instant, id: Id) -> Option<Entry> {
        let Record { host, epoch, expires, .. } = self.records.get(&id)?;
        Some(Entry {
            name: host.name.clone(),
            address: host.address,
            version: host.version.clone(),
            labels: host.labels.clone(),
            epoch: *epoch,
            silent_for: (host.state == State::Silent).then(|| self.forget_after.saturating_sub(expires.since(now))),
        })
    }

    /// Takes in what a peer says, if it is news.
    pub(crate) fn merge(&mut self, now: Instant, entry: Entry) -> Option<Change> {
        let Entry { name, address, version, labels, epoch, silent_for } = entry;
        let (id, state) = (Id::of(&name), if silent_for.is_some() { State::Silent } else { State::Up });
        let left = self.forget_after.saturating_sub(silent_for.unwrap_or_default());
        check_name(&name).and(check_labels(&labels, &version)).ok()?;
        let said = Record::new(Host { name, id, address, version, labels, state }, epoch, now + left);
        match self.records.get(&id) {
            Some(held) if held.rank() >= said.rank() => None,
            // A later run under this name keeps it while it is up, or two would take it from each other for ever.
            Some(held) if id == self.me => (state == State::Silent || epoch.incarnation <= held.epoch.incarnation)
                .then(|| Epoch { denials: epoch.denials.saturating_add(1), ..held.epoch })
                .map(|epoch| Record::new(held.host.clone(), epoch, now))
                .map(|denial| self.store(denial)),
            None if (state == State::Silent && left.is_zero()) || self.records.len() >= MAX_HOSTS => None,
            _ => Some(self.store(said)),
        }
    }

    /// Marks `peer` silent, if that is the run which is held to be up.
    pub(crate) fn silence(&mut self, now: Instant, peer: Peer) -> Option<Change> {
        let held = self.records.get(&peer.id).filter(|held| held.peer() == peer && held.host.state == State::Up)?;
        let host = Host { state: State::Silent, ..held.host.clone() };
        Some(self.store(Record::new(host, held.epoch, now + self.forget_after)))
    }

    fn store(&mut self, record: Record) -> Change {
        let (peer, state) = (record.peer(), record.host.state);
        tracing::debug!(host = record.host.name, address = %peer.address, state = state.as_str(), "the roster changed");
        self.digests[bucket(peer.id)] ^= record.digest;
        let old = self.records.insert(peer.id, record);
        self.digests[bucket(peer.id)] ^= old.as_ref().map_or(0, |old| old.digest);
        let was_up = old.filter(|old| old.host.state == State::Up).map(|old| old.peer());
        Change { gone: was_up.filter(|&old| state == State::Silent || old != peer), peer, state }
    }

    /// Forgets the hosts that have been silent for long enough.
    pub(crate) fn forget(&mut self, now: Instant) {
        self.records.retain(|&id, record| {
            let keep = record.host.state == State::Up || record.expires > now;
            if !keep {
                self.digests[bucket(id)] ^= record.digest;
            }
            keep
        });
    }
}
