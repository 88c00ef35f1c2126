//! Finds input and reads it as chunks of whole records.
//!
//! [`find`] turns a path, a glob or standard input into [`Input`]s whose lengths are pinned. [`Input::glimpse`]
//! shows enough of one to tell its format. [`Chunks`] deals all of them out to any number of threads.
//!
//! Internal to Headwater: this API may change in any release.

mod chunk;
mod chunks;
mod feed;
mod find;
mod input;
mod pipe;
mod span;
mod unpack;

pub use chunk::{Chunk, ChunkBuffer, Framing, Limits, Loss};
pub use chunks::{ChunkReader, Chunks};
pub use find::{FindError, find};
pub use input::{Glimpse, Input};
