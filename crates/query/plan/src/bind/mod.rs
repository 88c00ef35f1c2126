//! Resolves every name in a query, and has DataFusion plan it, one `SELECT` at a time from the inside out.
//!
//! DataFusion has no hook for a column that it does not know, and none for a window in `FROM`. So the binder
//! plans each `FROM` itself, rewrites the `SELECT` above it to exact names, and hands that to DataFusion.

mod clauses;
mod culprit;
mod decorrelate;
mod from;
mod grouping;
mod join;
mod keys;
mod lookup;
mod names;
mod nodes;
mod parts;
mod projection;
mod refusals;
mod relation;
mod rewrites;
mod scan;
mod select;
mod set;
mod sources;
mod subquery;
mod typed;
mod unknown;
mod unnest;
mod view;
mod wildcard;
mod window;

use std::collections::BTreeSet;

use datafusion_common::tree_node::TreeNode;
use datafusion_expr::LogicalPlan;
use datafusion_sql::sqlparser::ast::{self, Spanned};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::ColumnType;

use self::clauses::Clauses;
pub(crate) use self::nodes::{
    Extent, SequenceNode, SessionNode, SetKind, SetNode, StreamNode, StreamSource, WINDOW_END, WINDOW_START,
    WindowNode, extension, node_of,
};
pub(crate) use self::relation::{Relation, is_about_host};
use self::sources::Sources;
pub(crate) use crate::syntax::StreamKind;
use crate::syntax::{Lifts, parse_query};
use crate::{Definitions, PlanError, RelationName, Sql, SqlError};

/// Under a bracket window, this constant is the last key of each grouping that was written with aggregates. They
/// may be pruned away, and the grouping must still give its row for an empty window.
pub(crate) const AGGREGATES: &str = "\u{1}aggregates";
/// The most relations that one query may plan.
const MOST_RELATIONS: usize = 128;
/// The most operators in a plan. Grouping sets and `NOT IN` repeat their inputs, and can do so within one another.
const MOST_NODES: usize = 4_000;

/// Why binding stopped.
pub(crate) enum Stop {
    Failed(PlanError),
    /// A stream needs one more column, a guessed key or a label, and the binder has noted that: bind again.
    NewColumn,
}

impl Stop {
    fn map(self, change: impl FnOnce(SqlError) -> SqlError) -> Self {
        match self {
            Self::Failed(PlanError::Wrong(error)) => change(error).into(),
            Self::Failed(PlanError::Needs { name, unknown }) => {
                Self::Failed(PlanError::Needs { name, unknown: change(unknown) })
            }
            Self::NewColumn => Self::NewColumn,
        }
    }

    fn at(self, span: Span) -> Self {
        self.map(|error| error.at(span))
    }

    fn shown_in(self, sql: &Sql) -> Self {
        self.map(|error| sql.show(error))
    }
}

impl<E: Into<SqlError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(PlanError::Wrong(error.into()))
    }
}

/// A column that a query names, and that its stream may turn out to have.
pub(crate) struct Guess {
    stream: RelationName,
    name: String,
    /// It was guessed in an earlier round, so its stream's plan has it.
    is_planned: bool,
}

pub(crate) struct Binder<'a> {
    definitions: &'a Definitions,
    /// The type to assume for a column of which no value has been seen.
    unseen_type: ColumnType,
    /// Every stream has times, of arrival if not its own.
    follows: bool,
    guessed: Vec<Guess>,
    /// The columns of the labels that the query asks for.
    labels: BTreeSet<String>,
    /// The open streams whose whole rows are compared somewhere. A key that no sample held can tell two of them apart,
    /// whether or not the result shows it.
    compared: BTreeSet<RelationName>,
    /// The views being expanded, outermost first.
    views: Vec<RelationName>,
    relations: usize,
    private_reads: usize,
    /// An agent's view that reads a private stream, and one that does more than filter and project it.
    pub(crate) private_view: Option<RelationName>,
    pub(crate) exposed_view: Option<RelationName>,
    made_up_names: usize,
    /// A mistake whose place is being sought.
    unplaced: Option<SqlError>,
}

/// What a name can refer to within one text.
#[derive(Clone)]
struct Scope<'a> {
    lifts: &'a Lifts,
    /// The queries of enclosing `WITH` clauses, innermost last.
    with: Vec<&'a ast::Cte>,
    /// The `FROM`s around this place, and the items before it in its own. Their names are never guessed at.
    outer: Vec<&'a Sources>,
}

impl<'a> Scope<'a> {
    fn of(lifts: &'a Lifts) -> Self {
        Self { lifts, with: Vec::new(), outer: Vec::new() }
    }

    fn inside(&self, sources: &'a Sources) -> Self {
        Self { outer: [&self.outer[..], &[sources]].concat(), ..self.clone() }
    }

    /// For names that can only be those of one relation.
    fn alone(&self) -> Self {
        Self::of(self.lifts)
    }

    /// The scope of a query's body.
    fn entering(&self, query: &'a ast::Query) -> Result<Self, SqlError> {
        let mut scope = self.clone();
        if let Some(with) = &query.with {
            if with.recursive {
                return Err(SqlError::unsupported("WITH RECURSIVE").at(with.with_token.0.span));
            }
            scope.with.extend(&with.cte_tables);
        }
        refuse_clauses([
            ("FETCH", query.fetch.is_some()),
            ("FOR", !query.locks.is_empty() || query.for_clause.is_some()),
            ("SETTINGS", query.settings.is_some()),
            ("FORMAT", query.format_clause.is_some()),
            ("the pipe operator", !query.pipe_operators.is_empty()),
        ])
        .map_err(|error| error.at(query.span()))?;
        Ok(scope)
    }
}

