//! Lowers a plan to a circuit of incremental operators.

mod aggregate;
mod bags;
mod emptiness;
mod flow;
mod join;
mod join_order;
mod order;
mod over;
mod promises;
mod result;
mod rows;
mod source;
mod window;

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::LogicalPlan;
use headwater_engine::{Edge, Faults, Node, Op, Store};

use self::emptiness::is_empty_with_its_slides;
use self::flow::Flow;
use self::over::Leaders;
pub(super) use self::promises::reads_promises;
use super::compile::Compiler;
use super::push::{SharedStores, shared_stores};
use super::reads::Reads;
use super::{Lowered, Result};
use crate::bind::{SequenceNode, SessionNode, SetNode, StreamNode, StreamSource, WindowNode, node_of};
use crate::{RelationName, Settings, SqlError};

/// What the operators above need of a relation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Need {
    /// Its changes at each instant, and not only its state when the result is looked at.
    instants: bool,
    punctuations: bool,
    /// Each instant at which a row arrives, even one that a filter drops.
    arrivals: bool,
    /// Its groups as they stand, and not only once they are punctuated.
    open_groups: bool,
}

impl Need {
    const INSTANTS: Self = Self { instants: true, punctuations: false, arrivals: false, open_groups: false };

    /// For one of several inputs, whose rows meet the others' at each instant. With `shows_absence`, a row that is
    /// held back also changes what a look at the result finds.
    fn compared(self, shows_absence: bool) -> Self {
        Self { open_groups: self.open_groups || self.instants || shows_absence, ..self }
    }

    fn at_instants(self) -> Self {
        Self { instants: true, ..self }
    }

    fn punctuated(self, punctuations: bool) -> Self {
        Self { punctuations, ..self }
    }
}

/// How much a plan depends on its rows' times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timing {
    Free,
    /// Rows are taken in order of time, as far as they come in time for that.
    Ordered,
    /// Something is closed by time, so a row can be late.
    Closing,
}

/// A circuit that is being built.
struct Wiring<'a> {
    settings: &'a Settings,
    compiler: Compiler,
    reads: Reads,
    nodes: Vec<Node>,
    /// Whether rows are sent with their times.
    is_timed: bool,
    timing: Timing,
    /// Whether a slide passes over the windows that hold no row, and whether something turned out to need those.
    skips_empty_windows: bool,
    counts_empty_windows: bool,
    shared: SharedStores,
    leaders: Leaders,
    /// The stores of windows: what each reads, and its node.
    stores: Vec<(Edge, usize, Store)>,
    /// What has been lowered, so that a part which occurs twice is run once.
    lowered: Vec<(Identity, Flow)>,
}

/// DataFusion takes scans of different streams for equal.
#[derive(PartialEq)]
struct Identity(Need, Vec<RelationName>, LogicalPlan);

