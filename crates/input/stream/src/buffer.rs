use std::ops::Range;

use arrow_buffer::Buffer;
use headwater_model::Budget;
use headwater_source::ChunkBuffer;

/// A chunk's buffer, which is lent to the batch that is made from it, and used again if that has been dropped.
pub(crate) struct LentBuffer {
    own: ChunkBuffer,
    lent: Option<Buffer>,
}

impl LentBuffer {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self { own: ChunkBuffer::new(budget), lent: None }
    }

    /// The buffer for the next read.
    pub(crate) fn take_back(&mut self) -> &mut ChunkBuffer {
        if let Some(lent) = self.lent.take() {
            self.own.bytes = lent.into_vec().unwrap_or_default();
        }
        &mut self.own
    }

    /// A part of what the last read put there.
    pub(crate) fn lend(&mut self, range: Range<usize>) -> Buffer {
        let lent = self.lent.get_or_insert_with(|| Buffer::from_vec(std::mem::take(&mut self.own.bytes)));
        lent.slice_with_length(range.start, range.len())
    }
}
