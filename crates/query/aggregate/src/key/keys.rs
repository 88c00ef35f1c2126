//! A list of keys.

/// The longest key that four words cover.
const COVERED: usize = 32;

/// Where four words lie that cover a key of the usual length. With them, it is copied, hashed or compared with no call,
/// and no branch on its length.
#[inline(always)]
pub(super) fn word_places(key: &[u8]) -> Option<[usize; 4]> {
    let last = key.len().checked_sub(8).filter(|_| key.len() <= COVERED)?;
    Some([0, last.min(8), last.min(16), last])
}

/// Keys side by side in one reusable buffer, at one word each beyond their bytes.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub(super) bytes: Vec<u8>,
    pub(super) ends: Vec<usize>,
}

impl Keys {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = self.ends.get(index.wrapping_sub(1)).copied().unwrap_or(0);
        &self.bytes[start..self.ends[index]]
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8]) {
        let Self { bytes, ends } = self;
        let start = bytes.len();
        match (key, word_places(key)) {
            (&[byte], _) => bytes.push(byte),
            (_, Some(places)) if bytes.capacity() - start >= COVERED => {
                bytes.extend_from_slice(&[0; COVERED]);
                places.into_iter().for_each(|at| bytes[start + at..][..8].copy_from_slice(&key[at..][..8]));
                bytes.truncate(start + key.len());
            }
            _ => bytes.extend_from_slice(key),
        }
        ends.push(start + key.len());
    }

    /// Adds the key that `write` appends.
    #[inline(always)]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.bytes.capacity() + size_of::<usize>() * self.ends.capacity()
    }

    /// Forgets the keys and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
