//! Numbering distinct rows.

use arrow::array::ArrayRef;

use super::cache::Cache;
use super::{KeyCodec, KeyTable, Keys};
use crate::error::Result;

/// Gives each distinct row a number, from zero in order of arrival, and keeps its key. Rows of a few numbers and
/// short texts are found in a cache without being encoded.
#[derive(Clone, Debug)]
pub struct GroupTable {
    codec: KeyCodec,
    table: KeyTable,
    cache: Cache,
    scratch: Keys,
}

impl GroupTable {
    pub fn new(codec: KeyCodec) -> Self {
        Self::with_seed(codec, 0)
    }

    /// See [`KeyTable::with_seed`].
    pub fn with_seed(codec: KeyCodec, seed: u64) -> Self {
        Self { codec, table: KeyTable::with_seed(seed), cache: Cache::default(), scratch: Keys::new() }
    }

    /// Replaces the contents of `ids` with the group of each row. With no columns, all rows are one group.
    pub fn assign(&mut self, columns: &[ArrayRef], rows: usize, ids: &mut Vec<u32>) -> Result<()> {
        let encoder = self.codec.encoder(columns, rows)?;
        let Self { table, cache, scratch, .. } = self;
        ids.resize(rows, 0);
        if rows == 0 {
            return Ok(());
        }
        if columns.is_empty() {
            ids.fill(table.intern(&[]));
            return Ok(());
        }
        let cached = cache.assign(&encoder.columns, ids, |row| {
            scratch.clear();
            scratch.push_with(|bytes| encoder.write(row, bytes));
            table.intern(scratch.get(0))
        });
        if !cached {
            encoder.write_all(rows, scratch);
            table.intern_all(scratch, ids);
        }
        Ok(())
    }

    #[inline]
    pub fn key(&self, id: u32) -> &[u8] {
        self.table.key(id)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.table.size() + self.cache.size() + self.scratch.size()
    }

    /// Forgets the groups and keeps the memory.
    pub fn clear(&mut self) {
        self.table.clear();
        self.cache.clear();
    }
}
