//! Which file is read next.
//!
//! Live files take turns, a chunk each. Rotated and packed files form a backlog that is read oldest first and one at
//! a time, so that a log's lines keep their order and only one file is being unpacked. The two alternate.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::entry::{Entry, Identity};

type Age = (Reverse<u32>, i64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Live,
    Backlog { age: Age, family: u64 },
}

/// The files that have something to be done, now or later.
#[derive(Default)]
pub(super) struct Turns {
    places: BTreeMap<Identity, Place>,
    /// It may still hold files that have left.
    live: VecDeque<Identity>,
    backlog: BTreeSet<(Age, Identity)>,
    /// How many files of each family are in the backlog.
    owing: HashMap<u64, usize>,
    is_backlogs_turn: bool,
    /// Files to be identified: live ones, and then rotated ones oldest first, as an orphan's heir is the next made.
    arrivals: BTreeSet<((bool, Reverse<u32>), Identity)>,
    alarms: BTreeSet<(Duration, Identity)>,
    /// Each file's alarm, and whether input is held back until then.
    sleeping: BTreeMap<Identity, (Duration, bool)>,
}

impl Turns {
    pub(super) fn is_idle(&self) -> bool {
        self.places.is_empty() && self.arrivals.is_empty()
    }

    pub(super) fn is_pending(&self, file: Identity) -> bool {
        self.places.contains_key(&file) || self.sleeping.get(&file).is_some_and(|alarm| alarm.1)
    }

    /// Each with whether it is only held back.
    pub(super) fn pending(&self) -> impl Iterator<Item = (Identity, bool)> {
        let held = self.sleeping.iter().filter(|(_, alarm)| alarm.1).map(|(&file, _)| (file, true));
        self.places.keys().chain(self.arrivals.iter().map(|(_, file)| file)).map(|&file| (file, false)).chain(held)
    }

    pub(super) fn arrive(&mut self, file: Identity, entry: &Entry) {
        self.arrivals.insert(((entry.kin.generation > 0, Reverse(entry.kin.generation)), file));
    }

    pub(super) fn next_arrival(&mut self) -> Option<Identity> {
        self.arrivals.pop_first().map(|(_, file)| file)
    }

    /// Gives a file a turn, unless it has one.
    pub(super) fn join(&mut self, file: Identity) {
        self.places.entry(file).or_insert_with(|| {
            self.live.push_back(file);
            Place::Live
        });
    }

    pub(super) fn join_backlog(&mut self, file: Identity, entry: &Entry, family: u64) {
        self.leave(file);
        // A deleted file cannot be held for long.
        let age = (Reverse(if entry.paths.is_empty() { u32::MAX } else { entry.kin.generation }), entry.modified);
        self.places.insert(file, Place::Backlog { age, family });
        self.backlog.insert((age, file));
        *self.owing.entry(family).or_default() += 1;
    }

    pub(super) fn leave(&mut self, file: Identity) {
        if let Some(Place::Backlog { age, family }) = self.places.remove(&file) {
            self.backlog.remove(&(age, file));
            match self.owing.get_mut(&family) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.owing.remove(&family)),
            }
        }
    }

    pub(super) fn is_in_backlog(&self, file: Identity) -> bool {
        matches!(self.places.get(&file), Some(Place::Backlog { .. }))
    }

    /// The file keeps its place until it leaves. One that is being `unpacked` is finished first.
    pub(super) fn next(&mut self, unpacked: Option<Identity>, family: impl Fn(Identity) -> u64) -> Option<Identity> {
        let oldest = unpacked.filter(|&file| self.is_in_backlog(file)).or(self.backlog.first().map(|&(_, file)| file));
        self.is_backlogs_turn ^= true;
        if self.is_backlogs_turn && oldest.is_some() {
            return oldest;
        }
        while let Some(file) = self.live.pop_front() {
            if self.places.get(&file) == Some(&Place::Live) {
                if self.owing.contains_key(&family(file)) {
                    self.live.push_back(file);
                    break;
                }
                return Some(file);
            }
        }
        oldest
    }

    /// Ends the turn of a file that has more to read.
    pub(super) fn again(&mut self, file: Identity) {
        if self.places.get(&file) == Some(&Place::Live) {
            self.live.push_back(file);
        }
    }

    pub(super) fn sleep(&mut self, file: Identity, until: Duration, holds_input: bool) {
        self.cancel_alarm(file);
        self.sleeping.insert(file, (until, holds_input));
        self.alarms.insert((until, file));
    }

    pub(super) fn cancel_alarm(&mut self, file: Identity) {
        if let Some((until, _)) = self.sleeping.remove(&file) {
            self.alarms.remove(&(until, file));
        }
    }

    pub(super) fn first_alarm(&self) -> Option<(Duration, Identity)> {
        self.alarms.first().copied()
    }
}
