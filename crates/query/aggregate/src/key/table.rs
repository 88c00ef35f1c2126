//! Numbering distinct keys.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::Keys;
use crate::number::first_word;

/// A table of more keys than this is unlikely to be in the processor's nearer caches.
const CACHED_KEYS: usize = 8 << 10;
/// How many keys are fetched from memory at once.
const FETCHED_AT_ONCE: usize = 128;

/// Gives each distinct key a number, from zero in order of arrival, so the numbers do not depend on the hash. A key
/// costs its bytes and 18 to 29 more. The owner empties the table long before 2^32 keys.
#[derive(Clone, Debug)]
pub struct KeyTable<S = FixedState> {
    keys: Keys,
    slots: HashTable<Slot>,
    hasher: S,
}

/// Holds the hash so that growing reads no key, and a mismatch seldom does.
#[derive(Clone, Copy, Debug)]
struct Slot {
    id: u32,
    hash: u32,
}

/// The table takes a bucket from the low bits and a tag from the high ones.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Most keys are a few words long, and a call to `memcmp` would cost more than comparing those.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() || !(8..=32).contains(&a.len()) {
        return a == b;
    }
    let last = a.len() - 8;
    let word = |key: &[u8], at: usize| first_word(&key[at..at + 8]);
    [0, last.min(8), last.min(16), last].iter().fold(0, |differing, &at| differing | word(a, at) ^ word(b, at)) == 0
}

impl KeyTable {
    pub fn new() -> Self {
        Self::with_seed(0)
    }

    /// A seed that whoever writes the keys cannot guess keeps them from choosing keys that collide.
    pub fn with_seed(seed: u64) -> Self {
        Self::with_hasher(FixedState::with_seed(seed))
    }
}

impl Default for KeyTable {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: BuildHasher> KeyTable<S> {
    pub fn with_hasher(hasher: S) -> Self {
        Self { keys: Keys::new(), slots: HashTable::new(), hasher }
    }

    #[inline(always)]
    fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key);
        let hash = hasher.finish();
        (hash >> 32 ^ hash) as u32
    }

    #[inline(always)]
    fn find_hashed(&self, key: &[u8], hash: u32) -> Option<u32> {
        let slot = self.slots.find(spread(hash), |slot| slot.hash == hash && is_same(self.key(slot.id), key))?;
        Some(slot.id)
    }

    #[inline(always)]
    fn intern_hashed(&mut self, key: &[u8], hash: u32) -> u32 {
        self.find_hashed(key, hash).unwrap_or_else(|| {
            let id = u32::try_from(self.keys.len()).expect("a table is emptied before it holds 2^32 keys");
            self.keys.push(key);
            self.slots.insert_unique(spread(hash), Slot { id, hash }, |slot| spread(slot.hash));
            id
        })
    }

    /// The number of `key`, if it has one.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.find_hashed(key, self.hash(key))
    }

    /// The number of `key`, which is the next one if the key is new.
    #[inline]
    pub fn intern(&mut self, key: &[u8]) -> u32 {
        self.intern_hashed(key, self.hash(key))
    }

    /// Replaces the contents of `ids` with the number of each key.
    pub fn intern_all(&mut self, keys: &Keys, ids: &mut Vec<u32>) {
        // Hashing first leaves a short loop, in which the cache misses of several keys overlap.
        ids.clear();
        ids.extend(keys.iter().map(|key| self.hash(key)));
        let mut keys = keys.iter();
        for hashes in ids.chunks_mut(FETCHED_AT_ONCE) {
            if self.len() > CACHED_KEYS {
                self.fetch(hashes);
            }
            hashes.iter_mut().zip(&mut keys).for_each(|(id, key)| *id = self.intern_hashed(key, *id));
        }
    }

    /// Brings the keys with these hashes into the cache. A look-up is a chain of misses: slot, place, bytes. Taking
    /// each link for many keys in turn lets the processor wait for them together.
    fn fetch(&self, hashes: &[u32]) {
        let mut places = [0; FETCHED_AT_ONCE];
        for (place, &hash) in places.iter_mut().zip(hashes) {
            *place = self.slots.find(spread(hash), |slot| slot.hash == hash).map_or(0, |slot| slot.id as usize);
        }
        let Keys { bytes, ends } = &self.keys;
        places.iter_mut().for_each(|place| *place = ends[*place]);
        let last_byte = |end: &usize| bytes.get(end.wrapping_sub(1)).copied().unwrap_or(0);
        std::hint::black_box(places.iter().map(last_byte).fold(0, |all, byte| all ^ byte));
    }

    #[inline]
    pub fn key(&self, id: u32) -> &[u8] {
        self.keys.get(id as usize)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.keys.size() + self.slots.allocation_size()
    }

    /// Forgets the keys and keeps the memory.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.slots.clear();
    }
}
