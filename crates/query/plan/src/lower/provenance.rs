//! Traces a sort key back to a sliding window's groups, so that the window can track its own top k.

use datafusion_common::tree_node::TreeNode;
use datafusion_expr::Expr;
use headwater_aggregate::KeyField;
use headwater_engine::{Score, SortKey};

use super::Result;
use super::compile::Compiler;
use super::conditions::{columns_of, shifted};
use super::layout::{Layout, Physical, placed_column, replace_columns};

/// Each column as an expression of a sliding window's output, and the conditions that its rows have passed.
pub(super) struct Provenance {
    origin: Vec<Physical>,
    columns: Vec<Expr>,
    conditions: Vec<Expr>,
}

impl Provenance {
    pub(super) fn of_window_output(origin: &[Physical]) -> Self {
        Self {
            origin: origin.to_vec(),
            columns: (0..origin.len()).map(placed_column).collect(),
            conditions: Vec::new(),
        }
    }

    fn traced(&self, placed: &Expr) -> Option<Expr> {
        // Subqueries over subqueries could double an expression at each level.
        const MOST_TERMS: usize = 200;
        let (traced, mut terms) = (replace_columns(placed, |index| self.columns[index].clone())?, 0);
        let too_large = traced.exists(|_| Ok((terms += 1, terms > MOST_TERMS).1)).ok()?;
        (!too_large).then_some(traced)
    }

    pub(super) fn projected(self, placed: &[Expr]) -> Option<Self> {
        Some(Self { columns: placed.iter().map(|expr| self.traced(expr)).collect::<Option<_>>()?, ..self })
    }

    pub(super) fn filtered(mut self, condition: &Expr) -> Option<Self> {
        self.conditions.push(self.traced(condition)?);
        Some(self)
    }

    /// How the window can tell its best groups, if a group's standing changes only when the group does.
    pub(super) fn score(&self, key: &SortKey, keep: usize, compiler: &Compiler) -> Result<Option<Score>> {
        let (value, bounds) = (&self.columns[key.column], Physical::bounds().len());
        let is_steady = |expr: &Expr| !expr.is_volatile() && columns_of(expr).all(|column| column >= bounds);
        if !is_steady(value) || !self.conditions.iter().all(is_steady) {
            return Ok(None);
        }
        let (compiler, groups) = (compiler.silent(), Layout::plain(self.origin[bounds..].to_vec()));
        let compile = |expr: &Expr| compiler.compile_placed(shifted(expr, |column| column - bounds), &groups);
        let (value, conditions) = (compile(value)?, self.conditions.iter().map(compile).collect::<Result<_>>()?);
        let order =
            KeyField { data_type: value.data_type().clone(), descending: key.descending, nulls_first: key.nulls_first };
        Ok(Some(Score { value, order, conditions, keep }))
    }
}
