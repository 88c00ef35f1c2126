use std::collections::BTreeMap;
use std::time::Duration;

use crate::Id;

/// Round trips that differ by less count as equal.
const NOTICEABLE: Duration = Duration::from_millis(5);

/// For each length of prefix shared with this node, and each next digit, one node. About 15 log₁₆ N entries.
#[derive(Debug)]
pub(crate) struct RoutingTable {
    me: Id,
    slots: BTreeMap<(u32, u8), Entry>,
}

#[derive(Debug)]
struct Entry {
    id: Id,
    round_trip: Option<Duration>,
}

impl Entry {
    /// A node that is known to be much quicker wins. Otherwise each node prefers the id most like its own, or all would
    /// pick the same few, which would then have to hand down most of their children in every tree.
    fn beats(&self, other: &Self, me: Id) -> bool {
        match self.round_trip.zip(other.round_trip) {
            Some((mine, theirs)) if mine.abs_diff(theirs) > mine.min(theirs).max(NOTICEABLE) => mine < theirs,
            _ => self.id.0 ^ me.0 < other.id.0 ^ me.0,
        }
    }
}

impl RoutingTable {
    pub(crate) fn new(me: Id) -> Self {
        Self { me, slots: BTreeMap::new() }
    }

    fn slot(&self, id: Id) -> (u32, u8) {
        let row = self.me.shared_digits(id);
        (row, id.digit(row))
    }

    /// The entry that shares at least one more digit with `key` than this node does.
    pub(crate) fn toward(&self, key: Id) -> Option<Id> {
        self.slots.get(&self.slot(key)).map(|entry| entry.id)
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.toward(id) == Some(id)
    }

    pub(crate) fn offer(&mut self, id: Id, round_trip: Option<Duration>) {
        let (slot, offered) = (self.slot(id), Entry { id, round_trip });
        if self.slots.get(&slot).is_none_or(|held| held.id == id || offered.beats(held, self.me)) {
            self.slots.insert(slot, offered);
        }
    }

    pub(crate) fn remove(&mut self, id: Id) {
        if self.contains(id) {
            self.slots.remove(&self.slot(id));
        }
    }

    /// For each slot of a row, the id that this node would like best.
    pub(crate) fn ideals(&self, row: u32) -> impl Iterator<Item = Id> {
        let shift = 124u32.checked_sub(4 * row);
        shift
            .into_iter()
            .flat_map(|shift| (1..16).map(move |flip| flip << shift))
            .map(|flip: u128| Id(self.me.0 ^ flip))
    }

    /// The entries that would fill the same row of `other`'s table.
    pub(crate) fn row_for(&self, other: Id) -> impl Iterator<Item = Id> {
        let row = self.me.shared_digits(other);
        self.slots.range((row, 0)..=(row, u8::MAX)).map(|(_, entry)| entry.id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        self.slots.values().map(|entry| entry.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(prefix: u128) -> Id {
        Id(prefix << 116)
    }

    #[test]
    fn each_hop_gains_a_digit() {
        let mut table = RoutingTable::new(id(0x123));
        for prefix in [0x900, 0x150, 0x127] {
            table.offer(id(prefix), None);
        }
        let hops = [0x9ff, 0x15f, 0x127, 0x160].map(|key| table.toward(id(key)));
        assert_eq!(hops, [Some(id(0x900)), Some(id(0x150)), Some(id(0x127)), None]);
    }

    #[test]
    fn a_slot_goes_to_the_clearly_quicker_node() {
        let mut table = RoutingTable::new(id(0));
        let mut offer = |prefix, millis| {
            table.offer(id(prefix), Some(Duration::from_millis(millis)));
            table.toward(id(0x900))
        };
        assert_eq!(offer(0x901, 40), Some(id(0x901)));
        assert_eq!(offer(0x902, 39), Some(id(0x901)));
        assert_eq!(offer(0x903, 5), Some(id(0x903)));
    }
}
