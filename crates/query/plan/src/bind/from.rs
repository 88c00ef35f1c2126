//! Plans one item of `FROM`: a stream, a view, a subquery, or a window over one of them.

use datafusion_expr::LogicalPlanBuilder;
use datafusion_sql::sqlparser::ast::{self, ObjectName, Spanned, TableFactor};

use super::parts::{dotted, idents};
use super::scan::{constants, job};
use super::set::to_stream;
use super::sources::Sources;
use super::{Binder, Relation, Scope, Stop};
use crate::syntax::Lifted;
use crate::{Definition, PlanError, RelationName, SqlError};

impl Binder<'_> {
    pub(super) fn from<'s>(&mut self, from: &'s [ast::TableWithJoins], scope: &Scope<'s>) -> Result<Sources, Stop> {
        match from {
            [] => one_empty_row(),
            [only] if only.joins.is_empty() && !matches!(only.relation, TableFactor::NestedJoin { .. }) => {
                Ok(Sources::of(&self.factor(&only.relation, scope)?))
            }
            [first, others @ ..] => self.joins(first, others, scope),
        }
    }

    pub(super) fn factor<'s>(&mut self, factor: &'s TableFactor, scope: &Scope<'s>) -> Result<Relation, Stop> {
        self.count_relation()?;
        let refuse = |what: &str| Err(SqlError::unsupported(what).at(factor.span()).into());
        let (relation, alias) = match factor {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                return refuse("TABLESAMPLE");
            }
            TableFactor::Table { name, args: Some(_), .. } => {
                let error = SqlError::new(format!("there is no table function {name}")).at(name.span());
                return Err(error.suggest(&name.to_string(), "table functions", ["TUMBLE", "HOP", "SESSION"]).into());
            }
            TableFactor::Table { with_hints, with_ordinality, .. } if !with_hints.is_empty() || *with_ordinality => {
                return refuse("WITH after a name in FROM");
            }
            TableFactor::Table { partitions, .. } if !partitions.is_empty() => return refuse("PARTITION in FROM"),
            TableFactor::Table { version, json_path, index_hints, .. }
                if version.is_some() || json_path.is_some() || !index_hints.is_empty() =>
            {
                return refuse(&factor.to_string());
            }
            TableFactor::Table { name, alias, .. } => match scope.lifts.get(name) {
                Some(Lifted::Window(call, relation)) => {
                    let relation = self.factor(relation, scope)?;
                    (self.windowed(relation, call, scope)?, alias)
                }
                Some(Lifted::Stream(kind, query)) => {
                    let relation = self.query(query, scope, true)?;
                    self.compared.extend(relation.whole.iter().cloned());
                    (to_stream(relation, *kind)?, alias)
                }
                None => (self.named(name, scope)?, alias),
            },
            TableFactor::Derived { lateral: true, .. } => {
                let error = SqlError::unsupported("LATERAL").at(factor.span());
                return Err(error.help("write JOIN … ON, a subquery in the select list, or UNNEST(…)").into());
            }
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery, scope, true)?, alias),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let sources = self.joins(table_with_joins, &[], scope)?;
                (self.select_all(sources, None, scope, true)?, alias)
            }
            TableFactor::UNNEST { alias, .. } => {
                let sources = self.unnest(one_empty_row()?, factor, scope)?;
                (self.select_all(sources, None, scope, true)?, alias)
            }
            other => return refuse(&format!("{other} in FROM")),
        };
        Ok(relation.aliased(alias.as_ref())?)
    }

    fn named<'s>(&mut self, written: &ObjectName, scope: &Scope<'s>) -> Result<Relation, Stop> {
        let parts = idents(written);
        let name = match &parts[..] {
            [path] if path.quote_style == Some('\'') => RelationName::Path(path.value.clone()),
            _ => RelationName::Declared(dotted(&parts).to_lowercase()),
        };
        let is_meant = |cte: &&ast::Cte| name == RelationName::Declared(cte.alias.name.value.to_lowercase());
        if let Some(position) = scope.with.iter().rposition(is_meant) {
            let (cte, earlier) = (scope.with[position], scope.with[..position].to_vec());
            let relation = self.query(&cte.query, &Scope { with: earlier, ..scope.clone() }, true)?;
            return Ok(relation.aliased(Some(&cte.alias))?);
        }
        let Some(definition) = self.definitions.get(&name) else {
            let mut unknown = SqlError::new(format!("there is no stream or view {written}")).at(written.span());
            if parts.len() > 1 || written.to_string().contains(['/', '*', '.']) {
                unknown = unknown.help("a path goes in single quotes, as in FROM 'access.log'");
            }
            return Err(Stop::Failed(PlanError::Needs { name, unknown }));
        };
        self.check_access(&name, definition).map_err(|error| error.at(written.span()))?;
        let mut relation = match definition {
            Definition::Stream(shape) => self.stream(&name, shape)?,
            Definition::View(text) | Definition::AgentView(text) => self.view(&name, text)?,
            Definition::Table(table) => constants(table.schema(), table.values()?)?,
            Definition::Rows(rows) => constants(rows.schema()?, rows.values()?)?,
            Definition::Job(result) => job(&name, result.schema()?)?,
        };
        relation.name = parts.last().map(|part| part.value.clone());
        Ok(relation)
    }
}

fn one_empty_row() -> Result<Sources, Stop> {
    Ok(Sources::of(&Relation::new(LogicalPlanBuilder::empty(true).build()?, [])?))
}
