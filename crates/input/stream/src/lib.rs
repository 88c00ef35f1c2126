//! Joins a source to its scanners: a declared stream in, Arrow batches out.
//!
//! [`Stream::open`] finds the input and samples it. Each query then takes a [`Scan`], and each of the query's
//! threads a [`Reader`].
//!
//! Internal to Headwater: this API may change in any release.

mod error;
mod ledger;
mod scan;
mod stream;

pub use error::OpenError;
pub use headwater_source::Limits;
pub use scan::{Piece, Reader, Scan};
pub use stream::Stream;
