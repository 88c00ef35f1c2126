//! From a hash to the numbers of the keys that have it.
//!
//! A general table keeps its tags apart from its entries, and branches between the two. Here both lie in one cache
//! line and a guess takes no branch, so the processor waits for the lines of a whole batch together.

use std::num::NonZeroU32;

use wide::u32x8;

const WIDTH: usize = 8;
/// The table doubles at this many keys for each bucket, so that few overflow.
const MOST_LOAD: usize = 6;
const VACANT: u32 = 0;

/// It fills from the front, and overflows into the next.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Bucket {
    hashes: [u32; WIDTH],
    ids: [u32; WIDTH],
}

impl Bucket {
    /// A bit for each place that holds `hash`.
    #[inline(always)]
    fn places_of(&self, hash: u32) -> u32 {
        u32x8::from_array(self.hashes).simd_eq(u32x8::splat(hash)).to_bitmask()
    }

    #[inline(always)]
    fn first_id(&self, places: u32) -> u32 {
        self.ids[places.trailing_zeros() as usize % WIDTH]
    }
}

/// Holds whole hashes, so that growing reads no key, and a mismatch seldom does.
#[derive(Clone, Debug, Default)]
pub(super) struct Slots {
    buckets: Vec<Bucket>,
    len: usize,
}

impl Slots {
    /// By the high bits, so that growing writes the new buckets in order.
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn after(&self, bucket: usize) -> usize {
        (bucket + 1) & (self.buckets.len() - 1)
    }

    /// Brings the buckets of these hashes into the cache.
    pub(super) fn fetch(&self, hashes: &[NonZeroU32]) {
        let first = |hash: &NonZeroU32| self.buckets.get(self.home(hash.get())).map_or(0, |bucket| bucket.hashes[0]);
        std::hint::black_box(hashes.iter().map(first).fold(0, |all, hash| all ^ hash));
    }

    /// Whether there is a likely number for `hash`, and that number or else any. It misses those that overflowed.
    #[inline(always)]
    pub(super) fn guess(&self, hash: NonZeroU32) -> (bool, u32) {
        let Some(bucket) = self.buckets.get(self.home(hash.get())) else { return (false, 0) };
        let places = bucket.places_of(hash.get());
        (places != 0, bucket.first_id(places))
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: NonZeroU32, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let mut at = self.home(hash.get());
        loop {
            let bucket = self.buckets.get(at)?;
            let mut places = bucket.places_of(hash.get());
            while places != 0 {
                if is_wanted(bucket.first_id(places)) {
                    return Some(bucket.first_id(places));
                }
                places &= places - 1;
            }
            if bucket.hashes[WIDTH - 1] == VACANT {
                return None;
            }
            at = self.after(at);
        }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, hash: NonZeroU32, id: u32) {
        if self.len == MOST_LOAD * self.buckets.len() {
            self.grow();
        }
        self.len += 1;
        self.place(hash.get(), id);
    }

    #[inline(always)]
    fn place(&mut self, hash: u32, id: u32) {
        let mut at = self.home(hash);
        while self.buckets[at].hashes[WIDTH - 1] != VACANT {
            at = self.after(at);
        }
        let bucket = &mut self.buckets[at];
        let place = bucket.places_of(VACANT).trailing_zeros() as usize % WIDTH;
        (bucket.hashes[place], bucket.ids[place]) = (hash, id);
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![Bucket::default(); (2 * self.buckets.len()).max(1)];
        for bucket in std::mem::replace(&mut self.buckets, doubled) {
            let filled = bucket.hashes.into_iter().zip(bucket.ids).take_while(|&(hash, _)| hash != VACANT);
            filled.for_each(|(hash, id)| self.place(hash, id));
        }
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Bucket>() * self.buckets.capacity()
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill(Bucket::default());
        self.len = 0;
    }
}
