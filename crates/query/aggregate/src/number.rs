//! The encodings of numbers that keys and states are made of.
//!
//! An **ordered integer** sorts as its value does, whatever type held it. Its first byte is never 0x00 or 0xFF.
//!
//! | first byte | value | what follows |
//! | --- | --- | --- |
//! | 0x11 - n | below -16 | its low n bytes (1 to 16, the fewest that leave only ones above), big-endian |
//! | 0x21 + value | -16 to 205 | nothing |
//! | 0xEE + n | above 205 | its low n bytes (1 to 16, the fewest that leave only zeros above), big-endian |
//!
//! A **varint** is unsigned LEB128. A **trimmed float** is a count of bytes, then that many leading bytes of the
//! big-endian IEEE 754 double; the rest are zero.

use crate::error::{Error, Result, TRUNCATED};

const FIRST_SMALL: u8 = 0x11;
const ZERO: u8 = 0x21;
const LAST_SMALL: u8 = 0xEE;
const SMALL: std::ops::RangeInclusive<i64> = -16..=205;

pub(crate) const OUT_OF_RANGE: Error = Error::Corrupt("a number is out of range");

/// Appends the first `length` of `bytes`. Copying a constant size and cutting it back avoids a call to `memcpy`.
#[inline(always)]
pub(crate) fn append_prefix<const N: usize>(bytes: [u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// The first eight of `bytes` as a little-endian number, with zeros for any that are missing. Loads that overlap
/// take the place of a loop.
#[inline(always)]
pub(crate) fn first_word(bytes: &[u8]) -> u64 {
    if let Some(word) = bytes.first_chunk() {
        u64::from_le_bytes(*word)
    } else if let (Some(low), Some(high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << (8 * (bytes.len() - 4))
    } else if let Some(last) = bytes.len().checked_sub(1) {
        let byte = |index: usize| u64::from(bytes[index]) << (8 * index);
        byte(0) | byte(bytes.len() / 2) | byte(last)
    } else {
        0
    }
}

#[inline]
pub(crate) fn read_byte(input: &mut &[u8]) -> Result<u8> {
    let Some(byte) = input.split_off_first() else { return Err(TRUNCATED) };
    Ok(*byte)
}

#[inline]
pub(crate) fn read_bytes<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    let Some(bytes) = input.split_off(..length) else { return Err(TRUNCATED) };
    Ok(bytes)
}

/// An ordered integer: its first byte, the digits that follow, and how many of them count.
#[inline(always)]
pub(crate) fn ordered(value: i64) -> (u8, [u8; 8], usize) {
    if SMALL.contains(&value) {
        return ((value + i64::from(ZERO)) as u8, [0; 8], 0);
    }
    let spare = ((value ^ (value >> 63)) | 1).leading_zeros() / 8;
    let length = 8 - spare as u8;
    let tag = if value < 0 { FIRST_SMALL - length } else { LAST_SMALL + length };
    (tag, (value << (8 * spare)).to_be_bytes(), length.into())
}

/// Appends 1 to 9 bytes that sort as `value` does.
#[inline]
pub fn write_i64(value: i64, out: &mut Vec<u8>) {
    let (tag, digits, length) = ordered(value);
    out.push(tag);
    if length > 0 {
        append_prefix(digits, length, out);
    }
}

#[inline]
pub(crate) fn write_i128(value: i128, out: &mut Vec<u8>) {
    if let Ok(narrow) = i64::try_from(value) {
        return write_i64(narrow, out);
    }
    let spare = ((value ^ (value >> 127)).leading_zeros() / 8) as u8;
    out.push(if value < 0 { FIRST_SMALL - (16 - spare) } else { LAST_SMALL + (16 - spare) });
    out.extend_from_slice(&value.to_be_bytes()[usize::from(spare)..]);
}

/// Takes what [`write_i64`] wrote from the front of `input`.
#[inline]
pub fn read_i64(input: &mut &[u8]) -> Result<i64> {
    read_flipped_i64(input, 0)
}

/// How many bytes follow the first of an ordered integer.
#[inline]
pub(crate) fn digits_after(tag: u8) -> usize {
    usize::from(FIRST_SMALL.saturating_sub(tag) | tag.saturating_sub(LAST_SMALL))
}

/// Reads an ordered integer whose bytes were each XORed with `flip`. Only its shortest form is accepted, so that
/// equal values are always equal bytes.
#[inline(always)]
pub(crate) fn read_flipped_i64(input: &mut &[u8], flip: u8) -> Result<i64> {
    let tag = read_byte(input)? ^ flip;
    if (FIRST_SMALL..=LAST_SMALL).contains(&tag) {
        return Ok(i64::from(tag) - i64::from(ZERO));
    }
    let length = digits_after(tag);
    if length > 8 {
        return Err(OUT_OF_RANGE);
    }
    let sign = -i64::from(tag < ZERO);
    let word = first_word(input).swap_bytes() ^ u64::from_ne_bytes([flip; 8]) ^ sign as u64;
    let magnitude = (word >> (64 - 8 * length)) as i64;
    read_bytes(input, length)?;
    if magnitude >> (8 * (length - 1)) <= 0 || SMALL.contains(&(magnitude ^ sign)) {
        return Err(OUT_OF_RANGE);
    }
    Ok(magnitude ^ sign)
}

#[inline]
pub(crate) fn read_flipped_i128(input: &mut &[u8], flip: u8) -> Result<i128> {
    let tag = read_byte(&mut &**input)? ^ flip;
    let length = digits_after(tag);
    if length < 8 {
        return read_flipped_i64(input, flip).map(i128::from);
    }
    let sign = -i128::from(tag < ZERO);
    let flip = flip ^ sign as u8;
    let magnitude = read_bytes(input, 1 + length)?[1..].iter().fold(0, |sum, byte| sum << 8 | i128::from(byte ^ flip));
    if length > 16 || magnitude >> (8 * (length - 1)) <= 0 {
        return Err(OUT_OF_RANGE);
    }
    Ok(magnitude ^ sign)
}

/// Appends `value` in 1 to 10 bytes, which do not sort.
#[inline]
pub fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes what [`write_varint`] wrote from the front of `input`.
#[inline]
pub fn read_varint(input: &mut &[u8]) -> Result<u64> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = read_byte(input)?;
        if shift == 63 && byte > 1 {
            return Err(OUT_OF_RANGE);
        }
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
}

/// Reads a varint that counts items of at least a byte each, so that it is safe to allocate for.
#[inline]
pub(crate) fn read_length(input: &mut &[u8]) -> Result<usize> {
    match usize::try_from(read_varint(input)?) {
        Ok(length) if length <= input.len() => Ok(length),
        _ => Err(TRUNCATED),
    }
}

#[inline]
pub(crate) fn write_trimmed(value: f64, out: &mut Vec<u8>) {
    // Processors disagree on the sign of the NaN that they make.
    let bits = if value.is_nan() { NAN_RANK as u64 } else { value.to_bits() };
    let length = 8 - bits.trailing_zeros() / 8;
    out.push(length as u8);
    append_prefix(bits.to_be_bytes(), length as usize, out);
}

#[inline]
pub(crate) fn read_trimmed(input: &mut &[u8]) -> Result<f64> {
    let length = usize::from(read_byte(input)?);
    if length > 8 {
        return Err(OUT_OF_RANGE);
    }
    let bits = read_bytes(input, length)?.iter().rfold(0, |bits, byte| bits >> 8 | u64::from(*byte) << 56);
    Ok(f64::from_bits(bits))
}

pub(crate) const INFINITY_RANK: i64 = 0x7FF0 << 48;
const NAN_RANK: i64 = 0x7FF8 << 48;

/// An integer that orders floats as SQL does: the bits of the magnitude, negated for a negative value. So the two
/// zeros are equal. Every NaN has one rank, above infinity.
#[inline]
pub(crate) fn float_rank(value: f64) -> i64 {
    let magnitude = value.abs().to_bits() as i64;
    if value.is_nan() {
        NAN_RANK
    } else if value.is_sign_negative() {
        -magnitude
    } else {
        magnitude
    }
}

#[inline]
pub(crate) fn float_of_rank(rank: i64) -> Result<f64> {
    if rank.unsigned_abs() > INFINITY_RANK as u64 && rank != NAN_RANK {
        return Err(OUT_OF_RANGE);
    }
    Ok(f64::from_bits(rank.unsigned_abs() | (rank & i64::MIN) as u64))
}

/// Some processors make a negative NaN, which Arrow's comparisons put below every number.
#[inline]
pub(crate) fn one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}
