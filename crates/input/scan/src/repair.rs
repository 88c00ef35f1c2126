//! Making a chunk valid UTF-8.

use std::borrow::Cow;

use arrow_buffer::Buffer;
use encoding_rs::WINDOWS_1252;

use crate::kernel::Utf8;

/// Leaves valid text alone. Other bytes become U+FFFD or, in a `legacy` file, what they mean in Windows-1252.
pub(crate) fn repair(bytes: &[u8], legacy: bool) -> Cow<'_, [u8]> {
    if simdutf8::basic::from_utf8(bytes).is_ok() {
        return Cow::Borrowed(bytes);
    }
    Cow::Owned(repaired(bytes, legacy).into_bytes())
}

/// As [`repair`], with proof.
pub(crate) fn repair_buffer(bytes: Buffer, legacy: bool) -> Utf8 {
    Utf8::new(bytes).unwrap_or_else(|bytes| repaired(&bytes, legacy).into())
}

fn repaired(bytes: &[u8], legacy: bool) -> String {
    let mut repaired = String::with_capacity(bytes.len() + 64);
    for piece in bytes.utf8_chunks() {
        repaired.push_str(piece.valid());
        if legacy {
            repaired.push_str(&WINDOWS_1252.decode_without_bom_handling(piece.invalid()).0);
        } else if !piece.invalid().is_empty() {
            repaired.push(char::REPLACEMENT_CHARACTER);
        }
    }
    repaired
}

/// Whether whole lines that are not UTF-8 read as Windows-1252 rather than as damage. `None` for plain ASCII.
pub(crate) fn looks_legacy(lines: &[u8]) -> Option<bool> {
    let is_unlikely = |byte: u8| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d | 0xfe | 0xff);
    (!lines.is_ascii()).then(|| {
        lines.utf8_chunks().all(|piece| piece.valid().is_ascii())
            && !lines.iter().copied().any(is_unlikely)
            && !lines.windows(4).any(|four| four.iter().all(|byte| !byte.is_ascii()))
    })
}
