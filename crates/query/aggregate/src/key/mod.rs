//! Rows as bytes that sort as SQL does. No key is a prefix of another, and equal rows have equal keys.
//!
//! A key is its fields' encodings, one after another. NULL is the byte 0x00 if it sorts first and 0xFF if last, at
//! any depth; no value starts with either. Every other byte of a descending field is inverted.
//!
//! | type | ascending encoding |
//! | --- | --- |
//! | booleans, integers, times, decimals of up to 128 bits | an ordered integer (see `number`) |
//! | floats | 0x01, then the rank of the value as a double (see `number`) plus 2^63, in 8 bytes, big-endian |
//! | 256-bit decimals, intervals of several parts | 0x01, then each part big-endian with its sign bit inverted |
//! | text | each byte plus 2 (UTF-8 has none above 0xF4), then 0x01 |
//! | binaries | 0x01, each byte with 0x00 as 0x00 0xFF, then 0x00 0x01 |
//! | lists and maps | 0x02 before each element, then 0x01 |
//! | structs | 0x01, then each field |
//! | dictionaries | as their values |

mod builder;
mod cache;
mod codec;
mod column;
mod group_table;
mod keys;
mod layout;
mod plain;
mod slots;
mod table;

pub use codec::{KeyCodec, KeyDecoder, KeyField};
pub use group_table::GroupTable;
pub use keys::Keys;
pub use table::KeyTable;

pub(crate) use column::{integers, raw_values, write_float};
pub(crate) use layout::{Integer, Layout, check_column};

/// Starts a value that has no first byte of its own.
const PRESENT: u8 = 0x01;
/// Ends a text, a binary or a list.
const END: u8 = 0x01;
/// Comes before each element of a list.
const ELEMENT: u8 = 0x02;
/// Is added to each byte of a text.
const TEXT_SHIFT: u8 = 2;
/// Follows a zero that is part of a binary.
const ESCAPED: u8 = 0xFF;
/// 2^64 over the golden ratio. The high bits of a product with it depend on all of the other factor.
const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;
