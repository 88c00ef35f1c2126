//! Moves each condition below the joins and time windows above it, so that it runs on the hosts.
//!
//! None moves below a window of rows or a session, whose contents it would change, or below a window that shares its
//! store. One that can fail stays where it was written, behind whatever guards it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{Expr, Filter, Join, JoinType, LogicalPlan, TableScan};

use super::Result;
use super::conditions::{all_of, may_fail};
use super::place::repeated;
use crate::RelationName;
use crate::bind::{Extent, SequenceNode, StreamSource, node_of};

/// The streams that several windows read directly, each with all of the columns that those need.
pub(super) type SharedStores = BTreeMap<RelationName, BTreeSet<usize>>;

/// For each of a plan's columns, the one of its input that it is. There is none if it computes any, or does more.
pub(super) fn renaming(plan: &LogicalPlan) -> Option<(&LogicalPlan, Vec<usize>)> {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => Some((&alias.input, (0..alias.schema.fields().len()).collect())),
        LogicalPlan::Projection(projection) => {
            let columns = projection.expr.iter().map(|expr| repeated(expr, projection.input.schema()));
            Some((&projection.input, columns.collect::<Option<_>>()?))
        }
        _ => None,
    }
}

/// The scan that a plan merely renames, and for each of its columns the source's.
fn bare_scan(plan: &LogicalPlan) -> Option<(&TableScan, Vec<usize>)> {
    if let LogicalPlan::TableScan(scan) = plan {
        return Some((scan, scan.projection.clone().unwrap_or_else(|| (0..plan.schema().fields().len()).collect())));
    }
    let (input, columns) = renaming(plan)?;
    bare_scan(input).map(|(scan, below)| (scan, columns.into_iter().map(|column| below[column]).collect()))
}

/// The stream that a window which can be a stub reads directly, and which columns of it.
pub(super) fn stub_on(window: &SequenceNode) -> Option<(&TableScan, &RelationName, Vec<usize>)> {
    let (scan, columns) = bare_scan(&window.input)?;
    let is_partitioned = matches!(&window.extent, Extent::Rows { partition, .. } if !partition.is_empty());
    Some((scan, &StreamSource::of(scan).filter(|_| !is_partitioned)?.name, columns))
}

pub(super) fn shared_stores(plan: &LogicalPlan) -> Result<SharedStores> {
    let mut windows: BTreeMap<RelationName, Vec<Vec<usize>>> = BTreeMap::new();
    plan.apply(|part| {
        if let Some((_, stream, columns)) = node_of(part).and_then(stub_on) {
            windows.entry(stream.clone()).or_default().push(columns);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let shared = windows.into_iter().filter(|(_, windows)| windows.len() > 1);
    Ok(shared.map(|(stream, windows)| (stream, windows.into_iter().flatten().collect())).collect())
}

pub(super) fn filters_pushed(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(push(&shared_stores(&plan)?, plan, Vec::new())?)
}

/// Whether a condition above a plan has a join or a time window to pass.
fn has_way_down(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(_) => true,
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_) => {
            plan.inputs().into_iter().all(has_way_down)
        }
        _ => node_of::<SequenceNode>(plan).is_some_and(|window| matches!(window.extent, Extent::Range(_))),
    }
}

/// The same condition over other columns, if it may move and `below` has all that it reads.
fn moved(condition: &Expr, schema: &DFSchema, below: impl Fn(usize) -> Option<Expr>) -> Option<Expr> {
    let mut is_whole = !may_fail(condition) && !condition.is_volatile();
    let moved = condition.clone().transform_up(|part| {
        let replacement = part.try_as_col().map(|column| schema.maybe_index_of_column(column).and_then(&below));
        is_whole &= !matches!(replacement, Some(None));
        Ok(replacement.flatten().map_or(Transformed::no(part), Transformed::yes))
    });
    moved.ok().filter(|_| is_whole).map(|moved| moved.data)
}

/// Takes out of `conditions` those that can move, as they are below.
fn take_movable(conditions: &mut Vec<Expr>, schema: &DFSchema, below: impl Fn(usize) -> Option<Expr>) -> Vec<Expr> {
    let mut taken = Vec::new();
    conditions.retain(|condition| moved(condition, schema, &below).map(|moved| taken.push(moved)).is_none());
    taken
}

fn column_of(plan: &LogicalPlan, column: usize) -> Expr {
    Expr::Column(plan.schema().qualified_field(column).into())
}

fn push(shared: &SharedStores, plan: LogicalPlan, mut conditions: Vec<Expr>) -> datafusion_common::Result<LogicalPlan> {
    let is_shared = node_of(&plan).and_then(stub_on).is_some_and(|(_, stream, _)| shared.contains_key(stream));
    let (schema, can_pass) = (plan.schema().clone(), has_way_down(&plan) && !is_shared);
    let plan = match plan {
        LogicalPlan::Filter(Filter { predicate, input, .. }) if can_pass => {
            return push(
                shared,
                Arc::unwrap_or_clone(input),
                [split_conjunction_owned(predicate), conditions].concat(),
            );
        }
        LogicalPlan::Join(join) => push_into_join(shared, join, &mut conditions)?,
        plan => {
            let below = |column: usize| match &plan {
                LogicalPlan::Projection(projection) => {
                    Some(column_of(&projection.input, repeated(&projection.expr[column], projection.input.schema())?))
                }
                _ => Some(column_of(plan.inputs().first()?, column)),
            };
            let mut passing = if can_pass { take_movable(&mut conditions, &schema, below) } else { Vec::new() };
            plan.map_children(|input| push(shared, input, std::mem::take(&mut passing)).map(Transformed::yes))?.data
        }
    };
    match all_of(conditions) {
        Some(condition) => Filter::try_new(condition, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

/// Leaves in `above` what must stay there.
fn push_into_join(
    shared: &SharedStores,
    mut join: Join,
    above: &mut Vec<Expr>,
) -> datafusion_common::Result<LogicalPlan> {
    let mut own = join.filter.take().map(split_conjunction_owned).unwrap_or_default();
    if join.join_type == JoinType::Inner {
        own.append(above);
    }
    let (pair, width) = (join.left.schema().join(join.right.schema())?, join.left.schema().fields().len());
    let gives_unmatched = match join.join_type {
        JoinType::Inner | JoinType::LeftSemi => [false, false],
        JoinType::Right => [false, true],
        JoinType::Full => [true, true],
        _ => [true, false],
    };
    for (side, input) in [&mut join.left, &mut join.right].into_iter().enumerate() {
        let columns = if side == 0 { 0..width } else { width..pair.fields().len() };
        let below = |column: usize| columns.contains(&column).then(|| column_of(input, column - columns.start));
        let mut passing = if gives_unmatched[side] { Vec::new() } else { take_movable(&mut own, &pair, below) };
        // A side that is padded with NULLs must be judged after that.
        if !gives_unmatched[1 - side] && (side == 0 || join.join_type == JoinType::Right) {
            passing.extend(take_movable(above, &join.schema, below));
        }
        *input = Arc::new(push(shared, (**input).clone(), passing)?);
    }
    Ok(LogicalPlan::Join(Join { filter: all_of(own), ..join }))
}
