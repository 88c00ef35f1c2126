//! From streams to relations. Every input here only grows.

mod assign;
mod log;
mod partitioned;
mod sessions;
mod store;
mod stub;

use headwater_model::Problem;

pub use self::assign::Assign;
pub use self::partitioned::Partitioned;
pub use self::sessions::Sessions;
pub use self::store::Store;
pub use self::stub::Stub;
use super::{Change, DAWN};
use crate::Faults;

/// Says whether a row has no time, and so is in no window of time, and counts it if so.
fn lacks_time(change: Change, faults: &Faults) -> bool {
    if change.time < DAWN {
        faults.note(Problem::Untimed, change.weight.unsigned_abs(), String::new);
    }
    change.time < DAWN
}
