//! The bytes of a section in, records out.

use super::{COLUMNS, Summary, Unpacker, VERSION, check_record, checksum, varint};
use crate::Error;
use crate::key::{KeyBuffer, Padded, SLACK, resize_exact};

/// One unpacked section and a place in it. It costs the section's unpacked size and its longest key.
///
/// Stepping trusts the lengths in the section, so a section from outside must pass [`Decoder::verify`] once.
#[derive(Default)]
pub(crate) struct Decoder {
    bytes: Vec<u8>,
    /// Where the next record starts in each column.
    next: [usize; COLUMNS],
    ends: [usize; COLUMNS],
    key: KeyBuffer,
    value_len: usize,
}

/// A column as it lies in a section.
#[derive(Clone, Copy, Default)]
struct Column<'a> {
    stored: &'a [u8],
    packed: bool,
    len: usize,
}

/// Takes a section off the front of `rest`, and returns its codec and columns.
fn parse<'a>(rest: &mut &'a [u8]) -> Result<(u8, [Column<'a>; COLUMNS]), Error> {
    const SHORT: Error = Error::Damaged("it is cut short");
    let section = *rest;
    let head = *rest.split_off_first().ok_or(SHORT)?;
    if head >> 4 != VERSION {
        return Err(Error::Version(head >> 4));
    }
    let mut columns = [Column::default(); COLUMNS];
    for column in &mut columns {
        let tagged = varint::take(rest)?;
        let (len, packed) = (tagged >> 1, tagged & 1 == 1);
        let stored_len = if packed { varint::take(rest)? } else { len };
        *column = Column { stored: rest.split_off(..stored_len).ok_or(SHORT)?, packed, len };
    }
    let sum = checksum(&section[..section.len() - rest.len()]);
    if rest.split_off(..sum.len()).ok_or(SHORT)? != sum {
        return Err(Error::Damaged("its checksum is wrong"));
    }
    Ok((head & 0xf, columns))
}

impl Decoder {
    /// Takes a section off the front of `block`, and unpacks it to at most `limit` bytes. The current key stays.
    pub(crate) fn load(&mut self, block: &mut &[u8], limit: usize, unpacker: &mut Unpacker) -> Result<(), Error> {
        let (codec, columns) = parse(block)?;
        let size: usize = columns.iter().map(|column| column.len).sum();
        if size > limit {
            return Err(Error::TooLarge { what: "an unpacked block", size, limit });
        }
        if self.bytes.len() < size + SLACK {
            self.bytes = Vec::new();
            resize_exact(&mut self.bytes, size + 2 * SLACK);
        }
        let mut at = 0;
        for (index, column) in columns.iter().enumerate() {
            let out = &mut self.bytes[at..at + column.len];
            if column.packed {
                unpacker.unpack(codec, column.stored, out)?;
            } else {
                out.copy_from_slice(column.stored);
            }
            self.next[index] = at;
            at += column.len;
            self.ends[index] = at;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.next[0] == self.ends[0]
    }

    pub(crate) fn skip_section(&mut self) {
        self.next = self.ends;
    }

    /// The first key of a section that was just loaded.
    pub(crate) fn first_key(&self) -> Padded<'_> {
        let len = varint::read(&self.bytes, &mut { self.next[1] });
        Padded { bytes: &self.bytes[self.next[2]..], len }
    }

    /// Moves to the next record. First it shows `look` the key before, how much of that stays, and what follows it.
    #[inline(always)]
    pub(crate) fn step<T>(&mut self, look: impl FnOnce(Padded<'_>, usize, Padded<'_>) -> T) -> T {
        let bytes = self.bytes.as_slice();
        let [shared_at, lengths_at, suffix_at, value_at] = &mut self.next;
        let shared = varint::read(bytes, shared_at);
        let suffix_len = varint::read(bytes, lengths_at) - shared;
        self.value_len = varint::read(bytes, lengths_at);
        let suffix = Padded { bytes: &bytes[*suffix_at..], len: suffix_len };
        let seen = look(self.key.padded(), shared, suffix);
        self.key.replace_from(shared, suffix);
        *suffix_at += suffix_len;
        *value_at += self.value_len;
        seen
    }

    #[inline]
    pub(crate) fn key(&self) -> Padded<'_> {
        self.key.padded()
    }

    #[inline]
    pub(crate) fn value(&self) -> Padded<'_> {
        Padded { bytes: &self.bytes[self.next[3] - self.value_len..], len: self.value_len }
    }

    /// Checks every length of a section that was just loaded, and that its keys ascend. Leaves the last in `key`.
    pub(crate) fn verify(&self, key: &mut Vec<u8>) -> Result<Summary, Error> {
        const MISMATCH: Error = Error::Damaged("its lengths do not match its columns");
        let [mut shares, mut lengths, mut suffixes, mut values] =
            std::array::from_fn(|column| &self.bytes[self.next[column]..self.ends[column]]);
        let unpacked = self.ends[COLUMNS - 1] as u32;
        let mut summary = Summary { unpacked, largest_section: unpacked, ..Summary::default() };
        key.clear();
        while !shares.is_empty() {
            let shared = varint::take(&mut shares)?;
            let (key_len, value_len) = (varint::take(&mut lengths)?, varint::take(&mut lengths)?);
            check_record(key_len + value_len)?;
            if shared > key.len().min(key_len) {
                return Err(MISMATCH);
            }
            let suffix = suffixes.split_off(..key_len - shared).ok_or(MISMATCH)?;
            values.split_off(..value_len).ok_or(MISMATCH)?;
            // Merging relies on `shared` being all that is shared, so the very next byte must be the greater one.
            if summary.records > 0 && suffix.first() <= key.get(shared) {
                return Err(Error::Disorder);
            }
            key.truncate(shared);
            key.extend_from_slice(suffix);
            summary.records += 1;
            summary.longest_key = summary.longest_key.max(key_len as u32);
        }
        let whole = summary.records > 0 && lengths.is_empty() && suffixes.is_empty() && values.is_empty();
        if whole { Ok(summary) } else { Err(MISMATCH) }
    }
}
