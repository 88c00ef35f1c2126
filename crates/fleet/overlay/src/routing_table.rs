use std::collections::BTreeMap;
use std::time::Duration;

use crate::Id;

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
    /// Lower is better. Round trips compare by powers of two of a millisecond, so jitter changes nothing. Among equals
    /// each node prefers the id most like its own, or else all would pick the same few and load them.
    fn cost(&self, me: Id) -> (u32, u128) {
        let delay = self.round_trip.map_or(u32::MAX, |time| time.as_millis().max(1).ilog2());
        (delay, self.id.0 ^ me.0)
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
        if self.slots.get(&slot).is_none_or(|held| held.id == id || offered.cost(self.me) < held.cost(self.me)) {
            self.slots.insert(slot, offered);
        }
    }

    pub(crate) fn remove(&mut self, id: Id) {
        if self.contains(id) {
            self.slots.remove(&self.slot(id));
        }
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
