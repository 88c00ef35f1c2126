//! Finding the groups of narrow rows without encoding them.

use arrow::buffer::ScalarBuffer;

use super::SCATTER;
use super::column::{Column, INLINE, Values};

const SLOT_BITS: u32 = 10;
/// Marks a row with a text that is not inside its view. The bits below it mark NULL columns.
const LONG: u8 = 0x80;
/// Marks a slot that is in use.
const FILLED: u64 = 0x100;
/// How many batches go round the cache after one that mostly missed it.
const REST: u32 = 32;
/// A batch with fewer misses than this says too little about the next.
const TELLING_MISSES: usize = 256;

/// A direct-mapped cache from a row's raw words to its group, for rows of up to six words: a number is one, and a
/// short text two. Equal words mean equal keys; the converse need not hold. It takes 16 to 56 KiB once used.
#[derive(Clone, Debug, Default)]
pub(super) struct Cache {
    /// For each slot, the row's words, then its marks above its group.
    slots: Vec<u64>,
    width: usize,
    marks: Vec<u8>,
    resting: u32,
}

impl Cache {
    /// Fills `ids` with each row's group, asking `intern` for the rows that it has not seen. Returns false, having
    /// done nothing, if these columns are better served without it.
    pub(super) fn assign(&mut self, columns: &[Column], ids: &mut [u32], intern: impl FnMut(usize) -> u32) -> bool {
        if self.resting > 0 {
            self.resting -= 1;
            return false;
        }
        let misses = match self.split(columns, ids.len()).as_deref() {
            Some([a]) => self.probe([a], ids, intern),
            Some([a, b]) => self.probe([a, b], ids, intern),
            Some([a, b, c]) => self.probe([a, b, c], ids, intern),
            Some([a, b, c, d]) => self.probe([a, b, c, d], ids, intern),
            Some([a, b, c, d, e]) => self.probe([a, b, c, d, e], ids, intern),
            Some([a, b, c, d, e, f]) => self.probe([a, b, c, d, e, f], ids, intern),
            _ => {
                self.resting = REST;
                return false;
            }
        };
        if misses > TELLING_MISSES.max(ids.len() / 2) {
            self.resting = REST;
        }
        true
    }

    /// The columns as words, with each row's marks left in `self.marks`.
    fn split(&mut self, columns: &[Column], rows: usize) -> Option<Vec<ScalarBuffer<u64>>> {
        if columns.len() > LONG.trailing_zeros() as usize {
            return None;
        }
        self.marks.clear();
        self.marks.resize(rows, 0);
        let mut words = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            match &column.values {
                Values::Integer(values) => words.push(values.inner().clone().into()),
                Values::U64(values) => words.push(values.clone()),
                Values::Float(values) => words.push(values.inner().clone().into()),
                Values::View(texts) => {
                    let views = texts.views();
                    words.push(views.iter().map(|&view| view as u64).collect());
                    words.push(views.iter().map(|&view| (view >> 64) as u64).collect());
                    for (marks, &view) in self.marks.iter_mut().zip(views) {
                        *marks |= if view as u32 > INLINE as u32 { LONG } else { 0 };
                    }
                }
                _ => return None,
            }
            if let Some(nulls) = &column.nulls {
                (!nulls.inner()).set_indices().for_each(|row| self.marks[row] |= 1 << index);
            }
        }
        Some(words)
    }

    /// Returns how many rows missed.
    #[inline(never)]
    fn probe<const N: usize>(
        &mut self,
        words: [&ScalarBuffer<u64>; N],
        ids: &mut [u32],
        mut intern: impl FnMut(usize) -> u32,
    ) -> usize {
        if self.width != N {
            self.width = N;
            self.slots = vec![0; (N + 1) << SLOT_BITS];
        }
        let words = words.map(|words| &words[..ids.len()]);
        let marks = &self.marks[..ids.len()];
        let slots = &mut self.slots[..(N + 1) << SLOT_BITS];
        let mut misses = 0;
        for row in 0..ids.len() {
            let values: [u64; N] = std::array::from_fn(|index| words[index][row]);
            let mix = |hash: u64, value: &u64| (hash.rotate_left(26) ^ value).wrapping_mul(SCATTER);
            let hash = values.iter().fold(u64::from(marks[row]), mix);
            let slot = &mut slots[(hash >> (64 - SLOT_BITS)) as usize * (N + 1)..][..N + 1];
            let tag = FILLED | u64::from(marks[row]);
            if (0..N).all(|index| slot[index] == values[index]) && slot[N] >> 32 == tag {
                ids[row] = slot[N] as u32;
                continue;
            }
            misses += 1;
            ids[row] = intern(row);
            if marks[row] & LONG == 0 {
                slot[..N].copy_from_slice(&values);
                slot[N] = tag << 32 | u64::from(ids[row]);
            }
        }
        misses
    }

    pub(super) fn size(&self) -> usize {
        8 * self.slots.capacity() + self.marks.capacity()
    }

    pub(super) fn clear(&mut self) {
        self.slots.fill(0);
    }
}
