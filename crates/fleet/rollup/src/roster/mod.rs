use std::collections::BTreeMap;
use std::time::Duration;

use headwater_overlay::{Id, Instant, Peer, TICK};

use crate::config::{check_labels, check_name};
use crate::digests::{Digests, digest, is_among};
use crate::message::{Entry, Epoch, Seat};
use crate::{DropError, Host, State};

mod memory;
#[cfg(test)]
mod tests;

/// The most hosts in a fleet, silent ones included.
pub(crate) const MAX_HOSTS: usize = 20_000;

/// How long a departure is remembered, so that older news of the host does not bring it back.
const REMEMBER_DEPARTURE: Duration = Duration::from_secs(3600);
/// Ticks that a host has to deny its silence, from when this member heard of that or came to be in a majority. A side
/// that was cut off comes back with live hosts long overdue.
const GRACE: u32 = 30;

#[derive(Debug)]
struct Record {
    host: Host,
    epoch: Epoch,
    /// How long the host had been in its state when this was stored, and when that was.
    age: Duration,
    stored: Instant,
    /// Ticks since then in which this member was in a majority, in a row.
    witnessed: u32,
    /// It comes from this member's last run, and has no part in the digests.
    is_remembered: bool,
    digest: u64,
}

impl Record {
    fn new(host: Host, epoch: Epoch, age: Duration, stored: Instant) -> Self {
        let digest = digest(&(host.id, host.address, &host.version, &host.labels, epoch, host.state));
        Self { digest, host, epoch, age, stored, witnessed: 0, is_remembered: false }
    }

    /// Of two records of a host, the higher wins everywhere.
    fn rank(&self) -> (bool, Epoch, State, u64) {
        (!self.is_remembered, self.epoch, self.host.state, self.digest)
    }

    fn peer(&self) -> Peer {
        Peer { id: self.host.id, address: self.host.address, incarnation: self.epoch.incarnation }
    }

    fn age(&self, now: Instant) -> Duration {
        self.age.saturating_add(now.since(self.stored))
    }

    fn is_stale(&self, now: Instant) -> bool {
        !self.host.state.is_expected() && self.age(now) >= REMEMBER_DEPARTURE
    }
}

/// What became of a host's record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    /// The run that was up and is not any more.
    pub gone: Option<Peer>,
    pub peer: Peer,
    pub host: Host,
    pub was: Option<State>,
}

/// Every member of the fleet, this one too. Rosters that have seen the same entries, in any order, are equal.
#[derive(Debug)]
pub(crate) struct Roster {
    me: Id,
    forget_after: Duration,
    records: BTreeMap<Id, Record>,
    digests: Digests,
    /// Ticks for which remembered hosts are still kept as such.
    suspense: Option<u32>,
}

impl Roster {
    pub(crate) fn new(me: Host, incarnation: u64, forget_after: Duration) -> Self {
        let mut roster =
            Self { me: me.id, forget_after, records: BTreeMap::new(), digests: Digests::default(), suspense: None };
        roster.store(Record::new(me, Epoch { denials: 0, incarnation }, Duration::ZERO, Instant::ZERO));
        roster
    }

    fn expected(&self) -> impl Iterator<Item = &Record> {
        self.records.values().filter(|record| record.host.state.is_expected())
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.expected().map(|record| &record.host)
    }

    pub(crate) fn host(&self, id: Id) -> Option<&Host> {
        self.records.get(&id).map(|record| &record.host)
    }

    /// The run that is up under this id.
    pub(crate) fn holder(&self, id: Id) -> Option<Peer> {
        self.records.get(&id).filter(|record| record.host.state == State::Up).map(Record::peer)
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
        let mut seats: Vec<Seat> = self.expected().filter(|record| include(&record.host)).map(seat).collect();
        seats.sort_by(|a, b| a.name.cmp(&b.name));
        seats
    }

    /// Brings a seat up to date with a host that has come back, perhaps elsewhere, or has been forgotten.
    pub(crate) fn refresh(&self, seat: &mut Seat) {
        match self.records.get(&Id::of(&seat.name)) {
            Some(Record { host, epoch, .. }) if host.state == State::Up => {
                (seat.address, seat.epoch, seat.is_up) = (host.address, *epoch, true)
            }
            Some(_) => {}
            None => seat.is_up = false,
        }
    }

    /// Whether the host has gone since the seat was made. The asker may know of a return that this member does not.
    pub(crate) fn is_silent(&self, seat: &Seat) -> bool {
        let record = self.records.get(&Id::of(&seat.name)).filter(|record| !record.is_remembered);
        record.is_some_and(|record| record.host.state != State::Up && record.epoch >= seat.epoch)
    }

    pub(crate) fn digests(&self) -> &Digests {
        &self.digests
    }

    /// The ids in the buckets whose bits are set.
    pub(crate) fn ids_in(&self, buckets: u64) -> impl Iterator<Item = Id> {
        self.records.keys().copied().filter(move |&id| is_among(id, buckets))
    }

