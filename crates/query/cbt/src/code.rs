//! Offset-value codes: numbers that stand in for keys in a merge.
//!
//! A key is read as words of six bytes, the last of them not full. Its code says in which word it first differs from a
//! smaller key, its base, and what it has there. Codes with one base order as their keys do, and the greater of two
//! unequal codes stays right with the other's key as its base. So a long shared prefix is never compared again.

use crate::key::Padded;

const WORD: usize = 6;

/// A code is 13 bits that fall as the word's index rises, the word's 48 bits, and 3 bits for how many bytes it has.
const INDEX_SHIFT: u32 = 51;

/// Keys that agree with their base up to this word all get the code [`FAR`], and are told apart as ties.
const LAST_INDEX: usize = (1 << 13) - 3;

const FAR: u64 = 1 << INDEX_SHIFT | WORD as u64;

/// The code of a key that equals its base.
pub(crate) const EQUAL: u64 = 0;

/// The code of an input that has no more records.
pub(crate) const SPENT: u64 = u64::MAX << 3;

#[inline(always)]
fn pack(index: usize, word: u64, bytes_left: usize) -> u64 {
    ((LAST_INDEX + 1 - index) as u64) << INDEX_SHIFT | word >> 16 << 3 | bytes_left.min(WORD) as u64
}

#[inline(always)]
fn index(code: u64) -> usize {
    LAST_INDEX + 1 - (code >> INDEX_SHIFT) as usize
}

/// The code of a key that has `shared` bytes in common with its base, and is greater.
pub(crate) fn of(key: Padded<'_>, shared: usize) -> u64 {
    at_word(key, shared / WORD)
}

#[inline(always)]
fn at_word(key: Padded<'_>, index: usize) -> u64 {
    if index >= LAST_INDEX {
        return FAR;
    }
    let rest = key.skip(index * WORD);
    pack(index, rest.word(WORD), rest.len)
}

/// [`of`] the key made of `shared` bytes of `base` and then `suffix`. Reading a word of that key just after it was
/// put together would stall the processor, as the word spans two writes.
#[inline(always)]
pub(crate) fn of_next(base: Padded<'_>, shared: usize, suffix: Padded<'_>) -> u64 {
    if shared >= LAST_INDEX * WORD {
        return FAR;
    }
    let (index, kept) = (shared / WORD, shared % WORD);
    let head = Padded { bytes: &base.bytes[shared - kept..], len: kept };
    pack(index, head.word(WORD) | suffix.word(WORD) >> (8 * kept), kept + suffix.len)
}

/// How many bytes a key of this code is known to share with its base.
#[inline(always)]
pub(crate) fn agreed(code: u64) -> usize {
    index(code) * WORD
}

/// Of two keys with the code `tied`: whether the first wins, and the loser's code with the winner as its base.
#[inline(always)]
pub(crate) fn break_tie<'a>(mut tied: u64, keys: impl Fn() -> (Padded<'a>, Padded<'a>)) -> (bool, u64) {
    // A word that is not full ends its key. `EQUAL` and `SPENT` look like such words.
    while tied & 7 == WORD as u64 {
        let (one, other) = keys();
        if tied == FAR {
            return break_far_tie(one.get(), other.get());
        }
        let (one, other) = (at_word(one, index(tied) + 1), at_word(other, index(tied) + 1));
        if one != other {
            return (one < other, one.max(other));
        }
        tied = one;
    }
    (true, if tied == SPENT { SPENT } else { EQUAL })
}

#[cold]
fn break_far_tie(one: &[u8], other: &[u8]) -> (bool, u64) {
    let order = one.cmp(other);
    (order.is_le(), if order.is_eq() { EQUAL } else { FAR })
}
