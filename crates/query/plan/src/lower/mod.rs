//! Turns a typed logical plan into the engine's, from the leaves up.
//!
//! A plan over one stream is one chain. Its operators go into the worker half for as long as they need no other host's
//! rows. The first that does becomes the cut, and everything above it is the master's. A window stays as a pane number
//! in front of each row until then, so that workers aggregate each row once, however many windows it is in.
//!
//! Any other plan is a circuit on the master, whose sources are the longest such chains that give its instants right.

mod aggregate;
mod call;
mod circuit;
mod compile;
mod conditions;
mod frame;
mod grouped;
mod halves;
mod layout;
mod local;
mod locality;
mod lookup;
mod order;
mod over;
mod place;
mod provenance;
mod push;
mod reads;
mod rows;
mod shortlist;
mod text;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::LogicalPlan;
use headwater_engine::{Changes, Cut, Faults, Input, Manner, Plan, Stage};

use self::compile::Compiler;
pub(crate) use self::compile::runnable;
use self::halves::Halves;
use self::layout::Layout;
use self::place::Place;
use self::provenance::Provenance;
use self::reads::Reads;
use crate::bind::{WindowNode, node_of};
use crate::{RelationName, Settings, SqlError};

type Result<T, E = SqlError> = std::result::Result<T, E>;

/// A chain that is being built.
struct Lowering<'a> {
    settings: &'a Settings,
    compiler: Compiler,
    halves: Halves,
    /// Where the columns of the operator just lowered are.
    layout: Layout,
    /// Known from a sliding window's output until an operator that has state.
    provenance: Option<Provenance>,
    reads: &'a mut Reads,
}

/// What the operators above the one being lowered will do with its rows.
#[derive(Clone, Copy, Default)]
struct Above {
    /// Only so many of the first rows are used.
    limit: Option<usize>,
    /// Only rows in which this column is at most this number are used.
    at_most: Option<(usize, usize)>,
    /// The rows are grouped or sorted, so their own order does not matter.
    reorders: bool,
}

impl Above {
    fn only_reordering(self) -> Self {
        Self { reorders: self.reorders, ..Self::default() }
    }

    const REORDERS: Self = Self { limit: None, at_most: None, reorders: true };
}

/// A master half, with what its workers must read and where its faults are counted.
struct Lowered {
    input: Input,
    stages: Vec<Stage>,
    reads: Reads,
    faults: Faults,
    /// For each column of a circuit's result that is a time, how long after that its row comes at most.
    clocks: Vec<Option<i64>>,
}

/// A plan, and the names of its scans and of its tables.
type Named = (Plan, [Vec<RelationName>; 2]);

/// `is_whole` tells the streams of which every key is wanted. With `is_metered`, workers count what they do.
pub(crate) fn lower(
    logical: LogicalPlan,
    settings: &Settings,
    is_whole: impl Fn(&RelationName) -> bool,
    is_metered: bool,
) -> Result<Named> {
    let mut schema = nullable(grouped::marked_fields(&logical));
    if settings.emits_changes {
        schema = Changes::schema_of(&schema);
    }
    let logical = push::filters_pushed(logical)?;
    let finish = |Lowered { input, stages, reads, faults, .. }| {
        let (half, names) = reads.finish(&is_whole, is_metered);
        (Plan { half, input, stages, schema: schema.clone(), faults, is_analyzed: false }, names)
    };
    if settings.emits_changes || matches!(Place::of(&logical), Place::Circuit | Place::Table) {
        let gathered = circuit::lower(&logical, settings).map(finish)?;
        let on_hosts = local::lower(&logical, settings, gathered.0.manner(), is_metered, &finish)?;
        return Ok(on_hosts.unwrap_or(gathered));
    }
    let chain = finish(lower_chain(&logical, settings, is_metered)?);
    // Promises, or an `OVER` in order of time, can make a result that would keep changing one that only grows.
    let has_over = logical.exists(|part| Ok(matches!(part, LogicalPlan::Window(_))))?;
    if settings.follows && chain.0.manner() == Manner::Relation && (has_over || circuit::reads_promises(&logical)) {
        let incremental = circuit::lower(&logical, settings).map(finish)?;
        // Where the hosts send every row in any case, only the partitions that change need be computed again.
        let sorts_all =
            chain.0.only_branch().is_some_and(|branch| matches!(&branch.cut, Cut::Sorted(all) if !all.is_limited()));
        if incremental.0.manner() == Manner::Rows
            || has_over && (incremental.0.manner() != Manner::Relation || sorts_all)
        {
            return Ok(incremental);
        }
    }
    Ok(chain)
}

fn nullable(fields: impl IntoIterator<Item = Field>) -> SchemaRef {
    Arc::new(Schema::new(fields.into_iter().map(|field| field.with_nullable(true)).collect::<Vec<_>>()))
}

fn lower_chain(logical: &LogicalPlan, settings: &Settings, is_metered: bool) -> Result<Lowered> {
    let (faults, mut reads) = (Faults::default(), Reads::default());
    let mut lowering = Lowering::new(settings, Compiler::new(settings.now, faults.clone()), &mut reads);
    lowering.lower(logical, Above::default())?;
    lowering.output(logical.schema())?;
    lowering.halves.gather(&lowering.layout, None)?;
    let (input, stages) = lowering.halves.finish(None, is_metered.then_some(1))?;
    if let Input::Branch(branch) = &input {
        reads.request(branch.root).ordered = matches!(branch.cut, Cut::Rows { .. }) && !is_metered;
        reads.branches.push(branch.clone());
    }
    Ok(Lowered { input, stages, reads, faults, clocks: Vec::new() })
}

impl<'a> Lowering<'a> {
    fn new(settings: &'a Settings, compiler: Compiler, reads: &'a mut Reads) -> Self {
        Self { settings, compiler, halves: Halves::default(), layout: Layout::default(), provenance: None, reads }
    }

    fn lower(&mut self, plan: &LogicalPlan, above: Above) -> Result<()> {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::EmptyRelation(empty) => {
                self.constants(&vec![Vec::new(); usize::from(empty.produce_one_row)], plan)
            }
            LogicalPlan::Values(values) => self.constants(&values.values, plan),
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input, above),
            LogicalPlan::Projection(projection) => self.projection(projection, above),
            LogicalPlan::Filter(filter) => self.filter(filter, above),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest, above),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Sort(sort) => self.order_by(sort, above),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::Window(over) => self.over(over, above),
            LogicalPlan::Join(join) => self.lookup(join, above),
            _ if let Some(node) = node_of::<WindowNode>(plan) => self.window(node, above),
            other => Err(SqlError::unsupported(other.display())),
        }
    }
}

impl From<headwater_engine::Error> for SqlError {
    fn from(error: headwater_engine::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<headwater_aggregate::Error> for SqlError {
    fn from(error: headwater_aggregate::Error) -> Self {
        Self::new(error.to_string())
    }
}
