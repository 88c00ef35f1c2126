//! Numbering distinct keys.

use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU32;

use foldhash::fast::FixedState;

use super::keys::word_places;
use super::slots::Slots;
use super::{Keys, SCATTER};
use crate::number::first_word;

/// A table of more keys than this is unlikely to be in the processor's nearer caches.
const CACHED_KEYS: usize = 8 << 10;
/// How many keys are looked up together, at a bit of a word each.
const BATCH: usize = u64::BITS as usize;

/// Gives each distinct key a number, from zero in order of arrival, so the numbers do not depend on the hash. A key
/// costs its bytes and 19 to 30 more. The owner empties the table long before 2^32 keys.
#[derive(Clone, Debug)]
pub struct KeyTable<S = FixedState> {
    keys: Keys,
    slots: Slots,
    hasher: S,
}

#[inline(always)]
fn words(key: &[u8]) -> Option<[u64; 4]> {
    Some(word_places(key)?.map(|at| first_word(&key[at..at + 8])))
}

#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match words(a).zip(words(b)) {
            Some((a, b)) => (0..4).fold(0, |differing, word| differing | a[word] ^ b[word]) == 0,
            None => a == b,
        }
}

/// The places of the set bits, ascending.
#[inline(always)]
fn places(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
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
        Self { keys: Keys::new(), slots: Slots::default(), hasher }
    }

    #[inline(always)]
    fn hash(&self, key: &[u8]) -> NonZeroU32 {
        let mut hasher = self.hasher.build_hasher();
        match words(key) {
            Some([a, b, c, d]) => {
                hasher.write_u128(u128::from(a) << 64 | u128::from(b));
                hasher.write_u128(u128::from(c) << 64 | u128::from(d.wrapping_add(key.len() as u64)));
            }
            None => hasher.write(key),
        }
        // Without one more product, a few seeds in a thousand crowd consecutive numbers into neighbouring buckets.
        NonZeroU32::MIN | (hasher.finish().wrapping_mul(SCATTER) >> 32) as u32
    }

    #[inline(always)]
    fn find_hashed(&self, key: &[u8], hash: NonZeroU32) -> Option<u32> {
        self.slots.find(hash, |id| is_same(self.key(id), key))
    }

    #[inline(always)]
    fn intern_hashed(&mut self, key: &[u8], hash: NonZeroU32) -> u32 {
        if let Some(id) = self.find_hashed(key, hash) {
            return id;
        }
        let id = u32::try_from(self.keys.len()).expect("a table is emptied before it holds 2^32 keys");
        self.keys.push(key);
        self.slots.insert(hash, id);
        id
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
        ids.resize(keys.len(), 0);
        for (first, ids) in (0..).step_by(BATCH).zip(ids.chunks_mut(BATCH)) {
            self.intern_batch(|place| keys.get(first + place), ids);
        }
    }

    /// Each step is a short loop of its own, in which the cache misses of many keys overlap. Known keys and new ones
    /// are taken apart, since no processor can predict which comes next.
    #[inline(always)]
    fn intern_batch<'k>(&mut self, key: impl Fn(usize) -> &'k [u8], ids: &mut [u32]) {
        let hashes = &mut [NonZeroU32::MIN; BATCH][..ids.len()];
        hashes.iter_mut().enumerate().for_each(|(place, hash)| *hash = self.hash(key(place)));
        let is_large = self.len() > CACHED_KEYS;
        if is_large {
            self.slots.fetch(hashes);
        }
        let mut guessed = 0;
        for (place, (id, &hash)) in ids.iter_mut().zip(&*hashes).enumerate() {
            let has_guess;
            (has_guess, *id) = self.slots.guess(hash);
            guessed |= u64::from(has_guess) << place;
        }
        if is_large {
            self.fetch(ids);
        }
        let mut unknown = !guessed & u64::MAX >> (BATCH - ids.len());
        for place in places(guessed) {
            unknown |= u64::from(!is_same(self.key(ids[place]), key(place))) << place;
        }
        for place in places(unknown) {
            ids[place] = self.intern_hashed(key(place), hashes[place]);
        }
    }

    /// Brings keys into the cache: where they all lie, and then both ends of each.
    fn fetch(&self, ids: &[u32]) {
        let mut keys = [&[][..]; BATCH];
        keys.iter_mut().zip(ids).for_each(|(key, &id)| *key = self.key(id));
        let ends = |key: &[u8]| key.first().zip(key.last()).map_or(0, |(first, last)| first ^ last);
        std::hint::black_box(keys.into_iter().map(ends).fold(0, |all, byte| all ^ byte));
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
        self.keys.size() + self.slots.size()
    }

    /// Forgets the keys and keeps the memory.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.slots.clear();
    }
}
