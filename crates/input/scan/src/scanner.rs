//! One thread's work on one chunk, from bytes to a batch.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use headwater_model::Tally;

use crate::assembly::{Assembly, Wrapper};
use crate::binding::Binding;
use crate::format::Format;
use crate::kernel::{Buffers, Marks, Utf8};
use crate::repair::repair_buffer;
use crate::table::{Cell, Table};
use crate::{FileProfile, History, Selection};

/// A cell, and the widest value that it becomes.
const BYTES_A_VALUE: usize = size_of::<Cell>() + size_of::<u128>();
/// Chunks up to this size, read for up to this many columns, need a few MiB at the very worst.
const ORDINARY_CHUNK: usize = 512 << 10;
const ORDINARY_COLUMNS: usize = 4;

/// What was met in one chunk, beside its rows.
#[derive(Debug, Default)]
pub struct Findings {
    /// Its examples name no file, and count lines from the start of the chunk. It counts no bytes.
    pub tally: Tally,
    pub line_ends: u64,
    /// The file's history as this chunk leaves it, if it changed it.
    pub history: Option<History>,
}

/// Reads chunks for one query. It keeps its working memory from chunk to chunk.
pub struct Scanner {
    selection: Arc<Selection>,
    binding: Option<Binding>,
    marks: Marks,
    table: Table,
}

impl Scanner {
    pub fn new(selection: Arc<Selection>) -> Self {
        Self { selection, binding: None, marks: Marks::default(), table: Table::default() }
    }

    /// A batch with no rows.
    pub fn nothing(&self) -> RecordBatch {
        RecordBatch::new_empty(self.selection.schema.clone())
    }

    /// The memory that it holds, and that its last batch took.
    pub fn memory(&self) -> usize {
        let values = self.table.records.len() * self.selection.request.columns.len();
        self.marks.memory()
            + self.table.memory()
            + self.binding.as_ref().map_or(0, Binding::memory)
            + values * size_of::<u128>()
    }

    /// The memory to have in hand before scanning `chunk`. Only an unusual chunk or query is worth counting for.
    pub fn appetite(&self, file: &FileProfile, chunk: &[u8]) -> usize {
        let columns = self.selection.request.columns.len();
        // A line as it is joined, the text that it is added to, and what the wrapping said.
        let unwrapping = if file.layout.wrapping.is_some() { 3 * chunk.len() } else { 0 };
        if chunk.len() <= ORDINARY_CHUNK && columns <= ORDINARY_COLUMNS {
            return self.memory() + unwrapping;
        }
        let count = |byte| memchr::memchr_iter(byte, chunk).count();
        let rows = 1 + count(if file.layout.recovers_at_next_line() { b'\n' } else { b'{' });
        let mut bytes = rows * (columns + 1) * BYTES_A_VALUE;
        if chunk.len() > ORDINARY_CHUNK {
            let marks = match &file.layout.format {
                Format::Json { .. } => b":{}[]\\".iter().copied().map(count).sum(),
                Format::Csv(dialect) => count(b'"') + 4 * count(dialect.delimiter()),
                Format::Logfmt => b" \t=\"".iter().copied().map(count).sum(),
                _ => count(b'"'),
            };
            // One copy for unescaping, and up to three more for replacing what is not UTF-8.
            let copies = if simdutf8::basic::from_utf8(chunk).is_ok() { 1 } else { 4 };
            bytes += marks * size_of::<u32>() + copies * chunk.len();
        }
        bytes.max(self.memory()) + unwrapping
    }

    /// Scans whole records of `file`. Text in the batch points into `chunk`.
    ///
    /// `history` is called only if a time lies in a repeated hour, for the history that the chunks before left.
    pub fn scan(
        &mut self,
        file: &Arc<FileProfile>,
        chunk: Buffer,
        history: &mut dyn FnMut() -> History,
    ) -> (RecordBatch, Findings) {
        let (chunk, wrapper) = match file.layout.wrapping {
            Some(wrapping) => {
                let (text, origins) = wrapping.unwrap(&chunk, file.layout.format.style());
                (Buffer::from_vec(text), Some(Wrapper { chunk, origins }))
            }
            None => (chunk, None),
        };
        let chunk = repair_buffer(chunk, file.layout.legacy);
        let binding = match &mut self.binding {
            Some(binding) if Arc::ptr_eq(&binding.file, file) => binding,
            binding => binding.insert(Binding::new(&self.selection, file.clone())),
        };
        let breaks = wrapper.as_ref().map_or(&[][..], |wrapper| &wrapper.origins.breaks);
        binding.read(chunk.bytes(), breaks, &mut self.marks, &mut self.table);
        let is_long = chunk.bytes().len() > ORDINARY_CHUNK;
        let spill = Utf8::new(Buffer::from_vec(std::mem::take(&mut self.table.spill)));
        let buffers = Buffers::new(chunk, spill.expect("readers spill only whole characters"));
        let line_ends =
            wrapper.as_ref().map_or(self.table.line_ends, |it| memchr::memchr_iter(b'\n', &it.chunk).count());
        let findings = Findings { line_ends: line_ends as u64, ..Findings::default() };
        let selection = &self.selection;
        let scanned = Assembly { selection, binding, buffers, wrapper, history, findings }.batch(&mut self.table);
        if is_long {
            self.marks = Marks::default();
        }
        scanned
    }
}
