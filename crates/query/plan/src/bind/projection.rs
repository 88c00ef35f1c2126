//! Picks, adds and renames the columns of a logical plan.

use std::collections::HashSet;

use datafusion_common::Column;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use crate::SqlError;

pub(super) fn column_named(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

pub(super) fn columns_of(plan: &LogicalPlan) -> impl Iterator<Item = &str> {
    plan.schema().fields().iter().map(|field| field.name().as_str())
}

pub(super) fn projected(plan: LogicalPlan, exprs: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan, SqlError> {
    Ok(LogicalPlanBuilder::from(plan).project(exprs)?.build()?)
}

/// A plan's columns, and then one more.
pub(super) fn extended(plan: &LogicalPlan, added: Expr) -> Result<LogicalPlan, SqlError> {
    projected(plan.clone(), columns_of(plan).map(column_named).chain([added]))
}

/// Gives a plan's columns these names. A repeated one gets a suffix.
pub(super) fn renamed(plan: LogicalPlan, names: impl IntoIterator<Item = String>) -> Result<LogicalPlan, SqlError> {
    let names: Vec<String> = names.into_iter().collect();
    let wanted: HashSet<&String> = names.iter().collect();
    let mut given = HashSet::new();
    let columns = plan.schema().columns().into_iter().zip(&names).map(|(column, name)| {
        let mut unique = name.clone();
        let mut suffix = 1;
        while given.contains(&unique) || suffix > 1 && wanted.contains(&unique) {
            suffix += 1;
            unique = format!("{name}_{suffix}");
        }
        given.insert(unique.clone());
        Expr::Column(column).alias(unique)
    });
    let columns: Vec<Expr> = columns.collect();
    projected(plan, columns)
}
