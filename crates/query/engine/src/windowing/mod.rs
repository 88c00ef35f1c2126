//! Time windows. Workers only number each row's pane; the master makes windows out of panes.

mod folded;
mod incremental;
mod leaders;
mod lot;
mod panes;
mod recomputed;
mod sliding;
mod synopsis;
mod timeline;
mod tumbling;
mod window;

pub(crate) use panes::{Panes, pane_key};
pub(crate) use sliding::Sliding;
pub(crate) use tumbling::Tumbling;
pub use window::{Length, Window};

/// What becomes of a window that holds nothing.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Gaps {
    Skipped,
    /// It has a heartbeat.
    Marked,
    /// It has a heartbeat, and before that the aggregates of no rows, if there are no keys.
    Filled,
}
