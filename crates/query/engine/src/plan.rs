//! What the planner hands to the engine.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use headwater_aggregate::{KeyCodec, KeyField};
use headwater_model::ScanRequest;

use crate::{Circuit, Expression, Faults, Grouping, Local, Ordering, Over, Step, Window};

/// A query, ready to run. Clones share their faults.
#[derive(Clone)]
pub struct Plan {
    /// The half that runs where the logs are, if the query reads any.
    pub half: Option<Arc<WorkerPlan>>,
    pub input: Input,
    /// The rest of the master half, which starts from what the input gives.
    pub stages: Vec<Stage>,
    pub schema: SchemaRef,
    pub faults: Faults,
    /// See [`Plan::analyzed`].
    pub is_analyzed: bool,
}

impl Plan {
    pub fn worker(&self) -> Option<&Arc<WorkerPlan>> {
        self.half.as_ref()
    }

    /// What each host runs by itself before the worker half, if anything.
    pub fn local(&self) -> Option<&Local> {
        self.half.as_ref()?.local.as_ref()
    }

    /// The whole worker half, if the plan is one chain of operators over one stream.
    pub fn only_branch(&self) -> Option<&Arc<Branch>> {
        if let Input::Branch(branch) = &self.input { Some(branch) } else { None }
    }

    /// Whether the values in a row decide if it comes out, or how often.
    pub fn drops_rows(&self) -> bool {
        let on_master =
            self.stages.iter().filter_map(|stage| if let Stage::Step(step) = stage { Some(step) } else { None });
        let mut steps = self.only_branch().into_iter().flat_map(|branch| &branch.steps).chain(on_master);
        steps.any(|step| matches!(step, Step::Filter(_) | Step::Unnest(_) | Step::Lookup(_)))
    }
}

/// What a master half starts from.
#[derive(Clone)]
pub enum Input {
    Branch(Arc<Branch>),
    /// Rows that the plan itself holds.
    Constant(RecordBatch),
    Circuit(Arc<Circuit>),
}

/// The worker half. Each stream is scanned once, for all of the branches that read it.
pub struct WorkerPlan {
    pub scans: Vec<Scan>,
    /// What is read whole, and given to [`Worker::set_table`](crate::Worker::set_table).
    pub tables: Vec<Scan>,
    pub branches: Vec<Arc<Branch>>,
    /// What each operator does is counted, and goes into the partial.
    pub is_metered: bool,
    /// If there is one, it reads the scans and tables, and the only branch reads its result.
    pub local: Option<Local>,
}

impl WorkerPlan {
    /// Whether any of the scans that `is_read` accepts is joined with a table on the hosts.
    pub fn looks_up(&self, table: usize, is_read: impl Fn(usize) -> bool) -> bool {
        if let Some(half) = self.local.as_ref().and_then(|local| local.plan.worker()) {
            return half.looks_up(table, is_read)
                || half.branches.iter().any(|branch| branch.root == Root::Table(table));
        }
        let read = self.branches.iter().filter(|branch| matches!(branch.root, Root::Scan(scan) if is_read(scan)));
        read.flat_map(|branch| &branch.steps).any(|step| matches!(step, Step::Lookup(lookup) if lookup.table == table))
    }

    /// Whether a chunk can be understood only after those before it, so that one lane must read them all.
    pub fn is_sequential(&self) -> bool {
        let branches = &self.local.as_ref().and_then(|local| local.plan.worker()).map_or(self, |half| half).branches;
        branches.iter().any(|branch| matches!(branch.cut, Cut::Timed { punctuations: Some(_), .. }))
    }
}

#[derive(Clone)]
pub struct Scan {
    /// The stream's name, for `EXPLAIN`.
    pub stream: String,
    pub request: ScanRequest,
    /// It is read from its beginning wherever the query starts, and none of its rows is late.
    pub is_table: bool,
}

/// Where a branch's rows come from: a place in [`WorkerPlan::scans`] or in [`WorkerPlan::tables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Scan(usize),
    Table(usize),
}

/// One superbox, which any thread can run on any chunk of its stream.
pub struct Branch {
    pub root: Root,
    /// The columns of the scan that its rows start with.
    pub columns: Vec<usize>,
    /// The column of the scan that holds each row's instant, if the master needs those.
    pub time: Option<usize>,
    pub steps: Vec<Step>,
    pub windowing: Option<Windowing>,
    pub cut: Cut,
    /// Its number, where several branches share a partial. It is never zero.
    pub section: Option<u8>,
}

impl Branch {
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
    /// A group that fails one of these is out of the running, and nothing further is computed of it.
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
    /// Rows in the order of their instants, then of their hosts, then of the input.
    Timed {
        codec: KeyCodec,
        /// The column that holds a line that is a punctuation. Such a line takes the time of the rows before it.
        punctuations: Option<usize>,
    },
}

impl Cut {
    /// Whether each row travels, and nothing merges.
    pub fn sends_rows(&self) -> bool {
        matches!(self, Self::Rows { .. } | Self::Timed { .. })
    }
}

/// One operator of the master half.
#[derive(Clone)]
pub enum Stage {
    Step(Step),
    Aggregate(Arc<Grouping>, Scope),
    Sort(Arc<Ordering>, Scope),
    Limit {
        skip: usize,
        fetch: Option<usize>,
        scope: Scope,
    },
    /// Appends a column for each function. The rows come sorted by partition, and then in order.
    Over(Arc<Over>, Scope),
}

impl Stage {
    /// Whether it gives rows only when the input ends, or in any case not window by window.
    pub fn waits_for_the_end(&self) -> bool {
        match self {
            Self::Aggregate(_, scope) | Self::Sort(_, scope) => *scope == Scope::Whole,
            Self::Over(over, scope) => *scope == Scope::Whole && over.waits(),
            Self::Step(_) | Self::Limit { .. } => false,
        }
    }
}

/// The rows that an operator sees as one relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of one window: a heartbeat releases them.
    Window,
    /// All of them: only the end of the input does.
    Whole,
}
