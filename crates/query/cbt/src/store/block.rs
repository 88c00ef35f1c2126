//! The handle to bytes in a store.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Place, Store};
use crate::Error;
use crate::host::lock;

/// Bytes in a [`Store`], in memory or on disk. Clones share them, and the last one dropped frees them.
#[derive(Clone)]
pub struct Block(Arc<Handle>);

struct Handle {
    store: Store,
    id: u64,
    len: u32,
    cost: u32,
}

impl Block {
    pub(super) fn new(store: Store, id: u64, len: usize, cost: usize) -> Self {
        Self(Arc::new(Handle { store, id, len: len as u32, cost: cost as u32 }))
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.0.len as usize
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// Replaces the contents of `out` with the block's bytes.
    pub fn read(&self, out: &mut Vec<u8>) -> Result<(), Error> {
        self.read_part(0..self.len(), out)
    }

    /// Only a whole block is checked against what was written to disk, so a part needs a checksum of its own.
    pub(crate) fn read_part(&self, part: Range<usize>, out: &mut Vec<u8>) -> Result<(), Error> {
        out.clear();
        out.reserve_exact(part.len());
        let shared = &*self.0.store.0;
        let table = lock(&shared.table);
        match (&table.places[&self.0.id], &shared.spill) {
            (Place::Small(bytes), _) => out.extend_from_slice(&bytes[part]),
            (Place::Paged(extents), _) => table.slabs.read(extents, part, out),
            (Place::Spilled(spilled), Some(spill)) => {
                // A spilled block never moves, and `self` keeps its pages from being reused.
                let spilled = spilled.clone();
                drop(table);
                let whole = part.len() == self.len();
                let read =
                    spill.read(&spilled, part, out).and_then(|()| if whole { spilled.check(out) } else { Ok(()) });
                read.inspect_err(|_| out.clear())?;
            }
            (Place::Spilled(_), None) => unreachable!("only a store with a disk spills"),
        }
        Ok(())
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Block").field("len", &self.len()).finish()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let shared = &*self.store.0;
        let mut table = lock(&shared.table);
        shared.vacate(&mut table, self.id);
        shared.refund(&mut table, self.cost as usize);
    }
}