    pub(crate) fn entry(&self, now: Instant, id: Id) -> Option<Entry> {
        let record = self.records.get(&id).filter(|record| !record.is_remembered)?;
        let Host { name, address, version, labels, state, .. } = record.host.clone();
        let age = if state == State::Up { Duration::ZERO } else { record.age(now) };
        Some(Entry { name, address, version, labels, epoch: record.epoch, state, age })
    }

    /// Takes in what a peer says, if it is news.
    pub(crate) fn merge(&mut self, now: Instant, entry: Entry) -> Option<Change> {
        let Entry { name, address, version, labels, epoch, state, age } = entry;
        check_name(&name).and(check_labels(&labels, &version)).ok()?;
        let id = Id::of(&name);
        let said = Record::new(Host { name, id, address, version, labels, state }, epoch, age, now);
        match self.records.get(&id) {
            Some(held) if held.rank() >= said.rank() => None,
            // A later run under this name keeps it while it is up, or two would take it from each other for ever.
            Some(held) if id == self.me => (state != State::Up || epoch.incarnation <= held.epoch.incarnation)
                .then(|| Epoch { denials: epoch.denials.saturating_add(1), ..held.epoch })
                .map(|epoch| Record::new(held.host.clone(), epoch, Duration::ZERO, now))
                .map(|denial| self.store(denial)),
            Some(_) => Some(self.store(said)),
            None => (!said.is_stale(now) && self.make_room(now, state)).then(|| self.store(said)),
        }
    }

    /// A full roster gives up its oldest departure for a host that is expected.
    fn make_room(&mut self, now: Instant, state: State) -> bool {
        if self.records.len() >= MAX_HOSTS && state.is_expected() {
            let departed = self.records.values().filter(|record| !record.host.state.is_expected());
            if let Some(oldest) = departed.max_by_key(|record| record.age(now)).map(|record| record.host.id) {
                self.remove(oldest);
            }
        }
        self.records.len() < MAX_HOSTS
    }

    /// Marks `peer` silent, if that is the run which is held to be up.
    pub(crate) fn silence(&mut self, now: Instant, peer: Peer) -> Option<Change> {
        self.holder(peer.id).filter(|&holder| holder == peer)?;
        self.declare(now, peer.id, State::Silent)
    }

    pub(crate) fn drop_host(&mut self, now: Instant, id: Id) -> Result<Option<Change>, DropError> {
        match self.host(id).ok_or(DropError::Unknown)?.state {
            State::Up => Err(DropError::IsUp),
            _ => Ok(self.declare(now, id, State::Dropped)),
        }
    }

    /// Moves a host on to a later state in its epoch.
    pub(crate) fn declare(&mut self, now: Instant, id: Id, state: State) -> Option<Change> {
        let held = self.records.get(&id).filter(|held| held.host.state < state)?;
        Some(self.store(Record::new(Host { state, ..held.host.clone() }, held.epoch, Duration::ZERO, now)))
    }

    fn store(&mut self, record: Record) -> Change {
        let (peer, host) = (record.peer(), record.host.clone());
        tracing::debug!(host = host.name, address = %peer.address, state = host.state.as_str(), "the roster changed");
        let old = self.remove(peer.id);
        self.digests.toggle(peer.id, record.digest);
        self.records.insert(peer.id, record);
        let was = old.as_ref().filter(|old| !old.is_remembered).map(|old| old.host.state);
        let was_up = old.filter(|old| old.host.state == State::Up).map(|old| old.peer());
        Change { gone: was_up.filter(|&old| host.state != State::Up || old != peer), peer, host, was }
    }

    fn remove(&mut self, id: Id) -> Option<Record> {
        self.records.remove(&id).inspect(|old| self.digests.toggle(id, old.digest))
    }

    /// Whether the hosts that are up are more than half of those expected, or half with the first name among them. Of
    /// the sides of a partition, at most one is.
    fn is_majority(&self) -> bool {
        let (up, expected) = (self.up().count(), self.hosts().count());
        let first = || self.hosts().min_by_key(|host| &host.name);
        2 * up > expected || (2 * up == expected && first().is_some_and(|host| host.state == State::Up))
    }

    /// Times out the hosts that have been silent for long enough, and forgets old departures.
    pub(crate) fn tick(&mut self, now: Instant) -> Vec<Change> {
        let mut changes = self.settle_memory(now);
        if self.records.values().all(|record| record.host.state == State::Up) {
            return changes;
        }
        let (is_majority, grace) = (self.is_majority(), self.forget_after.min(TICK * GRACE));
        let (mut overdue, mut stale) = (Vec::new(), Vec::new());
        for (&id, record) in &mut self.records {
            record.witnessed = if is_majority { GRACE.min(record.witnessed + 1) } else { 0 };
            let is_overdue = is_majority && TICK * record.witnessed >= grace && record.age(now) >= self.forget_after;
            overdue.extend((record.host.state == State::Silent && !record.is_remembered && is_overdue).then_some(id));
            stale.extend(record.is_stale(now).then_some(id));
        }
        stale.into_iter().for_each(|id| drop(self.remove(id)));
        changes.extend(overdue.into_iter().filter_map(|id| self.declare(now, id, State::TimedOut)));
        changes
    }
}
