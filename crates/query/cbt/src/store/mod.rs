//! Where compressed blocks live: in memory while the host grants it, and on disk when not.

mod block;
mod pages;
mod slabs;
mod spill;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

pub use self::block::Block;
use self::pages::Extent;
use self::slabs::Slabs;
use self::spill::{Spill, Spilled};
use crate::host::lock;
use crate::{Disk, Error, Memory};

/// What it costs to keep track of a block, here and in a run's index, with the allocator's headers.
const BOOKKEEPING: usize = 304;

/// A block no longer than its own bookkeeping gains nothing from pages or from the disk.
const SMALL: usize = BOOKKEEPING;

/// The bookkeeping that may go ungranted, so that spilling can go on at a moment when no memory at all is free.
const OVERDRAFT: usize = 256 << 10;

const MAX_BLOCK: usize = 1 << 30;

/// The home of the blocks of any number of trees and runs. A process needs one; clones share it.
///
/// It takes memory in slabs of 256 KiB, cut into pages of 512 bytes, so what [`Memory`] is told is what the
/// allocator was asked for. Each block also costs about 300 bytes of bookkeeping, which never leaves memory, and
/// nor does a block shorter than that. A store that has a disk may run up to 256 KiB of these ahead of its grants.
///
/// ```
/// let store = headwater_cbt::Store::unbounded();
/// let block = store.put(b"any bytes")?;
/// let mut bytes = Vec::new();
/// block.read(&mut bytes)?;
/// assert_eq!(bytes, b"any bytes");
/// drop(block);
/// assert_eq!(store.resident_bytes(), 0);
/// # Ok::<(), headwater_cbt::Error>(())
/// ```
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    memory: Arc<dyn Memory>,
    spill: Option<Spill>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    slabs: Slabs,
    places: BTreeMap<u64, Place>,
    /// The id and length of each block in the slabs, by its highest extent. Eviction empties slabs from the top.
    paged: BTreeMap<u32, (u64, usize)>,
    next_id: u64,
    bookkeeping: usize,
    /// The part of `bookkeeping` that the host has granted.
    granted: usize,
}

enum Place {
    Small(Box<[u8]>),
    Paged(Box<[Extent]>),
    Spilled(Spilled),
}

struct Unlimited;

impl Memory for Unlimited {
    fn take(&self, _: usize) -> bool {
        true
    }

    fn give_back(&self, _: usize) {}
}

impl Store {
    /// A store that keeps everything in memory.
    pub fn unbounded() -> Self {
        Self::new(Arc::new(Unlimited), None)
    }

    /// A store that asks `memory` first, and then uses the disk up to the given length (at most 2 TiB).
    pub fn new(memory: Arc<dyn Memory>, disk: Option<(Arc<dyn Disk>, u64)>) -> Self {
        let spill = disk.map(|(disk, cap)| Spill::new(disk, cap));
        Self(Arc::new(Shared { memory, spill, table: Mutex::default() }))
    }

    /// Keeps a copy of up to 1 GiB of bytes, as they are, until the last clone of the block is dropped.
    pub fn put(&self, bytes: &[u8]) -> Result<Block, Error> {
        self.put_indexed(bytes, 0)
    }

    /// Also accounts for the `index_bytes` that the caller keeps for as long as the block.
    pub(crate) fn put_indexed(&self, bytes: &[u8], index_bytes: usize) -> Result<Block, Error> {
        let len = bytes.len();
        if len > MAX_BLOCK {
            return Err(Error::TooLarge { what: "a block", size: len, limit: MAX_BLOCK });
        }
        let shared = &*self.0;
        let cost = BOOKKEEPING + index_bytes + if len <= SMALL { len } else { 0 };
        let mut table = lock(&shared.table);
        shared.charge(&mut table, cost)?;
        let place = if len <= SMALL {
            Ok(Place::Small(bytes.into()))
        } else if let Some(extents) = table.slabs.put(bytes, &*shared.memory) {
            Ok(Place::Paged(extents))
        } else if let Some(spill) = &shared.spill {
            drop(table);
            let spilled = spill.put(bytes);
            table = lock(&shared.table);
            spilled.map(Place::Spilled)
        } else {
            Err(Error::OutOfMemory { resident: table.resident() })
        };
        let place = place.inspect_err(|_| shared.refund(&mut table, cost))?;
        let id = table.next_id;
        table.next_id += 1;
        table.settle(id, len, place);
        Ok(Block::new(self.clone(), id, len, cost))
    }

