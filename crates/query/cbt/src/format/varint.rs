//! Unsigned LEB128 numbers of up to 28 bits.

use crate::Error;

pub(crate) const MAX_LEN: usize = 4;

#[inline]
pub(crate) fn push(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Reads a number that [`push`] wrote, or that [`take`] has accepted.
#[inline(always)]
pub(crate) fn read(bytes: &[u8], at: &mut usize) -> usize {
    let (number, len) = match bytes[*at] {
        byte @ ..0x80 => (byte.into(), 1),
        _ => read_long(&bytes[*at..]),
    };
    *at += len;
    number
}

#[cold]
fn read_long(bytes: &[u8]) -> (usize, usize) {
    let len = 1 + bytes.iter().take_while(|&&byte| byte >= 0x80).count();
    (bytes[..len].iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)), len)
}

/// Takes a number off the front of bytes that nobody vouches for.
pub(crate) fn take(bytes: &mut &[u8]) -> Result<usize, Error> {
    if !bytes.iter().take(MAX_LEN).any(|&byte| byte < 0x80) {
        return Err(Error::Damaged("a length is cut short or too long"));
    }
    let mut at = 0;
    let number = read(bytes, &mut at);
    *bytes = &bytes[at..];
    Ok(number)
}
