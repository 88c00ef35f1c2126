//! Radix sort of the records of a root buffer, most significant digit first, on cached words of their keys.
//!
//! Each round skips the prefix that its keys share and caches their next seven bytes. A digit is made of only those
//! bits in which the words differ, so text with a small alphabet takes few passes.

use crate::key::Padded;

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

const MAX_DIGIT_BITS: u32 = 11;

/// Keys that take more rounds than this to tell apart are compared instead, which bounds the stack.
const MAX_ROUNDS: usize = 32;

/// Sorts `slots` by their keys in `bytes`. `spare` is as long as `slots`.
pub(crate) fn sort(bytes: &[u8], slots: &mut [Slot], spare: &mut [Slot]) {
    if !slots.is_sorted_by_key(|slot| slot.key(bytes).get()) {
        sort_from(bytes, slots, spare, 0, MAX_ROUNDS);
    }
}

/// Sorts keys that agree in their first `depth` bytes.
fn sort_from(bytes: &[u8], slots: &mut [Slot], spare: &mut [Slot], mut depth: usize, rounds: usize) {
    if slots.len() <= 2 || rounds == 0 {
        return slots.sort_unstable_by_key(|slot| slot.key_from(bytes, depth).get());
    }
    let mut prefix = slots[0].key_from(bytes, depth);
    for slot in &slots[1..] {
        prefix.len = prefix.shared_with(slot.key_from(bytes, depth));
        if prefix.len == 0 {
            break;
        }
    }
    depth += prefix.len;
    for slot in slots.iter_mut() {
        let rest = slot.key_from(bytes, depth);
        slot.word = rest.word(CACHED) | rest.len.min(CACHED + 1) as u64;
    }
    sort_words(slots, spare);
    for tied in slots.chunk_by_mut(|one, other| one.word == other.word) {
        if tied.len() > 1 && (tied[0].word & 0xff) as usize > CACHED {
            sort_from(bytes, tied, spare, depth + CACHED, rounds - 1);
        }
    }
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
