use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use bytes::Bytes;
use headwater_overlay::Id;
use serde::{Deserialize, Serialize};

use crate::digests::{Digests, digest, is_among};
use crate::stored::{Unreadable, seal, unseal};

const MAX_KEY_BYTES: usize = 1 << 10;
const MAX_VALUE_BYTES: usize = 2 << 20;
const MAX_BYTES: usize = 16 << 20;
/// What an entry is counted as, beside its key and its value.
const OVERHEAD: usize = 128;
const TAG: &[u8; 4] = b"HWMP";

/// A value of the [`Map`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versioned {
    /// The highest wins. Of two with one version, the same one wins everywhere.
    pub version: u64,
    pub value: Bytes,
    /// When it is removed, on the clock given to [`Member::expire`](crate::Member::expire).
    pub expires: Option<u64>,
}

/// Why a value cannot be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MapFull {
    #[error("a name of {0} bytes is over the limit of {MAX_KEY_BYTES}")]
    Key(usize),
    #[error("a definition of {0} bytes is over the limit of {MAX_VALUE_BYTES}")]
    Value(usize),
    #[error("the fleet's definitions have reached their limit of {} MiB; drop some jobs", MAX_BYTES >> 20)]
    Whole,
}

/// Orders the values of one key, without their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub version: u64,
    pub digest: u64,
}

#[derive(Debug)]
struct Slot {
    id: Id,
    stamp: Stamp,
    held: Versioned,
}

/// Bytes by key, of which every member has a copy: at most 16 MiB.
///
/// Maps that have seen the same values, in any order, are equal. Nothing is deleted but by a later value that expires.
#[derive(Debug, Default)]
pub struct Map {
    slots: BTreeMap<String, Slot>,
    digests: Digests,
    bytes: usize,
    /// Values that expire by this time are gone, and are not taken back.
    horizon: u64,
    pub(crate) is_reconciled: bool,
}

pub(crate) fn cost(key: &str, held: &Versioned) -> usize {
    key.len() + held.value.len() + OVERHEAD
}

impl Map {
    pub fn get(&self, key: &str) -> Option<&Versioned> {
        self.slots.get(key).map(|slot| &slot.held)
    }

    /// The entries whose keys begin with `prefix`, in order.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Versioned)> {
        let from = self.slots.range::<str, _>((Included(prefix), Unbounded));
        from.take_while(move |(key, _)| key.starts_with(prefix)).map(|(key, slot)| (key.as_str(), &slot.held))
    }

    /// Whether it has been found equal to some peer's since this member started.
    pub fn is_reconciled(&self) -> bool {
        self.is_reconciled
    }

    /// It changes whenever the contents do.
    pub fn digest(&self) -> u64 {
        self.digests.whole()
    }

    /// Everything in it, for [`Member::load_map`](crate::Member::load_map).
    pub fn export(&self) -> Bytes {
        seal(TAG, &self.under("").collect::<Vec<_>>())
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<(String, Versioned)>, Unreadable> {
        unseal(TAG, bytes)
    }

    /// Says whether `offered` has won.
    pub(crate) fn put(&mut self, key: &str, offered: Versioned) -> Result<bool, MapFull> {
        if key.len() > MAX_KEY_BYTES {
            return Err(MapFull::Key(key.len()));
        }
        if offered.value.len() > MAX_VALUE_BYTES {
            return Err(MapFull::Value(offered.value.len()));
        }
        let stamp = Stamp { version: offered.version, digest: digest(&(key, &offered)) };
        if !self.lacks(key, stamp) {
            return Ok(false);
        }
        if offered.expires.is_some_and(|expires| expires <= self.horizon) {
            // It still outranks what is held, which must go here as it has elsewhere.
            return Ok(self.remove(key));
        }
        if self.bytes - self.get(key).map_or(0, |held| cost(key, held)) + cost(key, &offered) > MAX_BYTES {
            return Err(MapFull::Whole);
        }
        self.remove(key);
        let id = Id::of(key);
        self.bytes += cost(key, &offered);
        self.digests.toggle(id, stamp.digest);
        self.slots.insert(key.to_owned(), Slot { id, stamp, held: offered });
        Ok(true)
    }

    fn remove(&mut self, key: &str) -> bool {
        let Some(slot) = self.slots.remove(key) else { return false };
        self.bytes -= cost(key, &slot.held);
        self.digests.toggle(slot.id, slot.stamp.digest);
        true
    }

    pub(crate) fn expire(&mut self, now: u64) {
        self.horizon = now;
        let expired = self.under("").filter(|(_, held)| held.expires.is_some_and(|expires| expires <= now));
        for key in expired.map(|(key, _)| key.to_owned()).collect::<Vec<_>>() {
            self.remove(&key);
        }
    }

    pub(crate) fn lacks(&self, key: &str, stamp: Stamp) -> bool {
        self.slots.get(key).is_none_or(|slot| slot.stamp < stamp)
    }

    pub(crate) fn digests(&self) -> &Digests {
        &self.digests
    }

    pub(crate) fn stamps_in(&self, buckets: u64) -> impl Iterator<Item = (String, Stamp)> {
        let slots = self.slots.iter().filter(move |(_, slot)| is_among(slot.id, buckets));
        slots.map(|(key, slot)| (key.clone(), slot.stamp))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(version: u64, value: impl Into<Bytes>) -> Versioned {
        Versioned { version, value: value.into(), expires: None }
    }

    #[test]
    fn the_order_of_values_does_not_matter() {
        let values = [value(1, "z"), value(2, "a"), value(2, "b")];
        let maps = [[0, 1, 2], [2, 1, 0], [1, 0, 2]].map(|order| {
            let mut map = Map::default();
            for n in order {
                map.put("job", values[n].clone()).unwrap();
            }
            assert_eq!(map.get("job").map(|held| held.version), Some(2));
            (map.export(), map.digests.clone(), map.bytes)
        });
        assert!(maps.iter().all(|map| *map == maps[0]));
    }

    #[test]
    fn an_expired_value_leaves_no_trace_and_takes_earlier_ones_with_it() {
        let tombstone = Versioned { expires: Some(10), ..value(2, "") };
        let (mut prompt, mut late) = (Map::default(), Map::default());
        assert_eq!(prompt.put("job", tombstone.clone()), Ok(true));
        assert_eq!(late.put("job", value(1, "old")), Ok(true));
        for map in [&mut prompt, &mut late] {
            map.expire(10);
            map.put("job", tombstone.clone()).unwrap();
            assert_eq!((map.get("job"), map.digests.whole(), map.bytes), (None, 0, 0));
        }
    }

    #[test]
    fn a_full_map_refuses_more_but_lets_a_value_shrink() {
        let mut map = Map::default();
        let large = Bytes::from(vec![0; MAX_VALUE_BYTES]);
        let refusal = (0..8).find_map(|n| map.put(&n.to_string(), value(1, large.clone())).err());
        assert_eq!((refusal, map.under("").count()), (Some(MapFull::Whole), 7));
        assert_eq!(map.put("0", value(2, "")), Ok(true));
        assert_eq!(map.put("7", value(1, large)), Ok(true));
        assert_eq!(map.put(&"k".repeat(1025), value(1, "")), Err(MapFull::Key(1025)));
    }
}
