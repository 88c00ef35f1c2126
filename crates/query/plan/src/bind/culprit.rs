//! Finds the place of a mistake that DataFusion reported without one.

use std::sync::Arc;

use datafusion_common::DFSchemaRef;
use datafusion_expr::simplify::SimplifyContext;
use datafusion_expr::{ExprSchemable, LogicalPlanBuilder};
use datafusion_optimizer::simplify_expressions::ExprSimplifier;
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast::{Expr, Function, Spanned};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_engine::Faults;

use super::Relation;
use super::parts::{any_part, find_part, function_name, is_aggregate, is_column, is_over, is_unnest, operands};
use crate::SqlError;
use crate::functions::{Library, make_checked};
use crate::lower::runnable;
use crate::wording::{NOT_A_CONDITION, UNGROUPED};

/// The resolved expressions of one `SELECT`.
pub(super) struct Suspects<'a> {
    pub(super) input: &'a Relation,
    pub(super) keys: Vec<&'a Expr>,
    /// `WHERE`.
    pub(super) filter: Option<&'a Expr>,
    pub(super) having: Option<&'a Expr>,
    pub(super) qualify: Option<&'a Expr>,
    /// The select list and `ORDER BY`.
    pub(super) results: Vec<&'a Expr>,
}

impl Suspects<'_> {
    /// The smallest expression that makes this mistake by itself.
    pub(super) fn culprit(&self, mistake: &SqlError) -> Option<Span> {
        let mut after_grouping = self.results.iter().chain(&self.having).chain(&self.qualify).copied();
        match mistake.message().split(' ').next() {
            Some("HAVING") => return self.having.map(Expr::span),
            Some("QUALIFY") => return self.qualify.map(Expr::span),
            _ => {}
        }
        if let Some(column) = mistake.message().strip_suffix(UNGROUPED) {
            return after_grouping.find_map(|expr| self.ungrouped(expr, column.trim_end()));
        }
        if mistake.message().starts_with(NOT_A_CONDITION) {
            let mut conditions = self.filter.iter().chain(&self.having).chain(&self.qualify);
            return conditions.find(|condition| self.as_condition(condition).is_err()).map(|found| found.span());
        }
        let mut all = self.filter.into_iter().chain(self.keys.iter().copied()).chain(after_grouping.clone());
        all.find_map(|expr| self.smallest(expr, mistake)).or_else(|| only_aggregate_named(after_grouping, mistake))
    }

    fn ungrouped(&self, expr: &Expr, column: &str) -> Option<Span> {
        match expr {
            _ if is_aggregate(expr) || self.keys.contains(&expr) => None,
            Expr::Identifier(name) => (name.value == column).then_some(name.span),
            _ => operands(expr).iter().find_map(|operand| self.ungrouped(operand, column)),
        }
    }

    fn smallest(&self, expr: &Expr, mistake: &SqlError) -> Option<Span> {
        // What does not stand alone is not simplified, so a mistake inside it shows only further down.
        let is_guilty = !is_column(expr) && self.check(expr).is_err_and(|error| error.message() == mistake.message());
        if !is_guilty && stands_alone(expr) {
            return None;
        }
        let inside = operands(expr).iter().find_map(|operand| self.smallest(operand, mistake));
        inside.or_else(|| is_guilty.then(|| expr.span()))
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.plan.schema()
    }

    fn planned(&self, expr: &Expr) -> Result<datafusion_expr::Expr, SqlError> {
        Ok(SqlToRel::new(Library::get()).sql_to_expr(expr.clone(), self.schema(), &mut PlannerContext::new())?)
    }

    fn as_condition(&self, expr: &Expr) -> Result<LogicalPlanBuilder, SqlError> {
        let value = datafusion_common::ScalarValue::try_from(self.planned(expr)?.get_type(self.schema())?)?;
        Ok(LogicalPlanBuilder::empty(true).filter(datafusion_expr::lit(value))?)
    }

    fn check(&self, expr: &Expr) -> Result<(), SqlError> {
        let context = SimplifyContext::builder().with_query_execution_start_time(Some(Default::default()));
        let simplifier = ExprSimplifier::new(context.with_schema(Arc::clone(self.schema())).build());
        let planned = self.planned(expr)?;
        planned.get_type(self.schema())?;
        let typed = simplifier.coerce(planned, self.schema())?;
        if stands_alone(expr) {
            let checked = make_checked(typed, self.schema(), &Faults::default(), "")?;
            runnable(&simplifier.simplify(checked)?, self.schema())?;
        }
        Ok(())
    }
}

/// An aggregate's arguments are checked only once it is lowered, by a message that names it.
fn only_aggregate_named<'a>(exprs: impl Iterator<Item = &'a Expr>, mistake: &SqlError) -> Option<Span> {
    let is_named = |call: &Function| mistake.message().split([' ', '(']).any(|word| word == function_name(call));
    let is_meant = |part: &Expr| is_aggregate(part) && matches!(part, Expr::Function(call) if is_named(call));
    let places: Vec<Span> = exprs.filter_map(|expr| find_part(expr, is_meant)).collect();
    if let [place] = places[..] { Some(place) } else { None }
}

fn stands_alone(expr: &Expr) -> bool {
    !any_part(expr, |part| is_aggregate(part) || is_over(part) || is_unnest(part))
}
