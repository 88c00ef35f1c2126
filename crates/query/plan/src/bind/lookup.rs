//! Joins a `SELECT`'s subqueries to its input, and puts what the joins find in the place of their stand-ins.

use std::ops::ControlFlow;

use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder};
use datafusion_sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, ObjectName, Spanned, UnaryOperator, Value, VisitMut, VisitorMut,
};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::clauses::Clauses;
use super::join::join_plans;
use super::keys::Key;
use super::parts::{
    all_of, any_part, arguments_of, binary, call, case, conjuncts, exact, is_call_of, not, number, replace_parts,
    without_brackets,
};
use super::projection::{columns_of, renamed};
use super::refusals::check_row_wise;
use super::relation::Kind;
use super::sources::Sources;
use super::typed::planned_condition;
use super::{Binder, check_size};
use crate::SqlError;

/// `LOOKUP(n, outer names…, operands…)` stands in for a `SELECT`'s `n`th subquery.
const LOOKUP: &str = "\u{1}lookup";
/// In a subquery's conditions, `OUTER(n)` is the `n`th name of the enclosing query.
const OUTER: &str = "\u{1}outer";
/// What DataFusion calls the column that a mark join adds.
const MARK: &str = "mark";

/// A planned subquery. Its columns have made-up names.
#[derive(Clone)]
pub(super) struct Lookup {
    pub(super) written: Expr,
    pub(super) plan: LogicalPlan,
    pub(super) kind: Kind,
    /// The names that it takes from the enclosing query, as they were written.
    pub(super) outer: Vec<Expr>,
    /// What ties its rows to a row of the enclosing query.
    pub(super) conditions: Vec<Expr>,
    /// It is grouped by its side of those conditions.
    pub(super) is_keyed: bool,
    pub(super) test: Test,
}

#[derive(Clone)]
pub(super) enum Test {
    Exists,
    /// Whether the operands compare so with these columns in any row.
    Any(BinaryOperator, Vec<Expr>),
    /// It has at most one row for each of the enclosing query's, and stands for this.
    Value(Box<Expr>),
}

pub(super) fn stand_in(lookup: usize, arguments: impl Iterator<Item = Expr>, span: Span) -> Expr {
    let mut stand_in = call(LOOKUP, [number(lookup)].into_iter().chain(arguments));
    if let Expr::Function(call) = &mut stand_in {
        call.name = ObjectName::from(Ident::with_span(span, LOOKUP));
    }
    stand_in
}

pub(super) fn is_lookup(expr: &Expr) -> bool {
    is_call_of(expr, LOOKUP)
}

pub(super) fn outer_name(place: usize) -> Expr {
    call(OUTER, [number(place)])
}

pub(super) fn is_outer_name(expr: &Expr) -> bool {
    is_call_of(expr, OUTER)
}

/// The number that a call of this name begins with, and its other arguments.
fn numbered(expr: &Expr, name: &str) -> Option<(usize, Vec<Expr>)> {
    let mut arguments = arguments_of(expr, name)?;
    Some((arguments.first()?.to_string().parse().ok()?, arguments.split_off(1)))
}

impl Binder<'_> {
    pub(super) fn join_lookups(&mut self, input: &mut Sources, clauses: &mut Clauses) -> Result<(), SqlError> {
        let lookups = std::mem::take(&mut clauses.lookups);
        if lookups.is_empty() {
            return Ok(());
        }
        // The other conditions come first, so that they reach the scans and the joins of FROM.
        let (looking, plain): (Vec<Expr>, Vec<Expr>) =
            conjuncts(clauses.filter.take()).into_iter().partition(|condition| any_part(condition, is_lookup));
        if let Some(plain) = all_of(plain) {
            input.plan = filtered(&input.plan, &plain).map_err(|error| error.at(plain.span()))?;
        }
        let mut joining = Joining { binder: self, input, lookups: &lookups, found: Vec::new() };
        let left = looking.into_iter().filter_map(|condition| joining.condition(condition).transpose());
        clauses.filter = all_of(left.collect::<Result<Vec<_>, _>>()?);
        for key in &mut clauses.keys {
            if let Key::Other(key) = key {
                joining.replace_in(&mut **key)?;
            }
        }
        clauses.visit_after_grouping(&mut joining).break_value().map_or(Ok(()), Err)
    }
}

