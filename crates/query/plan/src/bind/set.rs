//! `UNION`, `EXCEPT` and `INTERSECT`, and the operators that make a stream of a relation.

use std::sync::Arc;

use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Distinct, ExprSchemable, LogicalPlan, Union};
use datafusion_optimizer::Analyzer;
use datafusion_optimizer::analyzer::type_coercion::coerce_union_schema;
use datafusion_sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Spanned};
use headwater_model::hidden;

use super::nodes::extension;
use super::projection::{column_named, columns_of, extended, projected};
use super::relation::{Kind, Times, is_about_host};
use super::{Binder, Relation, Scope, SetKind, SetNode, Stop, StreamKind, StreamNode, StreamSource, check_size};
use crate::SqlError;
use crate::functions::{Library, instant};

impl Binder<'_> {
    pub(super) fn set_operation<'s>(
        &mut self,
        [mut left, right]: [&'s SetExpr; 2],
        operator: SetOperator,
        quantifier: SetQuantifier,
        scope: &Scope<'s>,
    ) -> Result<Relation, Stop> {
        let all = match quantifier {
            SetQuantifier::All => true,
            SetQuantifier::Distinct | SetQuantifier::None => false,
            _ => {
                let error = SqlError::unsupported(format!("{operator} BY NAME")).at(right.span());
                return Err(error.help("list the columns in the same order on both sides").into());
            }
        };
        let mut written = vec![right];
        while let SetExpr::SetOperation { left: earlier, op: SetOperator::Union, set_quantifier, right } = left
            && (operator, quantifier) == (SetOperator::Union, *set_quantifier)
        {
            written.push(right);
            left = earlier;
        }
        let mut sides: Vec<Relation> = Vec::new();
        for side in [left].into_iter().chain(written.into_iter().rev()) {
            self.count_relation()?;
            sides.push(self.body(side, None, scope, true)?);
            let [first, this] = [0, sides.len() - 1].map(|side| sides[side].visible_columns().count());
            if first != this {
                let message = format!("the sides of {operator} have {first} and {this} columns");
                return Err(SqlError::new(message).at(side.span()).into());
            }
        }
        let of_each_row = |name: &&str| {
            (*name == hidden::TIME || is_about_host(name)) && sides.iter().all(|side| side.hidden.contains(*name))
        };
        let keeps_rows = operator == SetOperator::Union && all;
        let carried: Vec<&str> = sides[0].columns().filter(of_each_row).filter(|_| keeps_rows).collect();
        let columns = sides.iter().map(|side| side.visible_columns().chain(carried.iter().copied()).collect());
        let mut plans = with_one_schema(&sides, columns).map_err(|error| error.at(right.span()))?;
        let plan = match operator {
            SetOperator::Union if all => union(plans)?,
            SetOperator::Union => LogicalPlan::Distinct(Distinct::All(Arc::new(union(plans)?))),
            _ => {
                let kind = if operator == SetOperator::Intersect { SetKind::Intersect } else { SetKind::Except };
                extension(SetNode::new(plans.remove(0), plans.remove(0), kind, all)?)
            }
        };
        let relation = combined(plan, &sides)?;
        if !keeps_rows {
            self.compared.extend(relation.whole.iter().cloned());
        }
        let is_in_line =
            |side: &Relation| carried.contains(&hidden::TIME) || side.time_place() == relation.time_place();
        let times_of = |side: &Relation| if is_in_line(side) { side.times } else { Times::Assigned };
        Ok(Relation {
            hidden: carried.iter().map(|&name| name.to_owned()).collect(),
            kind: match sides[0].kind {
                _ if sides.iter().any(|side| side.kind != sides[0].kind) => Kind::Relation,
                Kind::Stream if !keeps_rows => Kind::Relation,
                same => same,
            },
            times: relation.time_place().and_then(|_| sides.iter().map(times_of).max()).unwrap_or(Times::Missing),
            ..relation
        })
    }
}

/// `ISTREAM`, `DSTREAM` or `RSTREAM` of a relation's visible columns. Each row's time is the instant it comes out.
pub(super) fn to_stream(relation: Relation, kind: StreamKind) -> Result<Relation, SqlError> {
    let mut relation = relation.retain_hidden(|_, _| false)?;
    let is_timed = |plan: &LogicalPlan| {
        Ok(matches!(plan, LogicalPlan::TableScan(scan) if StreamSource::of(scan).is_some_and(|source| source.timed)))
    };
    let has_instants = relation.plan.exists(is_timed)?;
    relation.plan = extension(StreamNode::new(relation.plan, kind)?);
    if relation.has(hidden::TIME) {
        relation.times = relation.times.max(Times::Assigned);
    } else if has_instants {
        relation.plan = extended(&relation.plan, instant().alias(hidden::TIME))?;
        relation.hidden.insert(hidden::TIME.to_owned());
        relation.times = Times::Own;
    }
    Ok(Relation { kind: Kind::Stream, bounds: None, ..relation })
}

/// The rows of all of these, in the columns of these names, which each of them has.
pub(super) fn union_of(parts: &[Relation], names: &[&str]) -> Result<Relation, SqlError> {
    combined(union(with_one_schema(parts, parts.iter().map(|_| names.to_vec()))?)?, parts)
}

fn combined(plan: LogicalPlan, sides: &[Relation]) -> Result<Relation, SqlError> {
    check_size(&plan)?;
    let names: Vec<String> = columns_of(&plan).map(str::to_owned).collect();
    Ok(Relation {
        depth: sides.iter().map(|side| side.depth).max().unwrap_or(0),
        whole: sides.iter().flat_map(|side| side.whole.iter().cloned()).collect(),
        ..Relation::new(plan, names)?
    })
}

fn union(mut plans: Vec<LogicalPlan>) -> Result<LogicalPlan, SqlError> {
    match plans.len() {
        1 => Ok(plans.remove(0)),
        _ => Ok(LogicalPlan::Union(Union::try_new_with_loose_types(plans.into_iter().map(Arc::new).collect())?)),
    }
}

/// The given columns of each side, under the first side's names and in types that hold the values of all.
fn with_one_schema<'a>(
    sides: &[Relation],
    columns: impl Iterator<Item = Vec<&'a str>>,
) -> Result<Vec<LogicalPlan>, SqlError> {
    let mut typed = Vec::new();
    for (side, columns) in sides.iter().zip(columns) {
        let plan = projected(side.plan.clone(), columns.into_iter().map(column_named))?;
        // An expression's type is certain only once its operands have been coerced.
        typed.push(Arc::new(Analyzer::new().execute_and_check(plan, &Library::get().shared_options(), |_, _| {})?));
    }
    let schema = coerce_union_schema(&typed)?;
    let fitted = |plan: &Arc<LogicalPlan>| {
        let columns = columns_of(plan)
            .zip(schema.fields())
            .map(|(name, field)| Ok(column_named(name).cast_to(field.data_type(), plan.schema())?.alias(field.name())));
        projected(LogicalPlan::clone(plan), columns.collect::<Result<Vec<_>, SqlError>>()?)
    };
    typed.iter().map(fitted).collect()
}
