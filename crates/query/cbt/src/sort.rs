//! Radix sort of the records of a root buffer, most significant digit first, on cached words of their keys.
//!
//! Each round skips the prefix that its keys share and caches their next seven bytes. A digit is made of only those
//! bits in which the words differ, so text with a small alphabet takes few passes.

use crate::key::{Padded, SLACK};

/// A record of the buffer: where its key is, and the part of the key that is being sorted on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    /// Seven bytes of the key, then the number of bytes left from there, up to eight.
    word: u64,
    at: u32,
    key_len: u32,
}

impl Slot {
    #[inline]
    pub(crate) fn new(at: usize, key_len: usize) -> Self {
        Self { word: 0, at: at as u32, key_len: key_len as u32 }
    }

    #[inline]
    pub(crate) fn key(self, bytes: &[u8]) -> Padded<'_> {
        self.key_from(bytes, 0)
    }

    #[inline]
    fn key_from(self, bytes: &[u8], depth: usize) -> Padded<'_> {
        Padded { bytes: &bytes[self.at as usize + depth..], len: self.key_len as usize - depth }
    }
}

const CACHED: usize = 7;

/// Up to this many slots are sorted by insertion.
const FEW: usize = 24;

const MAX_DIGIT_BITS: u32 = 12;

/// Keys that take more rounds than this to tell apart are compared instead, which bounds the stack.
const MAX_ROUNDS: usize = 32;

/// About as many records as stay in the cache between being sorted and being written.
const BATCH: usize = 256;

/// Sorts `slots` by their keys in `bytes`, with the help of as many `spare` ones. [`SLACK`] follows the last record.
///
/// It hands them to `write` in order as it goes, while their records are in the cache. Equal keys are in one batch.
pub(crate) fn sort<E>(
    bytes: &[u8],
    slots: &mut [Slot],
    spare: &mut [Slot],
    mut write: impl FnMut(&[Slot]) -> Result<(), E>,
) -> Result<(), E> {
    if slots.is_sorted_by_key(|slot| slot.key(bytes).get()) {
        return write(slots);
    }
    let depth = sort_by_next_word(bytes, slots, spare, 0);
    let mut rest = slots;
    while let Some(&Slot { word, .. }) = rest.get(rest.len().min(BATCH).wrapping_sub(1)) {
        let start = rest.len().min(BATCH);
        let (batch, later) =
            rest.split_at_mut(start + rest[start..].iter().take_while(|slot| slot.word == word).count());
        fetch(bytes, batch);
        break_ties(bytes, batch, spare, depth, MAX_ROUNDS);
        write(batch)?;
        rest = later;
    }
    Ok(())
}

/// Brings records into the cache. With no branch on what is read, the processor overlaps dozens of the misses.
fn fetch(bytes: &[u8], slots: &[Slot]) {
    let touch = |slot: &Slot| {
        let (at, reach) = (slot.at as usize, slot.key_len as usize + SLACK);
        bytes[at] ^ bytes[at + reach / 2] ^ bytes[at + reach]
    };
    std::hint::black_box(slots.iter().map(touch).fold(0, |all, touched| all ^ touched));
}

/// Sorts each stretch of slots whose words are equal and whose keys go on, from `depth`.
fn break_ties(bytes: &[u8], slots: &mut [Slot], spare: &mut [Slot], depth: usize, rounds: usize) {
    for tied in slots.chunk_by_mut(|one, other| one.word == other.word) {
        if tied.len() == 1 || (tied[0].word & 0xff) as usize <= CACHED {
            continue;
        }
        if tied.len() == 2 || rounds == 0 {
            tied.sort_unstable_by_key(|slot| slot.key_from(bytes, depth).get());
        } else {
            let depth = sort_by_next_word(bytes, tied, spare, depth);
            break_ties(bytes, tied, spare, depth, rounds - 1);
        }
    }
}

