//! Runs a join on `_host` on each host, as a whole plan of its own.
//!
//! What is above it is then one chain over its result, so only an aggregate travels.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, UNNAMED_TABLE};
use headwater_engine::{Closing, Input, Local, Manner, Plan, Root, WorkerPlan};
use headwater_model::ColumnType;

use super::circuit::{self, reads_promises, sources_of};
use super::layout::Bound;
use super::locality::{Locality, Windows};
use super::place::Place;
use super::{Lowered, Named, Result, lower_chain, nullable};
use crate::bind::{StreamSource, WindowNode, extension};
use crate::{HostJoins, RelationName, Settings};

/// Gives `None` if the plan has no such join, or if its result would not come out in the `manner` that it has with
/// the join on the master.
pub(super) fn lower(
    plan: &LogicalPlan,
    settings: &Settings,
    manner: Manner,
    is_metered: bool,
    finish: &impl Fn(Lowered) -> Named,
) -> Result<Option<Named>> {
    if !settings.spans_hosts || settings.emits_changes || settings.host_joins == HostJoins::None {
        return Ok(None);
    }
    let mut spine = vec![plan];
    while let [input] = spine[spine.len() - 1].inputs()[..] {
        spine.push(input);
    }
    // The less of the plan is a circuit, the more of its state can spill.
    for (depth, part) in spine.iter().enumerate().rev() {
        let Some(locality) = Locality::of(part).filter(|locality| locality.joins_streams) else { continue };
        let bound = locality.windows.as_ref().and_then(|windows| Some(windows.bounds.first()?.0));
        let mut lowered = circuit::lower_by(part, bound, &Settings { spans_hosts: false, ..*settings })?;
        let clocks = std::mem::take(&mut lowered.clocks);
        let (inner, names) = finish(lowered);
        let inner = Plan { schema: nullable(part.schema().fields().iter().map(|field| (**field).clone())), ..inner };
        if settings.host_joins == HostJoins::Replayable && !is_replayable(part, &inner)? {
            continue;
        }
        for windows in views(locality, inner.manner(), &clocks, settings.follows) {
            let chain = spine[..depth].iter().rev().try_fold(result_of(part, windows.as_ref())?, |input, &above| {
                above.clone().map_children(|_| Ok(Transformed::yes(input.clone()))).map(|above| above.data)
            })?;
            if Place::of(&chain) == Place::Circuit {
                continue;
            }
            let (outer, _) = finish(lower_chain(&chain, settings, is_metered)?);
            let local = match settings.follows {
                true if windows.is_some() && !matches!(outer.manner(), Manner::Windows(_)) => None,
                true => followed(inner.clone(), &outer, &clocks).filter(|_| is_as_good(outer.manner(), manner)),
                false => Some(Local { plan: inner.clone(), time: None, reach: 0, delay: 0 }),
            };
            if let Some(local) = local {
                return Ok(Some((reading(local, outer), names)));
            }
        }
    }
    Ok(None)
}

/// The ways in which a chain can take a circuit's result: window by window, or as plain rows.
fn views(locality: Locality, manner: Manner, clocks: &[Option<i64>], follows: bool) -> Vec<Option<Windows>> {
    match (locality.windows, manner) {
        (Some(windows), Manner::Windows(_)) if windows.bracketed => vec![Some(windows)],
        (Some(mut windows), Manner::Windows(ticks)) if ticks.slide() == windows.window.slide() => {
            // A row that waited for a match in a later window does not come at the end of its own.
            let until_end = |bound| if bound == Bound::Start { windows.window.range() } else { 0 };
            windows.bounds.retain(|&(column, bound)| clocks.get(column) == Some(&Some(until_end(bound))));
            if windows.bounds.is_empty() { vec![None] } else { vec![Some(windows), None] }
        }
        // A partial cannot take back a row.
        (_, Manner::Relation) if follows => Vec::new(),
        _ => vec![None],
    }
}

/// Groups that come out as their windows close may as well come window by window.
fn is_as_good(manner: Manner, on_the_master: Manner) -> bool {
    match (manner, on_the_master) {
        (Manner::Windows(own), Manner::Windows(other)) => own.slide() == other.slide(),
        (Manner::Windows(_), Manner::Rows) => true,
        _ => manner == on_the_master,
    }
}

