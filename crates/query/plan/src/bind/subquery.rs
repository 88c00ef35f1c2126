//! Plans the subqueries of an expression, and leaves stand-ins in their places.

use datafusion_sql::sqlparser::ast::{self, BinaryOperator, Expr, SetExpr, Spanned};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::clauses::Clauses;
use super::decorrelate::{Decorrelated, is_total, row_limit};
use super::lookup::{Lookup, Test, stand_in};
use super::names::Names;
use super::parts::{exact, not};
use super::projection::{column_named, projected};
use super::{Binder, Scope, Stop};
use crate::SqlError;

/// How an expression uses its subquery.
#[derive(Clone, PartialEq)]
pub(super) enum Use {
    Exists,
    /// Whether this comparison of so many values holds for any row.
    Any(BinaryOperator, usize),
    Value,
}

impl Names<'_, '_> {
    /// If an expression is a subquery or tests one, plans that and leaves a stand-in for it. The stand-in's arguments
    /// are what the subquery needs of this query, still as they were written.
    pub(super) fn lift_subquery(&mut self, expr: &mut Expr) -> Result<(), Stop> {
        let compared = |left: &Expr| if let Expr::Tuple(values) = left { values.clone() } else { vec![left.clone()] };
        let (query, comparison, negated) = match &*expr {
            Expr::Subquery(query) => (query, None, false),
            Expr::Exists { subquery, negated } => (subquery, None, *negated),
            Expr::InSubquery { expr, subquery, negated } => (subquery, Some((expr, BinaryOperator::Eq)), *negated),
            Expr::AnyOp { left, compare_op, right, .. } if let Expr::Subquery(query) = &**right => {
                (query, Some((left, compare_op.clone())), false)
            }
            Expr::AllOp { left, compare_op, right } if let Expr::Subquery(query) = &**right => {
                (query, Some((left, opposite(compare_op).map_err(|error| error.at(expr.span()))?)), true)
            }
            _ => return Ok(()),
        };
        let operands = comparison.as_ref().map(|(left, _)| compared(left)).unwrap_or_default();
        let used = match comparison {
            Some((_, operator)) if operands.len() == 1 || operator == BinaryOperator::Eq => {
                Use::Any(operator, operands.len())
            }
            Some(_) => return Err(SqlError::new("several values can be compared only by IN").at(expr.span()).into()),
            None if matches!(expr, Expr::Exists { .. }) => Use::Exists,
            None => Use::Value,
        };
        // An expression that is written twice, as in the select list and in GROUP BY, must be seen to be the same.
        let known = self.lookups.iter().position(|known| known.written == *expr);
        if known.is_none() {
            let lookup = self.binder.lookup(expr, query, &used, &self.scope.inside(self.input));
            self.lookups.push(lookup.map_err(|stop| stop.at(query.span()))?);
        }
        let place = known.unwrap_or(self.lookups.len() - 1);
        let stand_in = stand_in(place, self.lookups[place].outer.iter().cloned().chain(operands), expr.span());
        *expr = if negated { not(stand_in) } else { stand_in };
        Ok(())
    }
}

fn opposite(comparison: &BinaryOperator) -> Result<BinaryOperator, SqlError> {
    use BinaryOperator::*;
    let pairs = [(Eq, NotEq), (Lt, GtEq), (Gt, LtEq)].into_iter().flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
    let found = pairs.into_iter().find(|(one, _)| one == comparison).map(|(_, other)| other);
    found.ok_or_else(|| SqlError::new(format!("{comparison} ALL is no comparison")))
}

impl Binder<'_> {
    fn lookup<'s>(
        &mut self,
        written: &Expr,
        query: &'s ast::Query,
        used: &Use,
        scope: &Scope<'s>,
    ) -> Result<Lookup, Stop> {
        self.count_relation()?;
        let (mut outer, mut is_keyed) = (Vec::new(), *used == Use::Value);
        let mut inner = match &*query.body {
            SetExpr::Query(inner)
                if query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() =>
            {
                return self.lookup(written, inner, used, scope);
            }
            SetExpr::Select(select) => {
                let scope = scope.entering(query)?;
                let input = self.from(&select.from, &scope)?;
                let clauses =
                    self.with_names(&input, &scope, |names| Clauses::resolve(names, select, Some(query), true))?;
                check_width(used, clauses.items.len())?;
                (outer, is_keyed) = (clauses.outer.clone(), is_keyed || clauses.is_grouped());
                match outer.is_empty() {
                    true => {
                        let is_single = is_total(&clauses) || row_limit(&clauses) == Some(1);
                        Decorrelated::unrelated(self.select(input, clauses, true)?, is_single)
                    }
                    false => self.decorrelate(input, clauses, used)?,
                }
            }
            _ => Decorrelated::unrelated(self.query(query, scope, true)?, false),
        };
        let width = inner.relation.visible_columns().count() - inner.keys.len();
        if inner.computed.is_none() {
            check_width(used, width)?;
        }
        if *used == Use::Value && !inner.is_single {
            self.count_rows(&mut inner)?;
        }
        let (computed, mut names) = inner.computed.map_or((None, Vec::new()), |(value, names)| (Some(value), names));
        if computed.is_none() {
            names.extend((0..width).map(|_| self.made_up_name()));
        }
        let mut values = names.iter().map(|name| exact(name, Span::empty()));
        let test = match used {
            Use::Exists => Test::Exists,
            Use::Any(operator, _) => Test::Any(operator.clone(), values.collect()),
            Use::Value => Test::Value(Box::new(
                computed.or_else(|| values.next()).ok_or_else(|| SqlError::new("the subquery has no column"))?,
            )),
        };
        let columns = inner.relation.visible_columns().zip(names.iter().chain(&inner.keys));
        let plan = projected(inner.relation.plan.clone(), columns.map(|(old, new)| column_named(old).alias(new)))?;
        let Decorrelated { relation, conditions, .. } = inner;
        Ok(Lookup { written: written.clone(), plan, kind: relation.kind, outer, conditions, is_keyed, test })
    }
}

fn check_width(used: &Use, columns: usize) -> Result<(), SqlError> {
    let wanted = match used {
        Use::Exists => return Ok(()),
        Use::Any(_, values) => *values,
        Use::Value => 1,
    };
    match columns == wanted {
        true => Ok(()),
        false => Err(SqlError::new(format!("the subquery has {columns} columns, and must have {wanted} here"))),
    }
}