fn filtered(plan: &LogicalPlan, condition: &Expr) -> Result<LogicalPlan, SqlError> {
    let condition = planned_condition(condition, plan.schema())?;
    Ok(LogicalPlanBuilder::from(plan.clone()).filter(condition)?.build()?)
}

struct Joining<'a, 'b> {
    binder: &'a mut Binder<'b>,
    input: &'a mut Sources,
    lookups: &'a [Lookup],
    /// The stand-ins that have been joined, and their values.
    found: Vec<(Expr, Expr)>,
}

/// One use of a lookup.
struct Probe<'a> {
    lookup: &'a Lookup,
    /// The lookup's conditions, over the columns of both sides.
    conditions: Vec<Expr>,
    operands: Vec<Expr>,
}

impl Probe<'_> {
    /// What the test asks of each operand and its column, if it has any.
    fn comparisons(&self) -> Vec<Expr> {
        let Test::Any(operator, columns) = &self.lookup.test else { return Vec::new() };
        let compare = |(operand, column): (&Expr, &Expr)| binary(operand.clone(), operator.clone(), column.clone());
        self.operands.iter().zip(columns).map(compare).collect()
    }
}

impl VisitorMut for Joining<'_, '_> {
    type Break = SqlError;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        if let Some((_, value)) = self.found.iter().find(|(known, _)| known == expr) {
            *expr = value.clone();
        } else if is_lookup(expr) {
            match self.value(expr) {
                Ok(value) => self.found.push((std::mem::replace(expr, value.clone()), value)),
                Err(error) => return ControlFlow::Break(error.at(expr.span())),
            }
        }
        ControlFlow::Continue(())
    }
}