/// Sorts keys that agree up to `depth` by the first word in which they do not, and returns where that word ends.
fn sort_by_next_word(bytes: &[u8], slots: &mut [Slot], spare: &mut [Slot], depth: usize) -> usize {
    let shared_prefix = |slots: &[Slot], step: usize| {
        let first = slots[0].key_from(bytes, depth);
        let shares = slots.iter().step_by(step).map(|slot| first.shared_with(slot.key_from(bytes, depth)));
        Padded { len: shares.min().unwrap_or(0), ..first }
    };
    // A sample nearly always finds the prefix, which saves a pass over the keys.
    let mut prefix = shared_prefix(slots, slots.len().div_ceil(32));
    while !cache_words(bytes, slots, depth, prefix) {
        prefix = shared_prefix(slots, 1);
    }
    // Keys that begin with a time mostly come in its order.
    if slots.len() <= FEW || !slots.is_sorted_by_key(|slot| slot.word) {
        sort_words(slots, spare);
    }
    depth + prefix.len + CACHED
}

/// Caches the word after `prefix`, unless some key does not have that prefix at `depth`.
fn cache_words(bytes: &[u8], slots: &mut [Slot], depth: usize, prefix: Padded<'_>) -> bool {
    let (short, expected) = (prefix.len <= CACHED, prefix.word(CACHED));
    for slot in slots {
        let rest = slot.key_from(bytes, depth);
        let agrees = if short { rest.word(prefix.len) == expected } else { prefix.shared_with(rest) == prefix.len };
        if !agrees || rest.len < prefix.len {
            return false;
        }
        let rest = rest.skip(prefix.len);
        slot.word = rest.word(CACHED) | rest.len.min(CACHED + 1) as u64;
    }
    true
}

/// The highest bits in which some words differ, gathered from up to three of their bytes.
struct Digit {
    /// Each is a shift to the right, and a mask for after it.
    fields: [(u32, u64); 3],
    bits: u32,
}

impl Digit {
    fn new(mut differing: u64, most_bits: u32) -> Self {
        let mut spans = [(0, 0); 3];
        let mut bits = 0;
        for span in &mut spans {
            if differing == 0 || bits == most_bits {
                break;
            }
            let top = differing.ilog2();
            let byte_start = top & !7;
            let bottom = byte_start + (differing >> byte_start).trailing_zeros();
            let width = (top + 1 - bottom).min(most_bits - bits);
            *span = (top + 1 - width, width);
            bits += width;
            differing &= (1 << byte_start) - 1;
        }
        let mut below = bits;
        let fields = spans.map(|(lowest, width)| {
            below -= width;
            (lowest - below, ((1 << width) - 1) << below)
        });
        Self { fields, bits }
    }

    #[inline]
    fn of(&self, word: u64) -> usize {
        self.fields.iter().fold(0, |digit, (shift, mask)| digit | word >> shift & mask) as usize
    }
}

fn sort_words(slots: &mut [Slot], spare: &mut [Slot]) {
    if slots.len() <= FEW {
        return insertion_sort(slots);
    }
    let first = slots[0].word;
    let differing = slots.iter().fold(0, |bits, slot| bits | slot.word ^ first);
    if differing == 0 {
        return;
    }
    let digit = Digit::new(differing, (slots.len().ilog2() + 2).min(MAX_DIGIT_BITS));
    let spare = &mut spare[..slots.len()];
    let mut ends = [0u32; 1 << MAX_DIGIT_BITS];
    let ends = &mut ends[..1 << digit.bits];
    for (slot, copy) in slots.iter().zip(spare.iter_mut()) {
        ends[digit.of(slot.word)] += 1;
        *copy = *slot;
    }
    let (mut total, mut largest) = (0, 0);
    for end in ends.iter_mut() {
        largest = largest.max(*end);
        total += std::mem::replace(end, total);
    }
    for slot in spare.iter() {
        let end = &mut ends[digit.of(slot.word)];
        slots[*end as usize] = *slot;
        *end += 1;
    }
    // Small buckets are left to one sweep of insertion over each stretch of them.
    let (mut unsorted, mut start) = (0, 0);
    if largest as usize > FEW {
        for end in ends.iter().map(|&end| end as usize) {
            if end - start > FEW {
                insertion_sort(&mut slots[unsorted..start]);
                sort_words(&mut slots[start..end], spare);
                unsorted = end;
            }
            start = end;
        }
    }
    insertion_sort(&mut slots[unsorted..]);
}

#[inline]
fn insertion_sort(slots: &mut [Slot]) {
    for next in 1..slots.len() {
        let slot = slots[next];
        let mut at = next;
        while at > 0 && slots[at - 1].word > slot.word {
            slots[at] = slots[at - 1];
            at -= 1;
        }
        slots[at] = slot;
    }
}
