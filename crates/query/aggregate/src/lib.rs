//! Mergeable aggregate states, sketches and the encoding of keys.
//!
//! - A [`KeyCodec`] turns rows into bytes that sort as SQL does, and a [`GroupTable`] numbers the distinct ones.
//! - An [`Aggregate`], made by [`build`], keeps a bounded state for each group. States merge in any order.
//! - A [`Fold`] computes what needs every value, from a group's sorted distinct values.
//!
//! Keys and states are stored and sent between hosts. Each format is specified beside the code that writes it, and
//! damaged bytes are [`Error::Corrupt`].
//!
//! Internal to Headwater: this API may change in any release.

mod error;
mod fold;
mod fraction;
mod function;
mod key;
mod number;
mod state;

pub use error::{Error, Result};
pub use fold::{CountDistinct, Distinct, Fold, Folder, Percentile};
pub use function::{Function, Moment, build};
pub use key::{GroupTable, KeyCodec, KeyDecoder, KeyField, KeyTable, Keys};
pub use number::{read_i64, read_varint, write_i64, write_varint};
pub use state::{Aggregate, Finished, SlidingStates, States};

/// The version of the encodings of keys and states. Bytes of different versions must never meet.
pub const FORMAT_VERSION: u32 = 1;

// Columns are read and built as raw buffers.
const _: () = assert!(cfg!(target_endian = "little"));
