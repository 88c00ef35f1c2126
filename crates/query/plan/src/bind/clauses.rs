//! One `SELECT`, with its names resolved.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, LimitClause, NamedWindowDefinition, OrderByExpr, SelectItem,
    SelectItemQualifiedWildcardKind, Spanned, VisitMut, VisitorMut,
};
use headwater_model::hidden;

use super::keys::{Key, grouping_keys, ordering};
use super::lookup::Lookup;
use super::names::{Item, Names, Prefer};
use super::parts::{any_part, is_aggregate, is_column, is_over, is_unnest};
use super::refusals::{check_limit, check_row_wise};
use super::sources::Sources;
use super::{Stop, refuse_clauses, wildcard};
use crate::SqlError;

const MOST_ITEMS: usize = 1_000;

#[derive(Clone, Default)]
pub(super) struct Clauses {
    pub(super) distinct: bool,
    pub(super) items: Vec<Item>,
    /// The members of `FROM` whose every column a `*` hands on.
    pub(super) whole: Vec<usize>,
    /// Those of which it leaves out or replaces some. It still shows the keys that no sample held.
    pub(super) edited: Vec<usize>,
    /// `WHERE`.
    pub(super) filter: Option<Expr>,
    pub(super) keys: Vec<Key>,
    /// With `ROLLUP`, `CUBE` or `GROUPING SETS`, the positions among `keys` of each set's.
    pub(super) sets: Option<Vec<Vec<usize>>>,
    pub(super) having: Option<Expr>,
    pub(super) windows: Vec<NamedWindowDefinition>,
    pub(super) qualify: Option<Expr>,
    pub(super) order: Vec<OrderByExpr>,
    pub(super) limit: Option<LimitClause>,
    /// The subqueries that its expressions have stand-ins for.
    pub(super) lookups: Vec<Lookup>,
    /// The names in `WHERE` that belong to the enclosing query, as they were written.
    pub(super) outer: Vec<Expr>,
}

impl Clauses {
    /// `SELECT *`, with the `ORDER BY` and `LIMIT` of a query if there is one.
    pub(super) fn all(names: &mut Names, query: Option<&ast::Query>) -> Result<Self, Stop> {
        let mut clauses = Self::default();
        clauses.add_wildcard(names, None, &Default::default())?;
        clauses.ensure_item(names.input);
        clauses.finish(names, query, Prefer::WhatIsLeft { keys: None })
    }

    /// If it `correlates`, its `WHERE` may name the columns of an enclosing query.
    pub(super) fn resolve(
        names: &mut Names,
        written: &ast::Select,
        query: Option<&ast::Query>,
        correlates: bool,
    ) -> Result<Self, Stop> {
        refuse_dialects(written).map_err(|error| error.at(written.select_token.0.span))?;
        let mut clauses = Self {
            distinct: written.distinct == Some(Distinct::Distinct),
            filter: written.selection.clone(),
            having: written.having.clone(),
            windows: written.named_window.clone(),
            qualify: written.qualify.clone(),
            ..Self::default()
        };
        clauses.select_list(names, written)?;
        names.outer = correlates.then(Vec::new);
        names.resolve(&mut clauses.filter, &clauses.items, Prefer::Columns)?;
        clauses.outer = names.outer.take().unwrap_or_default();
        check_row_wise(&clauses.filter, "in WHERE", false)?;
        (clauses.keys, clauses.sets) = grouping_keys(names, &written.group_by, &clauses.items)?;

        let items = &clauses.items;
        let grouped = !clauses.keys.is_empty() || items.iter().any(|item| any_part(&item.expr, is_aggregate));
        let keys: Vec<Expr> = clauses.key_exprs().cloned().collect();
        let keys: Vec<&Expr> = keys.iter().collect();
        let prefer = Prefer::WhatIsLeft { keys: grouped.then_some(&keys) };
        names.resolve(&mut clauses.having, items, prefer)?;
        names.resolve(&mut clauses.qualify, items, prefer)?;
        names.resolve(&mut clauses.windows, items, if grouped { prefer } else { Prefer::Columns })?;
        if !grouped && clauses.having.iter().chain(&clauses.qualify).any(|condition| any_part(condition, is_unnest)) {
            let error = SqlError::new("unnest cannot be in a condition");
            return Err(error.help("unnest in a subquery, and use its column").into());
        }
        let mut clauses = clauses.finish(names, query, prefer)?;
        // `GROUP BY ()` makes one group even with no aggregate, and leaves no key to say so.
        let has_group_by = matches!(&written.group_by, GroupByExpr::Expressions(entries, _) if !entries.is_empty());
        if has_group_by && !clauses.is_grouped() {
            clauses.sets = Some(vec![Vec::new()]);
        }
        Ok(clauses)
    }

    fn finish(mut self, names: &mut Names, query: Option<&ast::Query>, prefer: Prefer) -> Result<Self, Stop> {
        self.limit = query.and_then(|query| query.limit_clause.clone());
        self.limit.iter().try_for_each(check_limit)?;
        self.order = ordering(names, query.and_then(|query| query.order_by.as_ref()), &self.items, prefer)?;
        self.lookups = std::mem::take(&mut names.lookups);
        Ok(self)
    }

