//! From a limit on the process's resident size to the budget and the store that its queries share.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use headwater_cbt::{Disk, LazyDisk, Memory, Store};
use headwater_engine::{Resources, Strips};
use headwater_model::{Budget, Failure, Reclaim, Size};

use crate::allocator;

/// What is resident and not in the budget: the pages of the program that a query touches, stacks and plans.
const PROGRAM: usize = 44 << 20;
/// The share of the rest that is left for the allocator's own waste.
const WASTE_DIVISOR: usize = 16;
/// What one thread needs to make progress, at the smallest buffers.
const THREAD_MINIMUM: usize = 8 << 20;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

/// What a process may use.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Its whole resident size.
    pub memory: Size,
    /// The most threads that work at once. There are fewer if `memory` cannot feed that many.
    pub threads: usize,
    /// Where state goes that does not fit, and the most that it may take there.
    pub spill_folder: PathBuf,
    pub spill: Size,
}

impl Limits {
    /// `set_aside` is for whatever else the process holds outside the budget.
    pub(crate) fn resources(&self, set_aside: usize) -> Result<Resources, Failure> {
        let least = (PROGRAM + set_aside + 2 * THREAD_MINIMUM).next_multiple_of(16 << 20);
        if self.memory.0 < least {
            let (given, least) = (self.memory, Size(least));
            return Err(Failure::mistake(format!(
                "--memory {given} is too little memory to run in: give at least {least}"
            )));
        }
        allocator::fix_thresholds();
        let usable = self.memory.0 - PROGRAM - set_aside;
        let budget = Budget::new(usable - usable / WASTE_DIVISOR);
        let folder = self.spill_folder.clone();
        // The file has no name, so not even a crash leaves it behind.
        let disk = LazyDisk::new(move || {
            let placed =
                |error: std::io::Error| std::io::Error::new(error.kind(), format!("in {}: {error}", folder.display()));
            tempfile::tempfile_in(&folder).map_err(placed)
        });
        let disk = (self.spill.0 > 0).then(|| (Arc::new(disk) as Arc<dyn Disk>, self.spill.0 as u64));
        let store = Store::new(Arc::new(Accounted(budget.clone())), disk);
        budget.reclaim_from(Spills(store.clone()));
        Ok(Resources {
            threads: self.threads.clamp(1, usable / THREAD_MINIMUM),
            budget,
            store,
            strips: Strips::default(),
            seed: RandomState::new().hash_one(0),
            stopwatch: || STARTED.elapsed(),
        })
    }
}

struct Accounted(Budget);

impl Memory for Accounted {
    fn take(&self, bytes: usize) -> bool {
        self.0.take(bytes)
    }

    fn give_back(&self, bytes: usize) {
        self.0.give_back(bytes);
    }
}

struct Spills(Store);

impl Reclaim for Spills {
    fn reclaim(&self, bytes: usize) -> bool {
        self.0.evict(bytes.max(1)) > 0
    }
}