impl<'a> Binder<'a> {
    pub(crate) fn new(definitions: &'a Definitions, unseen_type: ColumnType, follows: bool) -> Self {
        Self {
            definitions,
            unseen_type,
            follows,
            guessed: Vec::new(),
            labels: BTreeSet::new(),
            compared: BTreeSet::new(),
            views: Vec::new(),
            relations: 0,
            private_reads: 0,
            private_view: None,
            exposed_view: None,
            made_up_names: 0,
            unplaced: None,
        }
    }

    pub(crate) fn bind(&mut self, sql: &Sql) -> Result<Relation, PlanError> {
        // Each round adds a column that the text names, so the rounds end.
        loop {
            (self.relations, self.made_up_names) = (0, 0);
            match self.text(sql, false) {
                Ok(mut relation) => {
                    relation.whole.append(&mut self.compared);
                    return Ok(relation);
                }
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NewColumn) => self.guessed.iter_mut().for_each(|guess| guess.is_planned = true),
            }
        }
    }

    /// Binds a query again, to find where in it a mistake is.
    pub(crate) fn place(mut self, sql: &Sql, mistake: SqlError) -> SqlError {
        self.unplaced = Some(mistake.clone());
        match self.bind(sql) {
            Err(PlanError::Wrong(placed)) if placed.message() == mistake.message() => placed,
            _ => mistake,
        }
    }

    /// The columns that the query names and that no sample held.
    pub(crate) fn guessed(&self) -> impl Iterator<Item = (&RelationName, &str)> {
        self.guessed.iter().map(|guess| (&guess.stream, guess.name.as_str()))
    }

    fn count_relation(&mut self) -> Result<(), SqlError> {
        self.relations += 1;
        match self.relations > MOST_RELATIONS {
            true => Err(SqlError::new(format!("the query reads more than {MOST_RELATIONS} subqueries and views"))),
            false => Ok(()),
        }
    }

    /// An ending that makes a name differ from all others. Errors leave it out.
    fn unique_suffix(&mut self) -> String {
        self.made_up_names += 1;
        format!("\u{1}{}", self.made_up_names)
    }

    fn made_up_name(&mut self) -> String {
        format!("value{}", self.unique_suffix())
    }

    fn text(&mut self, sql: &Sql, nested: bool) -> Result<Relation, Stop> {
        let parsed = parse_query(sql).map_err(Stop::from);
        let bound = parsed.and_then(|(query, lifts)| self.query(&query, &Scope::of(&lifts), nested));
        bound.map_err(|stop| stop.shown_in(sql))
    }

    /// A `nested` query feeds another, and so carries hidden columns up with its own.
    fn query<'s>(&mut self, query: &'s ast::Query, scope: &Scope<'s>, nested: bool) -> Result<Relation, Stop> {
        let is_plain = query.order_by.is_none() && query.limit_clause.is_none();
        self.body(&query.body, (!is_plain).then_some(query), &scope.entering(query)?, nested)
    }

    /// Binds a query's body, with the `ORDER BY` and `LIMIT` of `query`.
    fn body<'s>(
        &mut self,
        body: &'s ast::SetExpr,
        query: Option<&ast::Query>,
        scope: &Scope<'s>,
        nested: bool,
    ) -> Result<Relation, Stop> {
        let input = match body {
            ast::SetExpr::Select(select) => {
                let input = self.from(&select.from, scope)?;
                let clauses = self.with_names(&input, scope, |names| Clauses::resolve(names, select, query, false))?;
                return self.select(input, clauses, nested);
            }
            ast::SetExpr::Query(inner) if query.is_none() => return self.query(inner, scope, nested),
            ast::SetExpr::Query(inner) => self.query(inner, scope, true)?,
            ast::SetExpr::Values(values) => scan::values(values)?,
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.set_operation([left, right], *op, *set_quantifier, scope)?
            }
            other => return Err(SqlError::new("only queries can be run").at(other.span()).into()),
        };
        self.select_all(Sources::of(&input), query, scope, nested)
    }

    fn select_all(
        &mut self,
        input: Sources,
        query: Option<&ast::Query>,
        scope: &Scope,
        nested: bool,
    ) -> Result<Relation, Stop> {
        let clauses = self.with_names(&input, scope, |names| Clauses::all(names, query))?;
        self.select(input, clauses, nested)
    }
}

fn check_size(plan: &LogicalPlan) -> Result<(), SqlError> {
    let mut nodes = 0;
    match plan.exists(|_| Ok((nodes += 1, nodes > MOST_NODES).1))? {
        true => Err(SqlError::new(format!("the query's plan has more than {MOST_NODES} operators"))),
        false => Ok(()),
    }
}

/// Refuses the first clause that is present. DataFusion would ignore some of them.
fn refuse_clauses<const N: usize>(clauses: [(&str, bool); N]) -> Result<(), SqlError> {
    clauses.into_iter().find(|&(_, present)| present).map_or(Ok(()), |(name, _)| Err(SqlError::unsupported(name)))
}
