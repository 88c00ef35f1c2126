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
#[inline]
pub(crate) fn read(bytes: &[u8], at: &mut usize) -> usize {
    let first = bytes[*at];
    *at += 1;
    if first < 0x80 {
        return first.into();
    }
    let mut number = usize::from(first & 0x7f);
    for shift in [7, 14, 21] {
        let byte = bytes[*at];
        *at += 1;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    number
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
