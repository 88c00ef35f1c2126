//! Rewrites a subquery so that it names no column of the enclosing query, and can be joined to it.

use datafusion_sql::sqlparser::ast::{BinaryOperator, Expr, LimitClause, Spanned};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::clauses::Clauses;
use super::keys::Key;
use super::lookup::{is_lookup, is_outer_name};
use super::names::Item;
use super::parts::{
    all_of, any_part, call, case, conjuncts, exact, function_name, is_column, is_unnest, named, number, replace_parts,
};
use super::sources::Sources;
use super::subquery::Use;
use super::{Binder, Relation, Stop};
use crate::SqlError;
use crate::functions::SINGLE;

/// The aggregates that are 0 for no rows. All others are NULL.
const COUNTS: [&str; 3] = ["count", "approx_distinct", "regr_count"];

/// A subquery without its conditions on the enclosing query.
pub(super) struct Decorrelated {
    /// Its visible columns are its values, and then one for each of `keys`.
    pub(super) relation: Relation,
    /// The names by which `conditions` know those last columns.
    pub(super) keys: Vec<String>,
    pub(super) conditions: Vec<Expr>,
    /// It has at most one row for each value of its keys.
    pub(super) is_single: bool,
    /// Its value, where that is computed from its columns after the join, and the names by which it knows them.
    pub(super) computed: Option<(Expr, Vec<String>)>,
}

impl Decorrelated {
    pub(super) fn unrelated(relation: Relation, is_single: bool) -> Self {
        Self { relation, keys: Vec::new(), conditions: Vec::new(), is_single, computed: None }
    }
}

impl Binder<'_> {
    /// Takes the conditions on the enclosing query out of `WHERE`, and selects what they need of this one.
    pub(super) fn decorrelate(
        &mut self,
        input: Sources,
        mut clauses: Clauses,
        used: &Use,
    ) -> Result<Decorrelated, Stop> {
        check_correlated(&clauses, used)?;
        let (grouped, is_total) = (clauses.is_grouped(), is_total(&clauses));
        let (mut conditions, own): (Vec<Expr>, Vec<Expr>) =
            conjuncts(clauses.filter.take()).into_iter().partition(|condition| any_part(condition, is_outer_name));
        (clauses.filter, clauses.order, clauses.limit) = (all_of(own), Vec::new(), None);
        clauses.distinct &= *used == Use::Value;
        let mut keys: Vec<Item> = Vec::new();
        let mut select = |expr: &mut Expr| {
            let name = self.made_up_name();
            keys.push(Item::new(&name, std::mem::replace(expr, exact(&name, Span::empty()))));
        };
        for condition in &mut conditions {
            let needs_equality = (grouped || *used == Use::Value) && any_part(condition, is_column);
            match inner_side(condition) {
                Some(inner) => select(inner),
                None if needs_equality => {
                    let error = SqlError::new("this subquery can be tied to the enclosing query only by equalities");
                    return Err(error.at(condition.span()).help("write a JOIN with GROUP BY, or EXISTS (…)").into());
                }
                None => replace_parts(condition, |part| {
                    if is_column(part) {
                        select(part);
                    }
                }),
            }
        }
        let computed = if is_total { Some(self.compute_after_join(&mut clauses)?) } else { None };
        let key_names = keys.iter().map(|key| key.name.clone()).collect();
        for key in keys {
            clauses.keys.extend(grouped.then_some(Key::Item(clauses.items.len())));
            clauses.items.push(key);
        }
        let relation = self.select(input, clauses, true)?;
        Ok(Decorrelated { relation, keys: key_names, conditions, is_single: is_total, computed })
    }

    /// An aggregate of no rows has a value, and the join finds no group for it. So the subquery selects only its
    /// aggregates, and the rest is computed once the missing ones have been filled in.
    fn compute_after_join(&mut self, clauses: &mut Clauses) -> Result<(Expr, Vec<String>), SqlError> {
        let aggregates = self.name_groups(&[], clauses)?;
        let value = std::mem::replace(&mut clauses.items, aggregates).remove(0).expr;
        let mut value = match clauses.having.take() {
            Some(condition) => case([(condition, value)], None),
            None => value,
        };
        if any_part(&value, |part| is_lookup(part) || is_unnest(part)) {
            let error = SqlError::unsupported("a subquery or unnest beside the aggregates of a correlated subquery");
            return Err(error.help("move it to the enclosing query"));
        }
        let is_count =
            |item: &&Item| matches!(&item.expr, Expr::Function(call) if COUNTS.contains(&&*function_name(call)));
        replace_parts(&mut value, |part| {
            if clauses.items.iter().filter(is_count).any(|item| named(part) == Some(&item.name)) {
                *part = call("coalesce", [part.clone(), number(0)]);
            }
        });
        Ok((value, clauses.items.iter().map(|item| item.name.clone()).collect()))
    }

    /// Makes one row of those with equal keys, and a value that fails the query if there was more than one.
    pub(super) fn count_rows(&mut self, inner: &mut Decorrelated) -> Result<(), Stop> {
        let mut columns = inner.relation.visible_columns().map(|name| exact(name, Span::empty()));
        let aggregates = [call("any_value", columns.next()), call("count", [number(1)])];
        let items: Vec<Item> =
            aggregates.into_iter().chain(columns).map(|expr| Item::new(self.made_up_name(), expr)).collect();
        let names: Vec<String> = items[..2].iter().map(|item| item.name.clone()).collect();
        inner.computed = Some((call(SINGLE, names.iter().map(|name| exact(name, Span::empty()))), names));
        let clauses = Clauses { keys: (2..items.len()).map(Key::Item).collect(), items, ..Clauses::default() };
        inner.relation = self.select(Sources::of(&inner.relation), clauses, true)?;
        Ok(())
    }
}

