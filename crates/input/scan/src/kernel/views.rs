//! Arrays of text that point into a chunk, without validating it a second time.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::{Array, StringViewArray};
use arrow_buffer::{Buffer, NullBufferBuilder};

use crate::table::{Cell, Syntax, Texts};

/// A buffer that is known to be UTF-8.
pub(crate) struct Utf8(Buffer);

impl Utf8 {
    pub(crate) fn new(bytes: Buffer) -> Result<Self, Buffer> {
        if simdutf8::basic::from_utf8(&bytes).is_ok() { Ok(Self(bytes)) } else { Err(bytes) }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<String> for Utf8 {
    fn from(text: String) -> Self {
        Self(Buffer::from_vec(text.into_bytes()))
    }
}

/// A chunk and its spill, which every array of text from that chunk shares.
pub(crate) struct Buffers(Arc<[Buffer]>);

impl Buffers {
    pub(crate) fn new(chunk: Utf8, spill: Utf8) -> Self {
        Self([chunk.0, spill.0].into())
    }

    pub(crate) fn texts(&self) -> Texts<'_> {
        Texts { chunk: &self.0[0], spill: &self.0[1] }
    }

    /// Arrow's own constructor validates each value, which takes longer than all the rest of a column of text.
    #[allow(unsafe_code)]
    pub(crate) fn array(&self, cells: &[Cell]) -> StringViewArray {
        let (texts, mut nulls) = (self.texts(), NullBufferBuilder::new_with_len(cells.len()));
        let to_view = |(row, &cell): (usize, &Cell)| {
            if cell.syntax() == Syntax::Null {
                nulls.set_bit(row, false);
            }
            let bytes = if cell.spilled() { texts.spill } else { texts.chunk };
            let is_whole = is_boundary(bytes, cell.start()) & is_boundary(bytes, cell.range().end);
            assert!(is_whole, "readers cut cells only beside ASCII bytes and at the ends of characters");
            match texts.window(cell) {
                Some(window) => view(window, cell),
                None => make_view(texts.of(cell), cell.spilled().into(), cell.start() as u32),
            }
        };
        let views: Vec<u128> = cells.iter().enumerate().map(to_view).collect();
        // SAFETY: Both buffers are UTF-8, each view is of a range in one of them that starts and ends between
        // characters, and there is a null bit for each view.
        let array = unsafe { StringViewArray::new_unchecked(views.into(), self.0.clone(), nulls.finish()) };
        debug_assert!(array.to_data().validate_full().is_ok());
        array
    }
}

#[inline(always)]
fn is_boundary(bytes: &[u8], at: usize) -> bool {
    bytes.get(at).map_or(at == bytes.len(), |&byte| byte as i8 >= -0x40)
}

/// Arrow's view of a cell in the chunk, as [`make_view`] gives it but with no branch for each length.
#[inline(always)]
fn view(window: &[u8; 16], cell: Cell) -> u128 {
    const INLINE: usize = 12;
    let (kept, offset) = if cell.length() > INLINE { (4, cell.start()) } else { (cell.length(), 0) };
    let text = u128::from_le_bytes(*window) & ((1 << (8 * kept)) - 1);
    cell.length() as u128 | text << 32 | (offset as u128) << 96
}
