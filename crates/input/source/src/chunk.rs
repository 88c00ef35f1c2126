//! What a reader is handed, and the buffer that it arrives in.

use std::ops::Range;
use std::sync::Arc;

use headwater_model::{Budget, OverBudget, Reservation};

/// How far past a chunk's end the first read goes, so that the last line rarely needs a second.
pub(crate) const OVERREAD: usize = 2 << 10;
pub(crate) const CACHE_LINE: usize = 64;

/// The sizes that bound reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes in an ordinary chunk. The default leaves room for its columns in a core's own cache.
    pub chunk: usize,
    /// The longest record that is read. It must be well above `chunk`.
    pub record: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { chunk: 256 << 10, record: 17 << 20 }
    }
}

/// Where the records of one input begin and end.
pub trait Framing: Send + Sync {
    /// Whether every line end ends a record and there is no preamble, so that reading can start anywhere.
    fn is_lines(&self) -> bool;

    /// How many bytes of the [head](crate::Glimpse::head) come before the first record.
    fn preamble(&self) -> usize;

    /// The length of the longest run of whole records at the start of `bytes`.
    fn whole(&self, bytes: &[u8]) -> usize;

    /// Whether records can be found again on the line after one that never ends.
    fn recovers_at_next_line(&self) -> bool;
}

/// Input that was given up, just after a chunk's records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// One line began a record longer than [`Limits::record`].
    LongRecord,
    /// The rest of the input could not be read, for this reason.
    Unreadable(String),
    /// Followed input was gone before it could be read, in this way.
    Gap(String),
}

/// A run of whole records, perhaps none, in a reader's [`ChunkBuffer`].
pub struct Chunk<F> {
    /// Unique in a scan. In an ordered one, dense from 0 in the order of the input.
    pub sequence: u64,
    /// Which of the scan's inputs it is from.
    pub input: usize,
    /// Its place among that input's chunks, dense from 0.
    pub index: u64,
    /// Where it starts in the input, after unpacking.
    pub offset: u64,
    /// Where it lies in the buffer.
    pub range: Range<usize>,
    /// `None` if the input could not be opened.
    pub framing: Option<Arc<F>>,
    pub loss: Option<Loss>,
}

/// What one read put in the buffer.
pub(crate) struct Filled {
    pub offset: u64,
    pub range: Range<usize>,
    pub loss: Option<Loss>,
}

/// One reader's reused memory. It grows for a long record, and shrinks again after it.
pub struct ChunkBuffer {
    /// Always initialised to its full length. A caller may take it away; the next read then makes another.
    pub bytes: Vec<u8>,
    reservation: Reservation,
}

impl ChunkBuffer {
    pub fn new(budget: &Budget) -> Self {
        Self { bytes: Vec::new(), reservation: budget.empty_reservation("a chunk of input") }
    }

    /// Makes it the size for an ordinary chunk. The contents are arbitrary.
    pub(crate) fn reset(&mut self, limits: Limits) -> Result<(), OverBudget> {
        let size = limits.chunk + OVERREAD + CACHE_LINE;
        if self.bytes.len() != size {
            self.bytes = Vec::new();
            self.reservation.resize(size)?;
            self.bytes = vec![0; size];
        }
        Ok(())
    }

    pub(crate) fn grow_to(&mut self, size: usize) -> Result<(), OverBudget> {
        if size > self.bytes.len() {
            self.reservation.resize(size)?;
            self.bytes.reserve_exact(size - self.bytes.len());
            self.bytes.resize(size, 0);
        }
        Ok(())
    }

    /// Removes the NULs that truncation left at the start of `range`, and says how many there were.
    pub(crate) fn drop_leading_nuls(&mut self, range: Range<usize>) -> usize {
        let nuls = leading_nuls(&self.bytes[range.clone()]);
        if nuls > 0 {
            self.bytes.copy_within(range.start + nuls..range.end, range.start);
        }
        nuls
    }
}

pub(crate) fn leading_nuls(bytes: &[u8]) -> usize {
    let by_blocks = bytes.as_chunks::<64>().0.iter().take_while(|&block| block == &[0; 64]).count() * 64;
    by_blocks + bytes[by_blocks..].iter().take_while(|&&byte| byte == 0).count()
}
