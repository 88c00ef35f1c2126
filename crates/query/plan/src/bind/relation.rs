use std::collections::{BTreeSet, HashSet};

use datafusion_expr::{JoinType, LogicalPlan};
use datafusion_sql::sqlparser::ast::TableAlias;
use headwater_model::hidden;

use super::projection::{column_named, columns_of, projected, renamed};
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
    pub(super) kind: Kind,
    pub(super) times: Times,
    /// How many operators deep its columns are computed.
    pub(super) depth: usize,
    /// The columns that are a stream's own, under their own names.
    pub(super) scanned: HashSet<String>,
    /// Above `SLIDE` there is one such relation at each slide. These are the places of its start and end.
    pub(super) bounds: Option<[usize; 2]>,
    /// The open streams whose `*` is among its columns, so that a key that no sample held belongs there too.
    pub(crate) whole: BTreeSet<RelationName>,
}

/// What a relation is in CQL's terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Rows arrive and never leave, so a bracket window can be put over it.
    Stream,
    /// It is made of tables, jobs and constants alone. A stream that looks rows up in it stays a stream.
    Table,
    Relation,
}

impl Kind {
    pub(super) fn joined(self, right: Self, how: JoinType) -> Self {
        match (self, right, how) {
            (Self::Table, Self::Table, _) => Self::Table,
            (Self::Stream, Self::Table, JoinType::Right | JoinType::Full) => Self::Relation,
            (Self::Stream, Self::Table, _)
            | (Self::Table, Self::Stream, JoinType::Inner | JoinType::Right)
            | (Self::Stream, Self::Stream, JoinType::Inner) => Self::Stream,
            _ => Self::Relation,
        }
    }
}

/// What a relation's `_time` holds. The later of two is what they have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Times {
    /// The instant at which each row arrived.
    Own,
    /// Whatever a select list gave that name.
    Assigned,
    /// There is no such column, or it is NULL.
    Missing,
}

impl Relation {
    /// A table with no times and nothing hidden, whose columns get these names.
    pub(super) fn new(plan: LogicalPlan, names: impl IntoIterator<Item = String>) -> Result<Self, SqlError> {
        Ok(Self {
            plan: renamed(plan, names)?,
            name: None,
            hidden: HashSet::new(),
            open: None,
            kind: Kind::Table,
            times: Times::Missing,
            depth: 0,
            scanned: HashSet::new(),
            bounds: None,
            whole: BTreeSet::new(),
        })
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        columns_of(&self.plan)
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

    pub(super) fn time_place(&self) -> Option<usize> {
        self.columns().position(|name| name == hidden::TIME)
    }

    /// Drops the hidden columns that fail a test. No others can then be guessed.
    pub(super) fn retain_hidden(self, keeps: impl Fn(&Self, &str) -> bool) -> Result<Self, SqlError> {
        let kept: Vec<&str> =
            self.columns().filter(|name| !self.hidden.contains(*name) || keeps(&self, name)).collect();
        let bounds = self.bound_columns().filter_map(|bound| kept.iter().position(|name| *name == bound));
        let bounds = bounds.collect::<Vec<_>>().try_into().ok();
        let times = if kept.contains(&hidden::TIME) { self.times } else { Times::Missing };
        let hidden = kept.iter().filter(|name| self.hidden.contains(**name)).map(|&name| name.to_owned()).collect();
        let plan = projected(self.plan.clone(), kept.into_iter().map(column_named))?;
        Ok(Self { plan, hidden, bounds, times, open: None, ..self })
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
            let old_time = self.time_place();
            self.plan = renamed(self.plan, names)?;
            if self.time_place() != old_time {
                self.times = self.time_place().map_or(Times::Missing, |_| Times::Assigned);
            }
            self.hidden =
                self.columns().zip(was_hidden).filter(|(_, hidden)| *hidden).map(|(name, _)| name.into()).collect();
            (self.open, self.whole, self.scanned) = (None, BTreeSet::new(), HashSet::new());
        }
        Ok(self)
    }
}

/// Whether a column tells of a row's host: its name, or one of its labels.
pub(crate) fn is_about_host(name: &str) -> bool {
    name == hidden::HOST || name.starts_with(hidden::LABEL)
}
