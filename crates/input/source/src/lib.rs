//! Finds input and reads it as chunks of whole records.
//!
//! [`find`] turns a path, a glob or standard input into [`Input`]s whose lengths are pinned. [`Input::glimpse`]
//! shows enough of one to tell its format. [`Chunks`] deals all of them out to any number of threads. A
//! [`Follower`] reads them as they grow and are rotated.
//!
//! Internal to Headwater: this API may change in any release.

mod chunk;
mod chunks;
mod family;
mod find;
mod follow;
mod inflow;
mod input;
mod pipe;
mod rotation;
mod span;
mod unpack;

pub use chunk::{Chunk, ChunkBuffer, Framing, Limits, Loss};
pub use chunks::{ChunkReader, Chunks};
pub use family::{Member, families};
pub use find::{FindError, find};
pub use follow::{Follower, Lost, Outset, Pending, Position, Records, Step};
pub use input::{Glimpse, Input, Sampler};