    fn select_list(&mut self, names: &mut Names, select: &ast::Select) -> Result<(), Stop> {
        if select.projection.len() > MOST_ITEMS {
            return Err(SqlError::new(format!("the select list has more than {MOST_ITEMS} items")).into());
        }
        if select.flavor == ast::SelectFlavor::FromFirstNoSelect {
            self.add_wildcard(names, None, &Default::default())?;
        }
        for written in &select.projection {
            match written {
                SelectItem::UnnamedExpr(expr) => self.add_item(names, expr, None)?,
                SelectItem::ExprWithAlias { expr, alias } => self.add_item(names, expr, Some(alias))?,
                SelectItem::Wildcard(options) => self.add_wildcard(names, None, options)?,
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let last = name.0.last().and_then(|part| part.as_ident());
                    let member = last.and_then(|last| names.input.members.iter().position(|own| own.is_called(last)));
                    let unknown = || SqlError::new(format!("nothing in FROM is called {name}")).at(name.span());
                    self.add_wildcard(names, Some(member.ok_or_else(unknown)?), options)?;
                }
                other => {
                    return Err(SqlError::unsupported(format!("{other} in a select list")).at(other.span()).into());
                }
            }
        }
        if self.items.is_empty() && self.whole.is_empty() {
            return Err(SqlError::new("the select list is empty").at(select.select_token.0.span).into());
        }
        self.ensure_item(names.input);
        Ok(())
    }

    fn add_item(&mut self, names: &mut Names, written: &Expr, alias: Option<&ast::Ident>) -> Result<(), Stop> {
        let mut expr = written.clone();
        names.resolve(&mut expr, &self.items, Prefer::Columns)?;
        let name = match (alias, names.input.repeated_by(&expr)) {
            (Some(alias), _) => alias.value.clone(),
            (_, Some(attribute)) if is_column(written) => attribute.name.clone(),
            _ => written.to_string(),
        };
        self.items.push(Item { name, expr, aliased: alias.is_some() });
        Ok(())
    }

    fn add_wildcard(
        &mut self,
        names: &mut Names,
        member: Option<usize>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<(), Stop> {
        let input = names.input;
        let among = member.map_or(&input.exposed, |member| &input.members[member].attributes);
        self.items.extend(wildcard::expand(names, among, options)?);
        let is_new = |place: &usize| member.is_none_or(|member| member == *place) && !self.whole.contains(place);
        let members: Vec<usize> = (0..input.members.len()).filter(is_new).collect();
        if wildcard::is_bare(options) { &mut self.whole } else { &mut self.edited }.extend(members);
        Ok(())
    }

    /// A stream with nothing in it has no known columns, and a plan needs one.
    fn ensure_item(&mut self, input: &Sources) {
        if self.items.is_empty() {
            self.items.extend(input.exposed.iter().find(|attribute| attribute.name == hidden::RAW).map(Item::of));
        }
    }

    pub(super) fn key_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().map(|key| key.expr(&self.items))
    }

    /// The select list and `ORDER BY`.
    pub(super) fn results(&self) -> impl Iterator<Item = &Expr> {
        self.items.iter().map(|item| &item.expr).chain(self.order.iter().map(|key| &key.expr))
    }

    pub(super) fn after_grouping(&self) -> impl Iterator<Item = &Expr> {
        self.results().chain(&self.having).chain(&self.qualify)
    }

    pub(super) fn visit_after_grouping<V: VisitorMut>(&mut self, visitor: &mut V) -> ControlFlow<V::Break> {
        self.items.iter_mut().try_for_each(|item| item.expr.visit(visitor))?;
        self.having.visit(visitor)?;
        self.windows.visit(visitor)?;
        self.qualify.visit(visitor)?;
        self.order.visit(visitor)
    }

    pub(super) fn has_aggregates(&self) -> bool {
        self.after_grouping().any(|expr| any_part(expr, is_aggregate)) || any_part(&self.windows, is_aggregate)
    }

    pub(super) fn is_grouped(&self) -> bool {
        !self.keys.is_empty() || self.sets.is_some() || self.has_aggregates()
    }

    pub(super) fn has_over(&self) -> bool {
        self.after_grouping().any(|expr| any_part(expr, is_over))
    }
}

fn refuse_dialects(select: &ast::Select) -> Result<(), SqlError> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    if matches!(select.distinct, Some(Distinct::On(_))) {
        let advice = "write QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1";
        return Err(SqlError::unsupported("DISTINCT ON").help(advice));
    }
    if !modifiers.is_empty() {
        return Err(SqlError::unsupported("GROUP BY … WITH").help("write GROUP BY ROLLUP (a, b), or CUBE (a, b)"));
    }
    refuse_clauses([
        ("SELECT TOP", select.top.is_some()),
        ("SORT BY", !select.sort_by.is_empty()),
        ("CLUSTER BY", !select.cluster_by.is_empty()),
        ("LATERAL VIEW", !select.lateral_views.is_empty()),
        ("SELECT AS", select.value_table_mode.is_some()),
        ("SELECT INTO", select.into.is_some()),
        ("PREWHERE", select.prewhere.is_some()),
        ("CONNECT BY", !select.connect_by.is_empty()),
        ("DISTRIBUTE BY", !select.distribute_by.is_empty()),
        ("EXCLUDE after a column", select.exclude.is_some()),
    ])
}
