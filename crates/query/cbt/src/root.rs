//! A root buffer: records as they came, uncompressed.

use crate::format::varint;
use crate::key::{Padded, SLACK};
use crate::sort::{Slot, sort};
use crate::writer::Partitioner;
use crate::{Error, Merge};

/// A record's slot, and the spare one for sorting.
const SLOT_COST: usize = 2 * size_of::<Slot>();

/// Records in the order of their arrival. Its allocations grow fourfold on demand, and together stay within its limit.
pub(crate) struct RootBuffer {
    limit: usize,
    /// The part of the limit that is allocated, divided between `bytes` and the slots.
    allocated: usize,
    /// Each record as its key, the length of its value, and its value.
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    spare: Vec<Slot>,
}

impl RootBuffer {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, allocated: 0, bytes: Vec::new(), slots: Vec::new(), spare: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Adds a record, unless there is no room for it. An empty buffer refuses only a record that is over its limit.
    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], value: &[u8]) -> bool {
        let size = key.len() + varint::MAX_LEN + value.len() + SLACK;
        let fits = size <= self.bytes.capacity() - self.bytes.len() && self.slots.len() < self.slots.capacity();
        if !fits && !self.grow(size) {
            return false;
        }
        self.slots.push(Slot::new(self.bytes.len(), key.len()));
        self.bytes.extend_from_slice(key);
        if let [byte] = *value {
            self.bytes.extend_from_slice(&[1, byte]);
        } else {
            varint::push(&mut self.bytes, value.len());
            self.bytes.extend_from_slice(value);
        }
        true
    }

    /// Allocates the next size up, divided in the proportion that the records so far call for.
    #[cold]
    fn grow(&mut self, size: usize) -> bool {
        let (bytes, slots) = (self.bytes.len() + size, self.slots.len() + 1);
        let needed = bytes + slots * SLOT_COST;
        if self.is_empty() {
            *self = Self::new(self.limit);
        }
        if needed > self.limit || self.allocated == self.limit {
            return false;
        }
        let mut allocated = self.limit;
        while allocated / 4 >= needed.max(self.allocated + 1).max(512) {
            allocated /= 4;
        }
        let slots = (slots as u64 * allocated as u64 / needed as u64) as usize;
        self.allocated = allocated;
        self.spare = Vec::new();
        set_capacity(&mut self.slots, slots);
        set_capacity(&mut self.bytes, allocated - slots * SLOT_COST);
        true
    }

    /// Sorts the records and writes them out, with equal keys merged. They stay until [`RootBuffer::clear`].
    pub(crate) fn write(&mut self, merge: &dyn Merge, out: &mut Partitioner) -> Result<(), Error> {
        if self.spare.len() < self.slots.len() {
            self.spare = Vec::new();
            self.spare = vec![Slot::default(); self.slots.len()];
        }
        let len = self.bytes.len();
        self.bytes.extend_from_slice(&[0; SLACK]);
        let mut previous = Padded::exact(&[]);
        let written = sort(&self.bytes, &mut self.slots, &mut self.spare, |batch| {
            write_sorted(&self.bytes, batch, &mut previous, merge, out)
        });
        self.bytes.truncate(len);
        written
    }

    /// Empties the buffer. If much of it went unused, the records have changed, and it is divided anew.
    pub(crate) fn clear(&mut self) {
        if self.bytes.len() + self.slots.len() * SLOT_COST < self.allocated / 4 * 3 {
            *self = Self::new(self.limit);
        }
        self.bytes.clear();
        self.slots.clear();
    }
}

fn set_capacity<T>(items: &mut Vec<T>, capacity: usize) {
    items.shrink_to(capacity);
    items.reserve_exact(capacity - items.len());
}

#[inline]
fn value_after(key: Padded<'_>) -> Padded<'_> {
    let mut at = key.len;
    let len = varint::read(key.bytes, &mut at);
    Padded { bytes: &key.bytes[at..], len }
}

/// Writes slots that are in order, and that follow the key `previous`.
fn write_sorted<'a>(
    bytes: &'a [u8],
    slots: &[Slot],
    previous: &mut Padded<'a>,
    merge: &dyn Merge,
    out: &mut Partitioner,
) -> Result<(), Error> {
    let mut keys = slots.iter().map(|slot| slot.key(bytes));
    let mut next = keys.next().map(|key| (key, previous.shared_with(key)));
    *previous = slots.last().map_or(*previous, |slot| slot.key(bytes));
    let mut merged = Vec::new();
    while let Some((key, shared)) = next {
        let mut repeated = false;
        loop {
            next = keys.next().map(|next| (next, key.shared_with(next)));
            // In ascending order, a key that is all prefix of the one before it is the same key.
            let Some((same, _)) = next.filter(|(next, shared)| next.len == *shared) else { break };
            if !std::mem::replace(&mut repeated, true) {
                merged.clear();
                value_after(key).append_to(&mut merged);
            }
            merge.merge(&mut merged, value_after(same).get())?;
        }
        out.push(shared, key, if repeated { Padded::exact(&merged) } else { value_after(key) })?;
    }
    Ok(())
}
