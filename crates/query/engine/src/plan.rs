//! What the planner hands to the engine.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_aggregate::{KeyCodec, KeyField};
use headwater_model::ScanRequest;

use crate::{Expression, Faults, Grouping, Ordering, Step, Window};

/// A query, ready to run once.
pub struct Plan {
    pub input: Input,
    /// The master half, which starts from what the input gives.
    pub stages: Vec<Stage>,
    pub schema: SchemaRef,
    pub faults: Faults,
}

impl Plan {
    /// The half that runs where the logs are, if the query reads any.
    pub fn worker(&self) -> Option<&Arc<WorkerPlan>> {
        match &self.input {
            Input::Workers(plan) => Some(plan),
            Input::Constant(_) => None,
        }
    }

    /// Whether the values in a row decide if it comes out, or how often.
    pub fn drops_rows(&self) -> bool {
        let on_master =
            self.stages.iter().filter_map(|stage| if let Stage::Step(step) = stage { Some(step) } else { None });
        let mut steps = self.worker().into_iter().flat_map(|half| &half.steps).chain(on_master);
        steps.any(|step| matches!(step, Step::Filter(_) | Step::Unnest(_)))
    }
}

pub enum Input {
    Workers(Arc<WorkerPlan>),
    /// Rows that the plan itself holds.
    Constant(RecordBatch),
}

/// The worker half: one superbox, which any thread can run on any chunk of the stream.
pub struct WorkerPlan {
    /// The stream's name, for `EXPLAIN`.
    pub stream: String,
    pub scan: ScanRequest,
    pub steps: Vec<Step>,
    pub windowing: Option<Windowing>,
    pub cut: Cut,
}

impl WorkerPlan {
    /// The window, if its panes reach the cut and the master is to make windows of them.
    pub(crate) fn master_windowing(&self) -> Option<&Windowing> {
        self.windowing.as_ref().filter(|_| matches!(&self.cut, Cut::Groups(grouping) if grouping.paned))
    }
}

/// Where rows are put into panes, and how the master makes windows of them.
pub struct Windowing {
    /// How many of the steps come before the window. The pane is then put in front of each row.
    pub after_steps: usize,
    /// The column that holds the time, at that point.
    pub time: usize,
    pub window: Window,
    /// The result has rows even for a window that holds none, as an ungrouped count does.
    pub every_window: bool,
    pub leaders: Option<Score>,
}

/// Tells a sliding window that only its `keep` best groups can reach the output, so that it may hold back others.
pub struct Score {
    /// Of a group's keys and aggregates. The least comes first.
    pub value: Expression,
    pub order: KeyField,
    /// A group that fails one of these is out of the running.
    pub conditions: Vec<Expression>,
    pub keep: usize,
}

/// What travels from the workers to the master.
pub enum Cut {
    /// Mergeable states. The master starts from a group's window bounds, if any, then its keys and aggregates.
    Groups(Arc<Grouping>),
    Sorted(Arc<Ordering>),
    /// Rows in the order of the input. A worker may stop once it has given `limit` of them.
    Rows {
        codec: KeyCodec,
        limit: Option<usize>,
    },
}

/// One operator of the master half.
pub enum Stage {
    Step(Step),
    Aggregate(Arc<Grouping>, Scope),
    Sort(Arc<Ordering>, Scope),
    Limit {
        skip: usize,
        fetch: Option<usize>,
        scope: Scope,
    },
    /// Appends a column of ranks. The rows come sorted by `partition`, then by `order`.
    Rank {
        partition: Vec<usize>,
        order: Vec<usize>,
        function: Rank,
        scope: Scope,
    },
}

/// The rows that an operator sees as one relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of one window: a heartbeat releases them.
    Window,
    /// All of them: only the end of the input does.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    RowNumber,
    /// Ties share a rank, and leave a gap after them.
    WithGaps,
    Dense,
}
