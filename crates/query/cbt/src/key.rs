//! Comparing and copying short byte strings a word at a time, and ranges of keys.

use std::sync::Arc;

/// A bound between keys, shared by the nodes and the blocks that start at it.
pub(crate) type Key = Arc<[u8]>;

/// The keys from `from` up to, but without, `until`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub from: Key,
    pub until: Option<Key>,
}

impl Span {
    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.until.as_deref().is_none_or(|until| key < until)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        let ends_within = |until: &Key| other.until.as_ref().is_some_and(|end| end <= until);
        self.from <= other.from && self.until.as_ref().is_none_or(ends_within)
    }
}

/// Spare bytes at the end of a buffer, so that a short string in it moves in one copy of fixed size.
pub(crate) const SLACK: usize = 16;

/// The first `len` of `bytes`. The rest means nothing, but reading it saves a call to `memcpy` and its branches.
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a> {
    pub bytes: &'a [u8],
    pub len: usize,
}

impl<'a> Padded<'a> {
    #[inline(always)]
    pub(crate) fn exact(bytes: &'a [u8]) -> Self {
        Self { bytes, len: bytes.len() }
    }

    #[inline(always)]
    pub(crate) fn get(self) -> &'a [u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { bytes: &self.bytes[count..], len: self.len - count }
    }

    #[inline(always)]
    pub(crate) fn append_to(self, out: &mut Vec<u8>) {
        match self.bytes.first_chunk::<SLACK>() {
            Some(chunk) if self.len <= SLACK => {
                let end = out.len() + self.len;
                out.extend_from_slice(chunk);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.get()),
        }
    }

    /// The first eight bytes as a number that orders as they do, with zeros for those past `keep` or past the end.
    #[inline(always)]
    pub(crate) fn word(self, keep: usize) -> u64 {
        debug_assert!(keep < 8);
        let word = self.bytes.first_chunk().map_or_else(|| short_word(self.bytes), |chunk| u64::from_be_bytes(*chunk));
        word & !(u64::MAX >> (8 * self.len.min(keep)))
    }

    /// The number of leading bytes that two strings share.
    #[inline(always)]
    pub(crate) fn shared_with(self, other: Self) -> usize {
        let limit = self.len.min(other.len);
        let mut at = 0;
        while let (Some(ours), Some(theirs)) = (self.bytes[at..].first_chunk(), other.bytes[at..].first_chunk()) {
            let differing = u128::from_le_bytes(*ours) ^ u128::from_le_bytes(*theirs);
            if differing != 0 || at + 16 >= limit {
                return limit.min(at + differing.trailing_zeros() as usize / 8);
            }
            at += 16;
        }
        at + shared_bytewise(&self.get()[at..], &other.get()[at..])
    }
}

#[cold]
fn short_word(bytes: &[u8]) -> u64 {
    bytes.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum()
}

#[inline(never)]
fn shared_bytewise(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// The current key of a sorted sequence, which each next key overwrites from where the two differ.
#[derive(Default)]
pub(crate) struct KeyBuffer {
    bytes: Vec<u8>,
    len: usize,
}

impl KeyBuffer {
    #[inline(always)]
    pub(crate) fn padded(&self) -> Padded<'_> {
        Padded { bytes: &self.bytes, len: self.len }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Keeps the first `shared` bytes and puts `suffix` after them.
    #[inline(always)]
    pub(crate) fn replace_from(&mut self, shared: usize, suffix: Padded<'_>) {
        self.len = shared + suffix.len;
        if self.bytes.len() < self.len + SLACK {
            self.grow();
        }
        match suffix.bytes.first_chunk::<SLACK>() {
            Some(chunk) if suffix.len <= SLACK => self.bytes[shared..shared + SLACK].copy_from_slice(chunk),
            _ => self.bytes[shared..self.len].copy_from_slice(suffix.get()),
        }
    }

    #[cold]
    fn grow(&mut self) {
        resize_exact(&mut self.bytes, self.len + 2 * SLACK);
    }
}

/// Resizes without the doubling that would break a stated bound on memory.
pub(crate) fn resize_exact(buffer: &mut Vec<u8>, len: usize) {
    buffer.reserve_exact(len.saturating_sub(buffer.len()));
    buffer.resize(len, 0);
}