/// There is none if the chain has windows, and nothing tells when the circuit's rows for one have all come.
fn followed(inner: Plan, outer: &Plan, clocks: &[Option<i64>]) -> Option<Local> {
    let Input::Circuit(circuit) = &inner.input else { return None };
    let time = match outer.manner() {
        Manner::Windows(_) => Some(outer.only_branch()?.window_time()?).filter(|&time| time < clocks.len()),
        Manner::Rows | Manner::Relation => None,
    };
    let after_position = match time {
        Some(time) => clocks[time]?,
        None => matches!(inner.manner(), Manner::Windows(_)).into(),
    };
    // Where all rows come in windows, a heartbeat releases its own instant too.
    let delay = after_position - i64::from(matches!(circuit.closing, Closing::Windows(_)));
    Some(Local { time, reach: circuit.reach, delay: delay.max(0), plan: inner })
}

/// Whether the part's result from any position on follows from its streams since a bounded time before.
fn is_replayable(part: &LogicalPlan, plan: &Plan) -> Result<bool> {
    let (Input::Circuit(circuit), Some(half)) = (&plan.input, plan.worker()) else { return Ok(false) };
    let mut can_be_searched = true;
    sources_of(part, |_, source| {
        can_be_searched &= !source.is_job && (source.traits.is_table || source.time.is_some())
    });
    let keeps_table = half.branches.iter().any(|branch| matches!(branch.root, Root::Table(_)));
    // The reach does not cover how long such a group waits.
    let groups_pairs =
        part.exists(|it| Ok(matches!(it, LogicalPlan::Aggregate(_)) && Place::of(it) == Place::Circuit))?;
    let is_bounded = circuit.closing != Closing::Never && circuit.nodes.iter().all(|node| node.hoards.is_none());
    Ok(can_be_searched && is_bounded && !keeps_table && !groups_pairs && !reads_promises(part))
}

/// Makes a chain read what a circuit gives on each host.
fn reading(local: Local, chain: Plan) -> Plan {
    let half = chain.half.as_ref().zip(local.plan.half.clone()).map(|(outer, inner)| {
        let (scans, tables, branches) = (inner.scans.clone(), inner.tables.clone(), outer.branches.clone());
        Arc::new(WorkerPlan { scans, tables, branches, is_metered: outer.is_metered, local: Some(local) })
    });
    Plan { half, ..chain }
}

/// A scan with a part's columns, and then its rows' positions. With `windows`, their bounds are a window's over that.
fn result_of(part: &LogicalPlan, windows: Option<&Windows>) -> Result<LogicalPlan> {
    let position = Field::new("window", ColumnType::Timestamp.data_type(), true);
    // The part's own names may repeat, or be those of a window's bounds.
    let own = part.schema().fields().iter().zip(0..).map(|(field, place): (_, usize)| {
        let name = field.name().split('\u{1}').next().filter(|name| !name.is_empty()).unwrap_or("_time");
        (**field).clone().with_name(format!("{name}\u{1}{place}"))
    });
    let source = StreamSource {
        name: RelationName::Declared("this host's join".into()),
        columns: Vec::new(),
        schema: Arc::new(Schema::new(own.chain([position]).collect::<Vec<_>>())),
        timed: true,
        time: None,
        traits: Default::default(),
        punctuate: Vec::new(),
        is_job: false,
    };
    let mut rows = LogicalPlanBuilder::scan(UNNAMED_TABLE, Arc::new(source), None)?.build()?;
    let column = |plan: &LogicalPlan, place: usize| Expr::Column(plan.schema().qualified_field(place).into());
    let position = part.schema().fields().len();
    if let Some(Windows { window, bracketed, .. }) = windows {
        rows = extension(WindowNode::new(rows.clone(), column(&rows, position), window.ready_made(), *bracketed)?);
    }
    let named = part.schema().iter().enumerate().map(|(place, (table, field))| {
        let bound = windows.and_then(|windows| windows.bounds.iter().find(|(column, _)| *column == place));
        let place = bound.map_or(place, |&(_, bound)| position + 1 + bound as usize);
        column(&rows, place).alias_qualified(table.cloned(), field.name())
    });
    let columns: Vec<Expr> = named.collect();
    Ok(LogicalPlanBuilder::from(rows).project(columns)?.build()?)
}