impl<'a> Joining<'a, '_> {
    fn replace_in(&mut self, node: &mut impl VisitMut) -> Result<(), SqlError> {
        node.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn probe(&mut self, stand_in: &Expr) -> Result<Probe<'a>, SqlError> {
        let found = numbered(stand_in, LOOKUP).and_then(|(place, rest)| Some((self.lookups.get(place)?, rest)));
        let (lookup, mut outer) = found.ok_or_else(|| SqlError::new("a subquery cannot be here"))?;
        check_row_wise(&outer, "compared with a subquery", false)?;
        self.replace_in(&mut outer)?;
        let operands = outer.split_off(lookup.outer.len());
        let mut conditions = lookup.conditions.clone();
        replace_parts(&mut conditions, |part| {
            if let Some((place, _)) = numbered(part, OUTER) {
                *part = outer[place].clone();
            }
        });
        Ok(Probe { lookup, conditions, operands })
    }

    /// Applies one conjunct of `WHERE` by a semijoin or an antijoin if it can. Gives what is left of it.
    fn condition(&mut self, mut condition: Expr) -> Result<Option<Expr>, SqlError> {
        let (tested, negated) = match &condition {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (without_brackets(expr), true),
            other => (other, false),
        };
        let is_test =
            |(place, _)| self.lookups.get(place).is_some_and(|own: &Lookup| !matches!(own.test, Test::Value(_)));
        if !numbered(tested, LOOKUP).is_some_and(is_test) {
            return self.replace_in(&mut condition).map(|()| Some(condition));
        }
        let mut apply = || {
            let probe = self.probe(tested)?;
            let how = if negated { JoinType::LeftAnti } else { JoinType::LeftSemi };
            self.join(&probe, probe.lookup.plan.clone(), how, probe.comparisons())?;
            Ok(if negated { self.is_unknown(&probe)?.map(not) } else { None })
        };
        apply().map_err(|error: SqlError| error.at(tested.span()))
    }

    fn value(&mut self, stand_in: &Expr) -> Result<Expr, SqlError> {
        let probe = self.probe(stand_in)?;
        let right = probe.lookup.plan.clone();
        if let Test::Value(value) = &probe.lookup.test {
            self.join(&probe, right, JoinType::Left, Vec::new())?;
            return Ok(Expr::clone(value));
        }
        let holds = self.mark(&probe, right, probe.comparisons())?;
        let [yes, no, null] = [Value::Boolean(true), Value::Boolean(false), Value::Null].map(Expr::value);
        Ok(match self.is_unknown(&probe)? {
            Some(is_unknown) => case([(holds, yes), (is_unknown, null)], Some(no)),
            None => holds,
        })
    }

    /// Given that a comparison holds for no row, whether it is NULL for some.
    fn is_unknown(&mut self, probe: &Probe) -> Result<Option<Expr>, SqlError> {
        let (right, is_null) = (&probe.lookup.plan, |expr: &Expr| Expr::IsNull(Box::new(expr.clone())));
        let Test::Any(_, columns) = &probe.lookup.test else { return Ok(None) };
        let ([operand], [column]) = (&probe.operands[..], &columns[..]) else {
            let undecided = probe.comparisons().into_iter().map(|equal| Expr::IsNotFalse(Box::new(equal))).collect();
            return self.mark(probe, right.clone(), undecided).map(Some);
        };
        // These two joins have no keys but the correlation's, so neither compares each row with each.
        let has_null = self.mark(probe, filtered(right, &is_null(column))?, Vec::new())?;
        let has_rows = self.mark(probe, right.clone(), Vec::new())?;
        Ok(Some(binary(has_null, BinaryOperator::Or, binary(is_null(operand), BinaryOperator::And, has_rows))))
    }

    /// Adds a column that tells whether a row has a partner in `right`.
    fn mark(&mut self, probe: &Probe, right: LogicalPlan, conditions: Vec<Expr>) -> Result<Expr, SqlError> {
        let mut names: Vec<String> = columns_of(&self.input.plan).map(str::to_owned).collect();
        let mut probe =
            Probe { conditions: [&conditions[..], &probe.conditions].concat(), operands: Vec::new(), ..*probe };
        if names.iter().any(|name| name == MARK) {
            let other = self.binder.made_up_name();
            let free = names.iter().map(|name| if name == MARK { other.clone() } else { name.clone() });
            self.input.plan = renamed(self.input.plan.clone(), free)?;
            replace_parts(&mut probe.conditions, |part| {
                if *part == exact(MARK, Span::empty()) {
                    *part = exact(&other, part.span());
                }
            });
        }
        self.join(&probe, right, JoinType::LeftMark, Vec::new())?;
        let mark = self.binder.made_up_name();
        names.push(mark.clone());
        self.input.plan = renamed(self.input.plan.clone(), names)?;
        Ok(exact(&mark, Span::empty()))
    }

    fn join(&mut self, probe: &Probe, right: LogicalPlan, how: JoinType, more: Vec<Expr>) -> Result<(), SqlError> {
        if probe.lookup.is_keyed {
            check_keys(&self.input.plan, &right, &probe.conditions)?;
        }
        let condition = all_of(more.into_iter().chain(probe.conditions.iter().cloned()));
        self.input.plan = join_plans(self.input.plan.clone(), right, how, condition.as_ref())?;
        self.input.kind = self.input.kind.joined(probe.lookup.kind, how);
        check_size(&self.input.plan)
    }
}

/// The texts `'1'` and `'01'` are two groups, and both equal the number 1, which would then have two values.
fn check_keys(left: &LogicalPlan, right: &LogicalPlan, conditions: &[Expr]) -> Result<(), SqlError> {
    let both = left.schema().join(right.schema())?;
    for condition in conditions {
        for equality in split_conjunction(&planned_condition(condition, &both)?) {
            let datafusion_expr::Expr::BinaryExpr(equality) = equality else { continue };
            for (key, other) in [(&equality.left, &equality.right), (&equality.right, &equality.left)] {
                let is_key = key.try_as_col().is_some_and(|key| right.schema().has_column(key));
                let other = other.get_type(&both)?;
                if is_key && key.get_type(&both)?.is_string() && !other.is_string() && !other.is_null() {
                    let error = SqlError::new("the subquery's text is compared with a value of another type");
                    return Err(error.at(condition.span()).help("cast one side to the other's type"));
                }
            }
        }
    }
    Ok(())
}