/// Whether it makes one group of all rows.
pub(super) fn is_total(clauses: &Clauses) -> bool {
    let unnests = clauses.results().any(|expr| any_part(expr, is_unnest));
    clauses.has_aggregates() && clauses.keys.is_empty() && clauses.sets.is_none() && !unnests
}

/// The number after a `LIMIT` that has no `OFFSET`.
pub(super) fn row_limit(clauses: &Clauses) -> Option<u64> {
    let Some(LimitClause::LimitOffset { limit: Some(limit), offset: None, .. }) = &clauses.limit else { return None };
    limit.to_string().parse().ok()
}

fn check_correlated(clauses: &Clauses, used: &Use) -> Result<(), SqlError> {
    let refuse =
        |what: &str, advice| Err(SqlError::unsupported(format!("{what} in a correlated subquery")).help(advice));
    let changes_nothing = (*used == Use::Exists || is_total(clauses)) && row_limit(clauses) > Some(0);
    let is_deep = |condition: &Expr| any_part(condition, is_outer_name) && any_part(condition, is_lookup);
    let is_keyless = clauses.is_grouped() && clauses.keys.is_empty();
    if clauses.limit.is_some() && !changes_nothing {
        refuse("LIMIT", "for the first row's value, select first_value(x ORDER BY y)")
    } else if clauses.has_over() || clauses.sets.is_some() {
        refuse("OVER or a grouping set", "compute it in a subquery in FROM, by the keys that tie it to the query")
    } else if conjuncts(clauses.filter.clone()).iter().any(is_deep) {
        refuse("correlation across two levels", "write one of the two as a JOIN")
    } else if is_keyless && (*used != Use::Value || !is_total(clauses)) {
        refuse(
            "an aggregate of all rows under EXISTS or IN, or under unnest,",
            "it has one row, so compare with its value",
        )
    } else {
        Ok(())
    }
}

/// In an equality of something of this query's and something of the enclosing one's, the former.
fn inner_side(condition: &mut Expr) -> Option<&mut Expr> {
    let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = condition else { return None };
    let is_inner = |inner: &Expr, outer: &Expr| {
        any_part(inner, is_column) && !any_part(inner, is_outer_name) && !any_part(outer, is_column)
    };
    if is_inner(left, right) { Some(left) } else { is_inner(right, left).then_some(right) }
}
