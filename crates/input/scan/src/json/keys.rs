//! Recognising the wanted keys by the bytes just before a colon.

const BUCKETS: usize = 1024;

/// The eight bytes before `end`, the last of them highest.
#[inline(always)]
pub(super) fn tail(bytes: &[u8], end: usize) -> u64 {
    match bytes[..end].last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => bytes[..end].iter().fold(0, |tail, &byte| tail >> 8 | u64::from(byte) << 56),
    }
}

/// A key's bucket, from the two bytes before its closing quote and whatever their letter case.
#[inline(always)]
fn bucket(tail: u64) -> usize {
    let pair = (tail >> 40) as u32 & 0xdfdf;
    // An empty key has only its opening quote there, after a byte that varies.
    let pair = if pair >> 8 == u32::from(b'"' & 0xdf) { 0 } else { pair };
    (pair.wrapping_mul(0x9e37_79b1) >> (u32::BITS - BUCKETS.ilog2())) as usize
}

struct Key {
    /// The key between quotes, with nothing escaped.
    quoted: Vec<u8>,
    tail: u64,
    /// The bytes of `tail` that belong to `quoted`. For a key that cannot be written without escapes, none do.
    mask: u64,
    /// One more than the number of the bucket's next key, or 0.
    next: u32,
}

/// A set of numbered keys. Turning down a key that is not in it usually costs one load.
pub(super) struct Keys {
    keys: Vec<Key>,
    /// One more than the number of each bucket's first key, or 0.
    heads: Box<[u32; BUCKETS]>,
    /// The buckets of the keys whose letter case is free.
    any_case: Box<[bool; BUCKETS]>,
}

impl Default for Keys {
    fn default() -> Self {
        Self { keys: Vec::new(), heads: Box::new([0; BUCKETS]), any_case: Box::new([false; BUCKETS]) }
    }
}

impl Keys {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// Adds a key if it is new, and gives its number.
    pub(super) fn add(&mut self, name: &str, any_case: bool) -> usize {
        let quoted = format!("\"{name}\"").into_bytes();
        let tail = tail(&quoted, quoted.len());
        self.any_case[bucket(tail)] |= any_case;
        self.named(name.as_bytes()).unwrap_or_else(|| {
            let mask = if name.contains(['"', '\\']) { 0 } else { u64::MAX << (64 - 8 * quoted.len().min(8)) };
            let next = std::mem::replace(&mut self.heads[bucket(tail)], self.keys.len() as u32 + 1);
            self.keys.push(Key { quoted, tail, mask, next });
            self.keys.len() - 1
        })
    }

    /// The key that `before` ends with, quotes and all, which must have no escapes. Also whether it may be, in
    /// another letter case, one whose case is free.
    #[inline(always)]
    pub(super) fn ending(&self, tail: u64, before: &[u8]) -> (Option<usize>, bool) {
        let is_it = |key: &Key| tail & key.mask == key.tail && (key.quoted.len() <= 8 || before.ends_with(&key.quoted));
        (self.search(tail, is_it), self.any_case[bucket(tail)])
    }

    pub(super) fn named(&self, name: &[u8]) -> Option<usize> {
        let last = name[name.len().saturating_sub(2)..].iter();
        let tail = b"\"".iter().chain(last).chain(b"\"").fold(0, |tail, &byte| tail >> 8 | u64::from(byte) << 56);
        self.search(tail, |key| &key.quoted[1..key.quoted.len() - 1] == name)
    }

    #[inline(always)]
    fn search(&self, tail: u64, is_it: impl Fn(&Key) -> bool) -> Option<usize> {
        let mut link = self.heads[bucket(tail)];
        loop {
            let number = (link as usize).wrapping_sub(1);
            let key = self.keys.get(number)?;
            if is_it(key) {
                return Some(number);
            }
            link = key.next;
        }
    }
}
