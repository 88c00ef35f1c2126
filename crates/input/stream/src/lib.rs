//! Joins a source to its scanners: a declared stream in, Arrow batches out.
//!
//! [`Stream::open`] finds the input and samples it. Each query then takes a [`Scan`], and each of the query's
//! threads a [`Reader`]. A query that follows the stream takes a [`Tail`] instead.
//!
//! Internal to Headwater: this API may change in any release.

mod buffer;
mod error;
mod file;
mod heartbeat;
mod ledger;
mod piece;
mod reach;
mod report;
mod rewrites;
mod scan;
mod seek;
mod stream;
mod tail;

pub use error::OpenError;
pub use headwater_scan::Description;
pub use headwater_source::{Limits, Position};
pub use piece::Piece;
pub use scan::{Reader, Scan};
pub use stream::Stream;
pub use tail::{Progress, Start, State, Tail, Unwanted};
