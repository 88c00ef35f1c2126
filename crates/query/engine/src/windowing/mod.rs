//! Time windows. Workers only number each row's pane; the master makes windows out of panes.

mod incremental;
mod leaders;
mod panes;
mod recomputed;
mod sliding;
mod synopsis;
mod tumbling;
mod window;

pub(crate) use panes::Panes;
pub(crate) use sliding::Sliding;
pub(crate) use tumbling::Tumbling;
pub use window::Window;
