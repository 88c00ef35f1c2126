//! Queries that follow their input. Workers send what is new, with a heartbeat, and the master half goes on from there.

mod changes;
mod master;

use headwater_model::Timestamp;

pub use self::changes::Changes;
pub use self::master::LiveMaster;
use crate::{Cut, Plan, Scope, Stage, Window};

/// How a followed query's result comes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Each row as soon as it is read.
    Rows,
    /// Each window once, when a heartbeat closes it.
    Windows(Window),
    /// No row is ever final, so the whole result is worked out again and again.
    Relation,
}

impl Plan {
    pub fn manner(&self) -> Manner {
        let waits_for_the_end =
            |stage: &Stage| matches!(stage, Stage::Aggregate(_, Scope::Whole) | Stage::Sort(_, Scope::Whole));
        match self.worker().filter(|_| !self.stages.iter().any(waits_for_the_end)) {
            Some(half) if let Some(windowing) = half.master_windowing() => Manner::Windows(windowing.window),
            Some(half) if matches!(half.cut, Cut::Rows { .. }) => Manner::Rows,
            _ => Manner::Relation,
        }
    }

    /// How far back a followed query must read at `now`, for its first window to be whole: to the start of the last
    /// window that has ended.
    pub fn reach(&self, now: Timestamp) -> Option<Timestamp> {
        let window = self.worker()?.windowing.as_ref()?.window;
        Some(Timestamp(window.last_end(now).0.saturating_sub(window.range())))
    }
}
