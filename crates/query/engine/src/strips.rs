//! Immutable bytes that all of a process's queries hold once between them.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use headwater_model::{Budget, OverBudget, Reservation, lock};
use xxhash_rust::xxh3::xxh3_64;

/// The strips that are in use, by their contents. Clones are the same.
///
/// A strip is shared only with its exact equal, so no query can see another's rows, or wait for it.
#[derive(Clone, Default)]
pub struct Strips(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    by_hash: HashMap<u64, Weak<Strip>>,
    bytes: usize,
}

/// It has its own part of the budget, until the last query lets go of it.
pub(crate) struct Strip {
    bytes: Box<[u8]>,
    hash: u64,
    strips: Strips,
    memory: Reservation,
}

impl Strips {
    /// The memory that they take.
    pub fn size(&self) -> usize {
        self.known().bytes
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.0)
    }

    /// The strip with these bytes, which is made if no query has it.
    pub(crate) fn share(&self, bytes: &[u8], what: &'static str, budget: &Budget) -> Result<Arc<Strip>, OverBudget> {
        let hash = xxh3_64(bytes);
        // Dropping a strip takes the lock, so none is dropped under it.
        let known = self.known().by_hash.get(&hash).and_then(Weak::upgrade);
        if let Some(strip) = known.filter(|strip| *strip.bytes == *bytes) {
            return Ok(strip);
        }
        let memory = budget.reserve(what, bytes.len() + Strip::OVERHEAD)?;
        let strip = Arc::new(Strip { bytes: bytes.into(), hash, strips: self.clone(), memory });
        let mut known = self.known();
        known.bytes += strip.size();
        known.by_hash.insert(hash, Arc::downgrade(&strip));
        Ok(strip)
    }
}

impl Strip {
    /// Its own fields, its two allocations and its entry.
    const OVERHEAD: usize = 144;

    pub(crate) fn size(&self) -> usize {
        self.memory.bytes()
    }
}

impl Deref for Strip {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Strip {
    fn drop(&mut self) {
        let mut known = self.strips.known();
        known.bytes -= self.memory.bytes();
        // Another strip may have taken its entry.
        if known.by_hash.get(&self.hash).is_some_and(|entry| entry.strong_count() == 0) {
            known.by_hash.remove(&self.hash);
        }
        let entries = known.by_hash.len();
        if known.by_hash.capacity() > 8 * entries {
            known.by_hash.shrink_to(2 * entries);
        }
    }
}
