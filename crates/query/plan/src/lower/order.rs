//! Lowers what depends on order: `ORDER BY` and `LIMIT`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{Column, DFSchema, ScalarValue};
use datafusion_expr::{BinaryExpr, Expr, Limit, Operator, Sort, SortExpr};
use headwater_engine::{Cut, Ordering, Places, Scope, SortKey, Stage};

use super::compile::Compiler;
use super::halves::Rows;
use super::layout::{DependsOn, Layout, placed_column};
use super::{Above, Lowering, Result};
use crate::SqlError;

/// A sort's keys, and the columns that it needs: those that there are, and then any that it computes.
pub(super) fn sort_keys(order: &[SortExpr], schema: &DFSchema, layout: &Layout) -> Result<(Vec<SortKey>, Vec<Expr>)> {
    let (mut keys, mut placed) = (Vec::new(), (0..layout.columns.len()).map(placed_column).collect::<Vec<_>>());
    for key in order {
        let expr = layout.place(&key.expr, schema)?;
        let text = layout.text(&expr);
        let column = placed.iter().position(|known| *known == expr).unwrap_or(placed.len());
        placed.extend((column == placed.len()).then_some(expr));
        keys.push(SortKey { text, column, descending: !key.asc, nulls_first: key.nulls_first });
    }
    Ok((keys, placed))
}

impl Compiler {
    /// How many rows to skip, and how many to keep.
    pub(super) fn limit(&self, limit: &Limit) -> Result<(usize, Option<usize>)> {
        let count = |expr: Option<&Expr>, clause: &str| match expr.map(|expr| self.constant(expr)).transpose()? {
            None | Some(Some(ScalarValue::Int64(None))) => Ok(None),
            Some(Some(ScalarValue::Int64(Some(count)))) if count >= 0 => Ok(Some(count as usize)),
            _ => Err(SqlError::new(format!("{clause} must be a constant that is not negative"))),
        };
        Ok((count(limit.skip.as_deref(), "OFFSET")?.unwrap_or(0), count(limit.fetch.as_deref(), "LIMIT")?))
    }
}

impl Lowering<'_> {
    pub(super) fn order_by(&mut self, sort: &Sort, above: Above) -> Result<()> {
        let (schema, follows) = (sort.input.schema(), self.settings.follows);
        self.lower(&sort.input, Above { reorders: !follows, ..Above::default() })?;
        // Windows come in order, so a sort that begins with them need only sort within each.
        let by_window = sort.expr.first().is_some_and(|key| key.asc && self.layout.bound(&key.expr, schema).is_some());
        if let (Some(count), Rows::InPanes(_)) = (above.limit, self.halves.rows) {
            self.shortlist(&[], &sort.expr, Places { count, is_dense: false }, schema)?;
        }
        self.leave_panes(None, schema, Above { reorders: !(follows && by_window), ..Above::default() })?;
        self.sort(&sort.expr, schema, above.limit, self.halves.scope(by_window)).map(drop)
    }

    /// Adds a sort, as the cut if there is none yet. Gives its keys.
    pub(super) fn sort(
        &mut self,
        order: &[SortExpr],
        schema: &DFSchema,
        limit: Option<usize>,
        scope: Scope,
    ) -> Result<Vec<SortKey>> {
        let (keys, placed) = sort_keys(order, schema, &self.layout)?;
        self.project_placed(placed)?;
        let first_in_window = order.iter().position(|key| self.layout.depends(&key.expr, schema) != DependsOn::Window);
        if let (Some(provenance), Some(keep), Some(first), Scope::Window) =
            (self.provenance.take(), limit, first_in_window, scope)
        {
            let score = provenance.score(&keys[first], keep, &self.compiler)?;
            self.halves.windowing.iter_mut().zip([score]).for_each(|(windowing, score)| windowing.leaders = score);
        }
        let ordering = Arc::new(Ordering::new(&self.layout.types(), keys.clone(), limit)?);
        match self.halves.on_workers() {
            true => self.halves.cut(Cut::Sorted(ordering)),
            false => self.halves.stage(Stage::Sort(ordering, scope)),
        }
        Ok(keys)
    }

    pub(super) fn limit(&mut self, limit: &Limit) -> Result<()> {
        let (skip, fetch) = self.compiler.limit(limit)?;
        let end = fetch.map(|fetch| fetch.saturating_add(skip));
        self.lower(&limit.input, Above { limit: end, ..Above::default() })?;
        self.leave_panes(None, limit.input.schema(), Above::default())?;
        self.halves.gather(&self.layout, end)?;
        self.provenance = None;
        self.halves.stage(Stage::Limit { skip, fetch, scope: self.halves.scope(false) });
        Ok(())
    }
}

/// The column that an expression repeats, perhaps as a signed integer.
pub(super) fn counted_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Alias(alias) => counted_column(&alias.expr),
        Expr::Cast(cast) if *cast.field.data_type() == DataType::Int64 => counted_column(&cast.expr),
        other => other.try_as_col(),
    }
}

/// The column and number of a condition such as `rank <= 3`, `rank < 4` or `rank = 3`.
pub(super) fn at_most(condition: &Expr, schema: &DFSchema) -> Option<(usize, usize)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::LtEq | Operator::Lt, right }) = condition
    else {
        return None;
    };
    let &ScalarValue::Int64(Some(most)) = right.as_literal()? else { return None };
    Some((schema.maybe_index_of_column(counted_column(left)?)?, most.try_into().ok()?))
}
