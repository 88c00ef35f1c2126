//! The memory and disk that all of a process's queries share, and how much of it one operator takes.

use std::sync::Arc;
use std::time::Duration;

use headwater_cbt::{Config, Inserter, Merge, RunWriter, Store, Tree};
use headwater_model::{Budget, Reservation};

use crate::{Result, Strips};

/// Clones share the budget, the store and the strips.
#[derive(Clone)]
pub struct Resources {
    /// For what must stay in memory, uncompressed.
    pub budget: Budget,
    /// For compressed runs. It draws on the same budget, and gives way by moving them to disk.
    pub store: Store,
    /// For the rows of windows, which queries hold once between them.
    pub strips: Strips,
    /// How many threads may work at once.
    pub threads: usize,
    /// For hash tables. No result depends on it, and if it is random, no log's text can be made to collide.
    pub seed: u64,
    /// A monotonic clock, for `EXPLAIN ANALYZE` alone.
    pub stopwatch: fn() -> Duration,
}

impl Resources {
    /// No limit and no disk.
    pub fn unbounded() -> Self {
        Self {
            budget: Budget::new(usize::MAX),
            store: Store::unbounded(),
            strips: Strips::default(),
            threads: 1,
            seed: 0,
            stopwatch: || Duration::ZERO,
        }
    }

    /// Uncompressed buffers get a fixed part of the budget, so that most of it is left for compressed state.
    fn share(&self, parts: usize) -> usize {
        self.budget.limit() / parts / self.threads.max(1)
    }

    /// The most that one hash table in front of a tree may hold.
    pub(crate) fn table_limit(&self) -> usize {
        self.share(16).clamp(64 << 10, 32 << 20)
    }

    /// The most that a sliding window may hold in a hash table.
    pub(crate) fn window_limit(&self) -> usize {
        self.budget.limit() / 2
    }

    pub(crate) fn tree(&self, merge: Arc<dyn Merge>) -> Tree {
        Tree::new(self.tree_config(), self.store.clone(), merge)
    }

    pub(crate) fn tree_config(&self) -> Config {
        Config::with_memory(self.share(3).clamp(256 << 10, 16 << 20))
    }

    /// A writer of records that are in order already, and the memory that it needs.
    pub fn run_writer(&self) -> Result<(RunWriter, Reservation)> {
        let config = self.tree_config();
        let memory = self.budget.reserve("the buffers that write a result", config.writer_memory())?;
        Ok((RunWriter::new(config, self.store.clone()), memory))
    }

    pub(crate) fn writer(&self, tree: &Tree) -> TreeWriter {
        self.section_writer(tree, None)
    }

    pub(crate) fn section_writer(&self, tree: &Tree, section: Option<u8>) -> TreeWriter {
        TreeWriter {
            section,
            record: Vec::new(),
            inserter: tree.inserter(),
            memory: self.budget.empty_reservation("the buffers that sort groups and rows"),
            most_memory: self.tree_config().working_memory(),
            inserted: 0,
            next_check: 0,
        }
    }
}

/// Inserts into a tree, reserving its buffers as they fill, so that a small query holds little of the budget.
pub(crate) struct TreeWriter {
    /// It goes in front of each key and each value.
    section: Option<u8>,
    record: Vec<u8>,
    inserter: Inserter,
    memory: Reservation,
    most_memory: usize,
    inserted: usize,
    next_check: usize,
}

impl TreeWriter {
    /// What a record costs in a root buffer beyond its bytes.
    const RECORD_OVERHEAD: usize = 32;

    #[inline]
    pub(crate) fn insert(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let record = key.len() + value.len();
        self.inserted += record + Self::RECORD_OVERHEAD;
        if self.inserted > self.next_check || record > self.memory.bytes() / 8 {
            self.next_check = 2 * self.inserted;
            // A record larger than the buffers is held whole, in each of the few copies that a merge makes.
            let needed = (4 * self.next_check).min(self.most_memory).max(8 * record);
            self.memory.resize(needed.max(self.memory.bytes()))?;
        }
        let Some(section) = self.section else { return Ok(self.inserter.insert(key, value)?) };
        self.record.clear();
        [&[section], key, &[section], value].iter().for_each(|part| self.record.extend_from_slice(part));
        let (key, value) = self.record.split_at(1 + key.len());
        Ok(self.inserter.insert(key, value)?)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        Ok(self.inserter.flush()?)
    }
}
