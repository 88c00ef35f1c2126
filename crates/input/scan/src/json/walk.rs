//! Checking one object's structure, and noting where its wanted keys are.

use super::Chunk;
use super::keys::{self, Keys};
use crate::kernel::marked;

/// Brackets nested deeper than this make a record malformed.
const DEEPEST: u32 = u64::BITS;

pub(super) struct Walk<'a> {
    pub keys: &'a Keys,
    /// Marks: for each key its last colon; then a colon whose key may be a wanted one in another letter case; and
    /// then the opening brace.
    pub slots: &'a mut [u32],
    /// Takes the colons of the keys that are not wanted.
    pub others: Option<&'a mut Vec<usize>>,
}

impl Walk<'_> {
    /// The mark that closes the object which opens at `open`, if it is well formed.
    #[inline(always)]
    pub(super) fn object(mut self, chunk: Chunk<'_>, open: usize, multiline: bool) -> Option<usize> {
        let Chunk { bytes, marks } = chunk;
        let start = chunk.position(open);
        if !bytes[start..].starts_with(b"{\"") && !opens_otherwise(chunk, start) {
            return None;
        }
        self.slots[self.slots.len() - 1] = open as u32;
        // A bit for each open bracket, set for an array.
        let (mut depth, mut arrays) = (1, 0u64);
        let (mut index, mut after_escape) = (open, 0);
        loop {
            index += 1;
            let mark = *marks.get(index)?;
            let byte = marked(bytes, mark);
            if byte == b':' {
                let tail = keys::tail(bytes, mark as usize);
                if tail >> 56 != u64::from(b'"') || index == after_escape {
                    let key = unusual_key(self.keys, chunk, index)?;
                    if depth == 1 {
                        self.note_key(key, true, index);
                    }
                } else if depth == 1 {
                    let (key, is_suspect) = self.keys.ending(tail, &bytes[..mark as usize]);
                    self.note_key(key, is_suspect, index);
                }
            } else if byte | 0x20 == b'}' {
                if (arrays & 1 == 1) != (byte == b']') {
                    return None;
                }
                (depth, arrays) = (depth - 1, arrays >> 1);
                if depth == 0 {
                    return Some(index);
                }
            } else if byte | 0x20 == b'{' {
                if depth == DEEPEST {
                    return None;
                }
                (depth, arrays) = (depth + 1, arrays << 1 | u64::from(byte == b'['));
            } else if byte == b'\\' {
                after_escape = index + 1;
            } else if !multiline {
                return None;
            }
        }
    }

    #[inline(always)]
    fn note_key(&mut self, key: Option<usize>, is_suspect: bool, colon: usize) {
        if is_suspect {
            self.slots[self.keys.len()] = colon as u32;
        }
        match (key, &mut self.others) {
            (Some(key), _) => self.slots[key] = colon as u32,
            (None, Some(others)) => others.push(colon),
            (None, None) => {}
        }
    }
}

/// Looks up a key that has space before its colon or may have escapes. `None` if there is no key at all.
#[cold]
fn unusual_key(keys: &Keys, chunk: Chunk<'_>, colon: usize) -> Option<Option<usize>> {
    chunk.key(colon).map(|key| keys.named(&key))
}

/// Whether an empty object starts here, or one with space before its first key.
fn opens_otherwise(chunk: Chunk<'_>, start: usize) -> bool {
    chunk.bytes[start..].starts_with(b"{") && matches!(chunk.next_visible(start + 1).1, b'"' | b'}')
}
