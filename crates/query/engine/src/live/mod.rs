//! Queries that follow their input. Workers send what is new, with a heartbeat, and the master half goes on from there.

mod changes;
mod master;
mod windows;

use headwater_model::Timestamp;

pub use self::changes::Changes;
pub use self::master::LiveMaster;
pub(crate) use self::windows::Windows;
use crate::{Cut, Input, Plan, Scope, Stage, Window};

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

/// When a followed row is too late for a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closing {
    Never,
    /// When any of these has closed a window that ends after it.
    Windows(Vec<Window>),
    /// When it is before the heartbeat.
    Instants,
}

impl Closing {
    /// The time before which a row is late, once a worker has reported this heartbeat.
    pub fn closed_by(&self, heartbeat: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Never => None,
            Self::Windows(windows) => windows.iter().map(|window| window.last_end(heartbeat)).max(),
            Self::Instants => Some(heartbeat),
        }
    }
}

impl Plan {
    pub fn manner(&self) -> Manner {
        if let Input::Circuit(circuit) = &self.input {
            return circuit.manner;
        }
        match self.only_branch().filter(|_| !self.stages.iter().any(Stage::waits_for_the_end)) {
            Some(branch) if let Some(windowing) = branch.master_windowing() => Manner::Windows(windowing.window),
            Some(branch) if matches!(branch.cut, Cut::Rows { .. }) => Manner::Rows,
            _ => Manner::Relation,
        }
    }

    /// Whether nothing carries over from one window or lot of rows to the next, so that a new master over a
    /// window's panes can work it out again.
    pub fn is_paned(&self) -> bool {
        let spans_windows =
            |stage: &Stage| matches!(stage, Stage::Limit { scope: Scope::Whole, .. } | Stage::Over(_, Scope::Whole));
        self.only_branch().is_some() && self.manner() != Manner::Relation && !self.stages.iter().any(spans_windows)
    }

    /// The time before which a row is late, once a worker has reported this heartbeat. With `None`, none ever is.
    pub fn closed_by(&self, heartbeat: Timestamp) -> Option<Timestamp> {
        self.closing().closed_by(heartbeat)
    }

    pub fn closing(&self) -> Closing {
        match (&self.input, self.manner()) {
            (Input::Circuit(circuit), _) => circuit.closing.clone(),
            (_, Manner::Windows(window)) => Closing::Windows(vec![window]),
            (_, Manner::Rows | Manner::Relation) => Closing::Never,
        }
    }

    /// How far back a followed query must read at `now`, for its first result to be whole.
    pub fn reach(&self, now: Timestamp) -> Option<Timestamp> {
        match self.local_reach() {
            0 => self.first_needed(now),
            further => Some(Timestamp(self.first_needed(now).unwrap_or(now).0.saturating_sub(further))),
        }
    }

    /// The same for the rows that reach its branches: the start of the last window that has ended.
    pub fn first_needed(&self, now: Timestamp) -> Option<Timestamp> {
        let window = match (&self.input, self.manner()) {
            (_, Manner::Windows(window)) => window,
            (Input::Circuit(circuit), _) => {
                return (circuit.reach > 0).then(|| Timestamp(now.0.saturating_sub(circuit.reach)));
            }
            _ => self.only_branch()?.windowing.as_ref()?.window,
        };
        Some(Timestamp(window.last_end(now).0.saturating_sub(window.span())))
    }

    /// How much further back than that its [`Local`](crate::Local) plan must read, in nanoseconds.
    pub fn local_reach(&self) -> i64 {
        self.local().map_or(0, |local| local.reach)
    }

    /// What [`LiveMaster::new`] is to begin after, for a query that has read back to its [`reach`](Self::reach).
    pub fn whole_after(&self, reach: Timestamp) -> Option<Timestamp> {
        let first = reach.0.saturating_add(self.local_reach());
        match (&self.input, self.manner()) {
            (_, Manner::Windows(window)) => Some(Timestamp(first.saturating_add(window.span() - 1))),
            (Input::Circuit(circuit), _) => Some(Timestamp(first.saturating_add(circuit.reach))),
            _ => None,
        }
    }
}
