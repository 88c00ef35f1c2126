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

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn roster() -> Roster {
        let Entry { name, address, version, labels, .. } = entry("me", 0, 5, None);
        Roster::new(Host { id: Id::of(&name), name, address, version, labels, state: State::Up }, 5, HOUR)
    }

    fn entry(name: &str, denials: u64, incarnation: u64, silent_for: Option<Duration>) -> Entry {
        let (address, epoch) = (([192, 0, 2, incarnation as u8], 7946).into(), Epoch { denials, incarnation });
        Entry { name: name.into(), address, version: "1".into(), labels: BTreeMap::new(), epoch, silent_for }
    }

    #[test]
    fn the_order_of_news_does_not_matter() {
        let silent = Some(Duration::ZERO);
        let history = [(0, 1, None), (0, 1, silent), (0, 2, None), (0, 2, silent), (1, 2, None)];
        let history = history.map(|(denials, incarnation, silent_for)| entry("web", denials, incarnation, silent_for));
        for (n, later) in history.iter().enumerate() {
            for earlier in &history[..n] {
                let [forward, backward] = [[earlier, later], [later, earlier]].map(|news| {
                    let mut roster = roster();
                    for entry in news {
                        roster.merge(Instant::ZERO, entry.clone());
                    }
                    assert_eq!(roster.entry(Instant::ZERO, Id::of("web")).as_ref(), Some(later));
                    *roster.digests()
                });
                assert_eq!(forward, backward);
            }
        }
    }

    #[test]
    fn a_forgotten_host_leaves_no_trace_and_does_not_come_back() {
        let mut roster = roster();
        let alone = *roster.digests();
        roster.merge(Instant::ZERO, entry("web", 0, 1, Some(HOUR / 2)));
        assert_ne!(*roster.digests(), alone);
        roster.forget(Instant::ZERO + HOUR / 2);
        assert_eq!(roster.merge(Instant::ZERO + HOUR / 2, entry("web", 0, 1, Some(HOUR))), None);
        assert_eq!((roster.hosts().count(), *roster.digests()), (1, alone));
    }

    #[test]
    fn a_member_denies_all_but_a_later_run_that_is_up() {
        let mut roster = roster();
        let mut hear = |news| {
            roster.merge(Instant::ZERO, news);
            roster.entry(Instant::ZERO, Id::of("me")).unwrap()
        };
        assert_eq!(hear(entry("me", 0, 5, Some(Duration::ZERO))), entry("me", 1, 5, None));
        assert_eq!(hear(entry("me", 3, 4, None)), entry("me", 4, 5, None));
        assert_eq!(hear(entry("me", 9, 6, None)), entry("me", 4, 5, None));
        assert_eq!(hear(entry("me", 9, 6, Some(HOUR))), entry("me", 10, 5, None));
    }

    #[test]
    fn a_return_that_only_the_asker_knows_of_is_not_silence() {
        let mut roster = roster();
        roster.merge(Instant::ZERO, entry("web", 0, 1, Some(Duration::ZERO)));
        let mut seat = roster.seats(|host| host.name == "web").remove(0);
        assert!(roster.is_silent(&seat));
        seat.epoch.incarnation += 1;
        assert!(!roster.is_silent(&seat));
    }

    #[test]
    fn entries_over_the_limits_are_ignored() {
        let mut roster = roster();
        let wordy = Entry { version: "1".repeat(5000), ..entry("web", 0, 1, None) };
        for entry in [entry("", 0, 1, None), entry(&"n".repeat(256), 0, 1, None), wordy] {
            assert_eq!(roster.merge(Instant::ZERO, entry), None);
        }
    }
}
