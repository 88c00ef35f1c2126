//! Sorted records in compressed blocks.

use std::fmt;
use std::sync::Arc;

use crate::config::INPUT_OVERHEAD;
use crate::cursor::Segment;
use crate::format::Summary;
use crate::key::{Key, Span};
use crate::{Block, Cursor, Error, Store};

/// Immutable records with unique keys in ascending order, in compressed blocks of a [`Store`](crate::Store).
///
/// Clones share the blocks. The default is the empty run. A run comes from [`Tree::finalize`](crate::Tree::finalize),
/// a [`RunWriter`](crate::RunWriter) or a [`RunBuilder`](crate::RunBuilder).
#[derive(Clone, Default)]
pub struct Run {
    entries: Arc<[Entry]>,
    records: u64,
    unpacked: u64,
    reading_memory: usize,
}

/// A block in a run's index.
#[derive(Clone)]
pub(crate) struct Entry {
    /// At most the block's first key, and greater than every key of the blocks before it.
    pub from: Key,
    pub block: Block,
    pub summary: Summary,
    /// Where each section but the first starts.
    pub cuts: Arc<[u32]>,
}

impl Entry {
    pub(crate) fn new(store: &Store, from: Key, bytes: &[u8], cuts: &[u32], summary: Summary) -> Result<Self, Error> {
        let block = store.put_indexed(bytes, from.len() + size_of_val(cuts) + if cuts.is_empty() { 0 } else { 32 })?;
        Ok(Self { from, block, summary, cuts: if cuts.is_empty() { Arc::default() } else { cuts.into() } })
    }

    pub(crate) fn sections(&self) -> usize {
        self.cuts.len() + 1
    }

    pub(crate) fn read_section(&self, index: usize, out: &mut Vec<u8>) -> Result<(), Error> {
        let start = index.checked_sub(1).map_or(0, |before| self.cuts[before] as usize);
        self.block.read_part(start..self.cuts.get(index).map_or(self.block.len(), |&cut| cut as usize), out)
    }
}

impl Run {
    pub(crate) fn new(entries: Arc<[Entry]>) -> Self {
        let summaries = || entries.iter().map(|entry| entry.summary);
        let largest_section = summaries().map(|summary| summary.largest_section).max().unwrap_or(0);
        let longest_key = summaries().map(|summary| summary.longest_key).max().unwrap_or(0);
        Self {
            records: summaries().map(|summary| u64::from(summary.records)).sum(),
            unpacked: summaries().map(|summary| u64::from(summary.unpacked)).sum(),
            reading_memory: (largest_section + longest_key) as usize + INPUT_OVERHEAD,
            entries,
        }
    }

    /// The number of records.
    pub fn len(&self) -> u64 {
        self.records
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.records == 0
    }

    /// The total length of the blocks.
    pub fn compressed_bytes(&self) -> u64 {
        self.blocks().map(|block| block.len() as u64).sum()
    }

    /// What this run adds to the memory of a cursor: its block size or largest record, its longest key and 512 bytes.
    pub fn reading_memory(&self) -> usize {
        self.reading_memory
    }

    /// The blocks in order. Given their bytes, a [`RunBuilder`](crate::RunBuilder) makes the same run elsewhere.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = &Block> + DoubleEndedIterator + Clone {
        self.entries.iter().map(|entry| &entry.block)
    }

    /// Reads every record.
    pub fn cursor(&self) -> Cursor {
        self.cursor_from(&[])
    }

    /// Reads the records whose keys are at least `key`. Finding the first is a binary search.
    pub fn cursor_from(&self, key: &[u8]) -> Cursor {
        Cursor::new(vec![Arc::new(Segment::whole([self.clone()]))], key, None)
    }

    /// The least key, at the cost of a seek.
    pub fn first_key(&self) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.cursor().next()?.map(|(key, _)| key.to_vec()))
    }

    /// The greatest key, at the cost of reading through a block.
    pub fn last_key(&self) -> Result<Option<Vec<u8>>, Error> {
        let Some(entry) = self.entries.last() else { return Ok(None) };
        let mut cursor = self.cursor_from(&entry.from);
        for _ in 1..entry.summary.records {
            cursor.next()?;
        }
        Ok(cursor.next()?.map(|(key, _)| key.to_vec()))
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(crate) fn unpacked_bytes(&self) -> u64 {
        self.unpacked
    }

    /// The index of the first block that may hold `key` or a greater one.
    pub(crate) fn seek(&self, key: &[u8]) -> usize {
        self.entries.partition_point(|entry| *entry.from <= *key).saturating_sub(1)
    }

    /// The blocks that may hold keys of `span`. The first and the last may hold others too.
    pub(crate) fn slice(&self, span: &Span) -> Self {
        let end = self.entries.partition_point(|entry| span.ends_after(&entry.from));
        Self::new(self.entries[self.seek(&span.from).min(end)..end].into())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("records", &self.records).field("blocks", &self.entries.len()).finish()
    }
}