pub(super) fn sources_of(plan: &LogicalPlan, mut each: impl FnMut(&datafusion_expr::TableScan, &StreamSource)) {
    let visited = plan.apply(|part| {
        if let LogicalPlan::TableScan(scan) = part {
            StreamSource::of(scan).into_iter().for_each(|source| each(scan, source));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visited.ok();
}

pub(super) fn lower(logical: &LogicalPlan, settings: &Settings) -> Result<Lowered> {
    lower_by(logical, None, settings)
}

/// If the column `bound` is a sliding window's, and no row lacks it, the result has that window's ticks alone.
pub(super) fn lower_by(logical: &LogicalPlan, bound: Option<usize>, settings: &Settings) -> Result<Lowered> {
    let mut is_timed = true;
    let mut skips_empty_windows = !settings.follows && is_empty_with_its_slides(logical)?;
    let slides = logical.exists(|part| Ok(node_of::<WindowNode>(part).is_some_and(|node| node.bracketed)))?;
    let need = Need { instants: slides || settings.emits_changes, open_groups: slides, ..Need::default() };
    // Only lowering shows whether times and empty windows are used. Each guess can be withdrawn once.
    loop {
        let mut wiring = Wiring::new(logical, settings, is_timed, skips_empty_windows)?;
        let mut flow = wiring.flow(logical, need)?;
        if let Some((_, own)) = bound.and_then(|column| flow.columns[column].bound) {
            flow.pulse.slides.retain(|&(_, ticks)| ticks == own);
        }
        if skips_empty_windows && wiring.counts_empty_windows {
            skips_empty_windows = false;
            continue;
        }
        match wiring.finish(flow)? {
            (_, Timing::Free) if is_timed => is_timed = false,
            (lowered, _) => return Ok(lowered),
        }
    }
}

impl<'a> Wiring<'a> {
    fn new(logical: &LogicalPlan, settings: &'a Settings, is_timed: bool, skips_empty_windows: bool) -> Result<Self> {
        Ok(Self {
            settings,
            compiler: Compiler::new(settings.now, Faults::default()),
            reads: Reads::default(),
            nodes: Vec::new(),
            is_timed,
            timing: Timing::Free,
            skips_empty_windows,
            counts_empty_windows: false,
            shared: shared_stores(logical)?,
            leaders: Leaders::of(logical),
            stores: Vec::new(),
            lowered: Vec::new(),
        })
    }

    /// Lowers a plan, whose order and limit may still be pending.
    fn flow(&mut self, plan: &LogicalPlan, need: Need) -> Result<Flow> {
        let mut streams = Vec::new();
        sources_of(plan, |_, source| streams.push(source.name.clone()));
        let identity = Identity(need, streams, plan.clone());
        if let Some((_, flow)) = self.lowered.iter().find(|(known, _)| *known == identity) {
            return Ok(flow.clone());
        }
        let flow = match self.source(plan, need)? {
            Some(flow) => flow,
            None => self.operator(plan, need)?,
        };
        self.lowered.push((identity, flow.clone()));
        Ok(flow)
    }

    /// Lowers a plan as the input of an operator to which its order means nothing.
    fn input(&mut self, plan: &LogicalPlan, need: Need) -> Result<Flow> {
        let flow = self.flow(plan, need)?;
        self.settled(flow, need)
    }

    fn operator(&mut self, plan: &LogicalPlan, need: Need) -> Result<Flow> {
        match plan {
            LogicalPlan::SubqueryAlias(alias) => self.flow(&alias.input, need),
            LogicalPlan::Projection(projection) => self.projection(projection, need),
            LogicalPlan::Filter(filter) => self.filter(filter, need),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest, need),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate, need),
            LogicalPlan::Sort(sort) => self.order_by(sort, need),
            LogicalPlan::Limit(limit) => self.limit(limit, need),
            LogicalPlan::Window(over) => self.over(over, need),
            LogicalPlan::Join(join) => self.join(plan, join, need),
            LogicalPlan::Union(union) => self.union(union, need),
            _ if let Some(node) = node_of::<SetNode>(plan) => self.set_operation(node, need),
            _ if let Some(node) = node_of::<StreamNode>(plan) => self.stream(node, need),
            _ if let Some(node) = node_of::<SequenceNode>(plan) => self.sequence(node, need),
            _ if let Some(node) = node_of::<SessionNode>(plan) => {
                self.sessions(node, &(0..plan.schema().fields().len()).collect(), need)
            }
            _ if let Some(node) = node_of::<WindowNode>(plan) => self.window(node, need),
            other => Err(SqlError::unsupported(other.display())),
        }
    }

    /// Adds a node, and gives its first port.
    fn add(&mut self, op: impl Into<Op>, inputs: impl IntoIterator<Item = Edge>, detail: impl Into<String>) -> Edge {
        self.nodes.push(Node {
            op: op.into(),
            inputs: inputs.into_iter().collect(),
            detail: detail.into(),
            hoards: None,
        });
        Edge { node: self.nodes.len() - 1, port: 0 }
    }

    /// Notes that the last node would keep something for ever, if it would.
    fn hoards(&mut self, would: bool, what: &str) {
        if let Some(node) = self.nodes.last_mut().filter(|_| would) {
            node.hoards = Some(what.into());
        }
    }

    fn needs(&mut self, timing: Timing) {
        self.timing = self.timing.max(timing);
    }
}