    /// Gives at least `bytes` back to [`Memory`] if it can, and returns how much it gave.
    ///
    /// Blocks move into the gaps that others have left, and to disk when there are none.
    pub fn evict(&self, bytes: usize) -> usize {
        let mut freed = 0;
        // A slab at a time, so that readers and writers get their turn. A failing disk is reported by the next `put`.
        while freed < bytes
            && let Ok(more @ 1..) = self.0.free_slab(&mut lock(&self.0.table))
        {
            freed += more;
        }
        freed
    }

    /// The memory that the store holds, gaps and bookkeeping included.
    pub fn resident_bytes(&self) -> usize {
        lock(&self.0.table).resident()
    }

    /// The bytes of the disk that hold blocks.
    pub fn spilled_bytes(&self) -> u64 {
        self.0.spill.as_ref().map_or(0, Spill::bytes)
    }
}

impl Table {
    fn resident(&self) -> usize {
        self.slabs.bytes() + self.bookkeeping
    }

    fn settle(&mut self, id: u64, len: usize, place: Place) {
        if let Place::Paged(extents) = &place {
            self.paged.insert(extents[extents.len() - 1].first, (id, len));
        }
        self.places.insert(id, place);
    }
}

impl Shared {
    fn charge(&self, table: &mut Table, cost: usize) -> Result<(), Error> {
        let owed = table.bookkeeping + cost - table.granted;
        let overdraft = if self.spill.is_some() { OVERDRAFT } else { 0 };
        loop {
            if self.memory.take(owed) {
                table.granted += owed;
                break;
            }
            match self.free_slab(table) {
                Ok(1..) => {}
                _ if owed <= overdraft => break,
                Ok(_) => return Err(Error::OutOfMemory { resident: table.resident() }),
                Err(error) => return Err(error),
            }
        }
        table.bookkeeping += cost;
        Ok(())
    }

    fn refund(&self, table: &mut Table, cost: usize) {
        table.bookkeeping -= cost;
        let surplus = table.granted.saturating_sub(table.bookkeeping);
        table.granted -= surplus;
        self.memory.give_back(surplus);
    }

    /// Moves the highest blocks away until a slab is empty, and returns the bytes freed.
    fn free_slab(&self, table: &mut Table) -> Result<usize, Error> {
        let before = table.slabs.bytes();
        let mut bytes = Vec::new();
        while table.slabs.bytes() == before
            && let Some((&top, &(id, len))) = table.paged.last_key_value()
            && let Some(Place::Paged(extents)) = table.places.get(&id)
        {
            bytes.clear();
            table.slabs.read(extents, 0..len, &mut bytes);
            let place = match (table.slabs.put_below(&bytes, top), &self.spill) {
                (Some(extents), _) => Place::Paged(extents),
                (None, Some(spill)) => Place::Spilled(spill.put(&bytes)?),
                (None, None) => break,
            };
            self.vacate(table, id);
            table.settle(id, len, place);
        }
        Ok(before - table.slabs.bytes())
    }

    fn vacate(&self, table: &mut Table, id: u64) {
        match (table.places.remove(&id), &self.spill) {
            (Some(Place::Paged(extents)), _) => {
                table.paged.remove(&extents[extents.len() - 1].first);
                table.slabs.release(&extents, &*self.memory);
            }
            (Some(Place::Spilled(spilled)), Some(spill)) => spill.release(&spilled),
            _ => {}
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resident, spilled) = (self.resident_bytes(), self.spilled_bytes());
        f.debug_struct("Store").field("resident_bytes", &resident).field("spilled_bytes", &spilled).finish()
    }
}
