//! The words that every other crate speaks: time, columns, streams, tallies, frames and the memory budget.
//!
//! Internal to Headwater: this API may change in any release.

mod budget;
mod column;
mod failure;
mod frame;
mod grouping_key;
mod lock;
mod moment;
mod quantity;
mod stream;
mod tally;
mod time;

pub use budget::{Budget, OverBudget, Reclaim, Reservation};
pub use column::{Column, ColumnType, holds_json};
pub use failure::Failure;
pub use frame::{Dropped, FrameHeader, Hosts};
pub use grouping_key::{as_grouping_key, is_grouping_key};
pub use lock::lock;
pub use moment::Moment;
pub use quantity::{BadQuantity, Size, parse_duration};
pub use stream::{
    Origin, Promise, PromiseKind, ScanRequest, Shape, SinkDeclaration, StreamDeclaration, Traits, hidden,
};
pub use tally::{Example, Problem, Sighting, Tally, excerpt};
pub use time::{TimeRange, Timestamp};
