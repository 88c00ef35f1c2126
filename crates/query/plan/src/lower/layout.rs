//! Ties a logical operator's columns to those of the engine's trains.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, DFSchema, internal_datafusion_err};
use datafusion_expr::Expr;
use headwater_engine::Expression;
use headwater_model::ColumnType;

use super::Result;
use super::text::text_of;
use crate::bind::{WINDOW_END, WINDOW_START};

/// An end of the window that a row is in. Its value is its column in the output of the engine's windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    Start = 0,
    End = 1,
}

/// Where a logical column is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    /// A window's bounds have no column while rows carry only their pane, nor has a column that is not needed.
    pub(super) column: Option<usize>,
    pub(super) bound: Option<Bound>,
}

impl Slot {
    pub(super) fn at(column: usize) -> Self {
        Self { column: Some(column), bound: None }
    }
}

/// A column of a train.
#[derive(Clone)]
pub(super) struct Physical {
    /// For `EXPLAIN` and for warnings.
    pub(super) text: String,
    pub(super) data_type: DataType,
}

impl Physical {
    pub(super) fn of(expression: &Expression) -> Self {
        Self { text: expression.to_string(), data_type: expression.data_type().clone() }
    }

    pub(super) fn field(field: &Field) -> Self {
        Self { text: field.name().clone(), data_type: field.data_type().clone() }
    }

    pub(super) fn bounds() -> [Self; 2] {
        [WINDOW_START, WINDOW_END].map(|name| Self { text: name.into(), data_type: ColumnType::Timestamp.data_type() })
    }
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) columns: Vec<Physical>,
    /// One for each logical column.
    pub(super) slots: Vec<Slot>,
}

/// What an expression's value depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DependsOn {
    /// Not on the window: it is the same in each window that the row is in.
    Row,
    /// On the window alone: it is the same for each row of it.
    Window,
    Both,
}

impl Layout {
    pub(super) fn plain(columns: Vec<Physical>) -> Self {
        Self { slots: (0..columns.len()).map(Slot::at).collect(), columns }
    }

    pub(super) fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|column| column.data_type.clone()).collect()
    }

    pub(super) fn column(&self, index: usize) -> Expression {
        Expression::column(self.columns[index].text.clone(), self.columns[index].data_type.clone(), index)
    }

    fn slot(&self, column: &Column, schema: &DFSchema) -> Option<Slot> {
        schema.maybe_index_of_column(column).map(|index| self.slots[index])
    }

    /// The bound that an expression merely repeats, if it does.
    pub(super) fn bound(&self, expr: &Expr, schema: &DFSchema) -> Option<Bound> {
        match expr {
            Expr::Alias(alias) => self.bound(&alias.expr, schema),
            Expr::Column(column) => self.slot(column, schema)?.bound,
            _ => None,
        }
    }

    pub(super) fn depends(&self, expr: &Expr, schema: &DFSchema) -> DependsOn {
        let columns = expr.column_refs();
        let bounds =
            columns.iter().filter(|column| self.slot(column, schema).is_some_and(|slot| slot.bound.is_some())).count();
        match bounds {
            0 => DependsOn::Row,
            _ if bounds == columns.len() && !expr.is_volatile() => DependsOn::Window,
            _ => DependsOn::Both,
        }
    }

    /// The same expression, over the columns of a train.
    pub(super) fn place(&self, expr: &Expr, schema: &DFSchema) -> Result<Expr> {
        let placed = expr.clone().unalias_nested().data.transform_up(|part| match &part {
            Expr::Column(column) => {
                let index = self.slot(column, schema).and_then(|slot| slot.column);
                Ok(Transformed::yes(placed_column(index.ok_or_else(|| internal_datafusion_err!("{column} was lost"))?)))
            }
            _ => Ok(Transformed::no(part)),
        });
        Ok(placed?.data)
    }

    /// A placed expression in words.
    pub(super) fn text(&self, placed: &Expr) -> String {
        text_of(placed, &|column| {
            let text = index_of(column).map_or(&column.name, |index| &self.columns[index].text);
            // What the binder adds to make a name unique.
            text.split_once('\u{1}').filter(|(name, _)| !name.is_empty()).map_or(&**text, |(name, _)| name).into()
        })
    }

    /// Puts columns in front of the others, in place of the first `replaced`.
    pub(super) fn prepend(&mut self, columns: &[Physical], replaced: usize) {
        self.columns.splice(..replaced, columns.iter().cloned());
        for column in self.slots.iter_mut().filter_map(|slot| slot.column.as_mut()) {
            *column = *column + columns.len() - replaced;
        }
    }

    /// Points the slots of a window's bounds at the first two columns.
    pub(super) fn find_bounds_in_front(&mut self) {
        for slot in &mut self.slots {
            slot.column = slot.bound.map(|bound| bound as usize).or(slot.column);
        }
    }
}

/// The places in a schema of the columns that some expressions read.
pub(super) fn columns_read<'e>(exprs: impl IntoIterator<Item = &'e Expr>, schema: &DFSchema) -> BTreeSet<usize> {
    exprs.into_iter().flat_map(Expr::column_refs).filter_map(|column| schema.maybe_index_of_column(column)).collect()
}

/// In a placed expression, a column's name is its number.
pub(super) fn placed_column(index: usize) -> Expr {
    Expr::Column(Column::new_unqualified(index.to_string()))
}

pub(super) fn index_of(column: &Column) -> Option<usize> {
    column.name.parse().ok()
}

pub(super) fn replace_columns(placed: &Expr, replacement: impl Fn(usize) -> Expr) -> Option<Expr> {
    let replaced = placed.clone().transform_up(|part| match part.try_as_col().and_then(index_of) {
        Some(index) => Ok(Transformed::yes(replacement(index))),
        None => Ok(Transformed::no(part)),
    });
    replaced.ok().map(|replaced| replaced.data)
}
