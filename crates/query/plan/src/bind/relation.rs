use std::collections::HashSet;

use datafusion_common::Column;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion_sql::sqlparser::ast::{Ident, TableAlias};

use crate::{RelationName, SqlError};

/// A planned `FROM` item or query. Its plan's columns have unique names and no qualifiers.
#[derive(Clone)]
pub(crate) struct Relation {
    pub(crate) plan: LogicalPlan,
    /// What its columns may be qualified with.
    pub(super) name: Option<String>,
    /// The columns that `*` leaves out.
    pub(super) hidden: HashSet<String>,
    /// The stream whose every key comes through, so that a name no sample held may still be a column.
    pub(super) open: Option<RelationName>,
    /// It has `_time`, and that holds times.
    pub(super) timed: bool,
    /// How many operators deep its columns are computed.
    pub(super) depth: usize,
    /// The columns that are a stream's own, under their own names.
    pub(super) scanned: HashSet<String>,
    /// Above a bracket window there is one such relation at each slide. These are the places of its start and end.
    pub(super) bounds: Option<[usize; 2]>,
    /// Its columns came from `*` over an open stream, so a key that no sample held belongs among them.
    pub(crate) every_column: bool,
}

impl Relation {
    /// A relation with no times and nothing hidden, whose columns get these names.
    pub(super) fn new(plan: LogicalPlan, names: impl IntoIterator<Item = String>) -> Result<Self, SqlError> {
        Ok(Self {
            plan: renamed(plan, names)?,
            name: None,
            hidden: HashSet::new(),
            open: None,
            timed: false,
            depth: 0,
            scanned: HashSet::new(),
            bounds: None,
            every_column: false,
        })
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.plan.schema().fields().iter().map(|field| field.name().as_str())
    }

    pub(super) fn visible_columns(&self) -> impl Iterator<Item = &str> {
        self.columns().filter(|name| !self.hidden.contains(*name))
    }

    pub(super) fn bound_columns(&self) -> impl Iterator<Item = &str> {
        self.bounds.iter().flatten().map(|&place| self.plan.schema().field(place).name().as_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.columns().any(|column| column == name)
    }

    /// The column that a name means: the exact one first, then, for an unquoted name, one in any letter case.
    pub(super) fn find(&self, parts: &[Ident]) -> Result<Option<&str>, SqlError> {
        let name = dotted(parts);
        let exact = self.columns().find(|column| *column == name);
        if exact.is_some() || parts.iter().all(|part| part.quote_style.is_some()) {
            return Ok(exact);
        }
        let lower = name.to_lowercase();
        let mut alike = self.columns().filter(|column| column.to_lowercase() == lower);
        match (alike.next(), alike.next()) {
            (Some(one), Some(other)) => {
                Err(SqlError::new(format!("{name} could be {one} or {other}"))
                    .help("write it in the column's own case"))
            }
            (found, _) => Ok(found),
        }
    }

    /// The rest of a name that begins with this relation's own.
    pub(super) fn unqualified<'p>(&self, parts: &'p [Ident]) -> Option<&'p [Ident]> {
        let (first, rest) = parts.split_first()?;
        (!rest.is_empty() && self.is_called(first)).then_some(rest)
    }

    pub(super) fn is_called(&self, name: &Ident) -> bool {
        self.name.as_ref().is_some_and(|own| own.to_lowercase() == name.value.to_lowercase())
    }

    pub(super) fn aliased(mut self, alias: Option<&TableAlias>) -> Result<Self, SqlError> {
        let Some(alias) = alias else { return Ok(self) };
        self.name = Some(alias.name.value.clone());
        let visible = self.visible_columns().count();
        if alias.columns.len() > visible {
            let message = format!("{} names {} columns, but there are {visible}", alias.name, alias.columns.len());
            return Err(SqlError::new(message).at(alias.name.span));
        }
        if !alias.columns.is_empty() {
            let mut given = alias.columns.iter().map(|column| column.name.value.clone());
            let name_of = |old: &str| if self.hidden.contains(old) { None } else { given.next() }.unwrap_or(old.into());
            let names: Vec<String> = self.columns().map(name_of).collect();
            let was_hidden: Vec<bool> = self.columns().map(|name| self.hidden.contains(name)).collect();
            self.plan = renamed(self.plan, names)?;
            self.hidden =
                self.columns().zip(was_hidden).filter(|(_, hidden)| *hidden).map(|(name, _)| name.into()).collect();
            (self.open, self.every_column, self.scanned) = (None, false, HashSet::new());
        }
        Ok(self)
    }
}

pub(super) fn dotted(parts: &[Ident]) -> String {
    parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

pub(super) fn column_named(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

/// Gives a plan's columns these names. A repeated one gets a suffix.
fn renamed(plan: LogicalPlan, names: impl IntoIterator<Item = String>) -> Result<LogicalPlan, SqlError> {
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
    Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
}
