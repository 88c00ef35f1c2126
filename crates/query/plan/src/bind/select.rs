//! Binds one `SELECT` over a planned relation.

use datafusion_expr::LogicalPlan;
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, Ident, OrderByExpr, OrderByKind, SelectItem, SelectItemQualifiedWildcardKind,
    Spanned,
};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::hidden;

use super::culprit::Suspects;
use super::keys::{Key, grouping_keys, ordering};
use super::names::{Item, Names, Prefer};
use super::parts::{any_part, exact, is_aggregate, is_unnest, text};
use super::refusals::{check_limit, check_row_wise};
use super::{AGGREGATES, Binder, Relation, Stop, refuse_clauses, rewrites, wildcard};
use crate::SqlError;
use crate::functions::Library;
use crate::syntax::limit_depth;
use crate::wording::SAME_NAME;

/// What DataFusion is told that every `SELECT` reads.
const INPUT: &str = "input";
const MOST_ITEMS: usize = 1_000;

/// `SELECT *`, from whatever it is bound over.
pub(super) fn select_all() -> Result<ast::Select, SqlError> {
    Ok(Parser::new(&GenericDialect).try_with_sql(&format!("SELECT * FROM {INPUT}"))?.parse_select()?)
}

/// A `SELECT` with its names resolved.
struct Clauses {
    /// Its select list and its `GROUP BY` are out of date: see `items` and `keys`.
    select: ast::Select,
    items: Vec<Item>,
    /// It has a `*` that hands on every column.
    whole_row: bool,
    keys: Vec<Key>,
    order: Vec<OrderByExpr>,
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        input: Relation,
        written: &ast::Select,
        query: &ast::Query,
        nested: bool,
    ) -> Result<Relation, Stop> {
        refuse_dialects(written).map_err(|error| error.at(written.select_token.0.span))?;
        query.limit_clause.iter().try_for_each(check_limit)?;
        let clauses = Clauses::resolve(&mut Names { input: &input, guessed: &mut self.guessed }, written, query);
        if self.guessed.iter().any(|guess| !guess.is_planned) {
            return Err(Stop::NewColumn);
        }
        let mut clauses = clauses?;
        if let Some(mistake) = &self.unplaced
            && let Some(span) = clauses.suspects(&input).culprit(mistake)
        {
            return Err(mistake.clone().at(span).into());
        }

        let aggregates = clauses.after_grouping().any(|expr| any_part(expr, is_aggregate));
        let grouped = aggregates || !clauses.keys.is_empty();
        let keeps_rows = !grouped && matches!(clauses.select.distinct, None | Some(Distinct::All));
        if grouped && input.bounds.is_some() {
            let keys = input.bound_columns().map(|name| exact(name, Span::empty()));
            let keys = keys.chain(aggregates.then(|| text(AGGREGATES)));
            clauses.keys.extend(keys.map(|key| Key::of(key, &clauses.items)));
        }
        let depths = clauses.items.iter_mut().map(|item| limit_depth(&mut item.expr, input.depth));
        let depth = depths.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or(0);
        let visible = clauses.items.len();
        if nested {
            clauses.carry(&input, keeps_rows);
        }
        let plan = clauses.plan(&input, query)?;

        let (items, whole_row) = (&clauses.items, clauses.whole_row);
        let relation = Relation::new(plan, items.iter().map(|item| item.name.clone()))?;
        let names: Vec<String> = relation.columns().map(str::to_owned).collect();
        let is_scanned =
            |(name, item): &(&String, &Item)| item.repeated() == Some(name) && input.scanned.contains(*name);
        let bounds =
            input.bound_columns().filter_map(|bound| items.iter().position(|item| item.repeated() == Some(bound)));
        Ok(Relation {
            hidden: names[visible..].iter().cloned().collect(),
            depth,
            scanned: names.iter().zip(items).filter(is_scanned).map(|(name, _)| name.clone()).collect(),
            open: input.open.clone().filter(|_| keeps_rows && whole_row),
            timed: input.timed && keeps_rows && items.iter().any(|item| item.name == hidden::TIME),
            bounds: bounds.collect::<Vec<_>>().try_into().ok(),
            every_column: input.every_column && whole_row,
            ..relation
        })
    }
}

impl Clauses {
    fn resolve(names: &mut Names, written: &ast::Select, query: &ast::Query) -> Result<Self, SqlError> {
        let mut select = written.clone();
        let (items, whole_row) = select_list(names, written)?;
        names.resolve(&mut select.selection, &items, Prefer::Columns)?;
        check_row_wise(&select.selection, "in WHERE", false)?;
        let keys = grouping_keys(names, &written.group_by, &items)?;

        let grouped = !keys.is_empty() || items.iter().any(|item| any_part(&item.expr, is_aggregate));
        let key_exprs: Vec<&Expr> = keys.iter().map(|key| key.expr(&items)).collect();
        let prefer = Prefer::WhatIsLeft { keys: grouped.then_some(&key_exprs) };
        names.resolve(&mut select.having, &items, prefer)?;
        names.resolve(&mut select.qualify, &items, prefer)?;
        names.resolve(&mut select.named_window, &items, if grouped { prefer } else { Prefer::Columns })?;
        let order = ordering(names, query.order_by.as_ref(), &items, prefer)?;
        if !grouped && select.having.iter().chain(&select.qualify).any(|condition| any_part(condition, is_unnest)) {
            return Err(
                SqlError::new("unnest cannot be in a condition").help("unnest in a subquery, and use its column")
            );
        }
        Ok(Self { select, items, whole_row, keys, order })
    }

    fn results(&self) -> impl Iterator<Item = &Expr> {
        self.items.iter().map(|item| &item.expr).chain(self.order.iter().map(|key| &key.expr))
    }

    fn after_grouping(&self) -> impl Iterator<Item = &Expr> {
        self.results().chain(&self.select.having).chain(&self.select.qualify)
    }

    fn suspects<'a>(&'a self, input: &'a Relation) -> Suspects<'a> {
        Suspects {
            input,
            keys: self.keys.iter().map(|key| key.expr(&self.items)).collect(),
            filter: self.select.selection.as_ref(),
            having: self.select.having.as_ref(),
            qualify: self.select.qualify.as_ref(),
            results: self.results().collect(),
        }
    }

    /// Adds the hidden columns that the query above may name.
    fn carry(&mut self, input: &Relation, keeps_rows: bool) {
        let mut carried = Vec::new();
        for column in input.columns().filter(|column| keeps_rows && input.hidden.contains(*column)) {
            if self.whole_row || [hidden::TIME, hidden::HOST].contains(&column) {
                carried.push(Item::column(column));
            }
            // What the scanner reads inside a selected column goes with it, and so keeps its type.
            let inside = |item: &Item| {
                let path = column.strip_prefix(item.repeated()?)?.strip_prefix('.')?;
                Some(Item { name: format!("{}.{path}", item.name), ..Item::column(column) })
            };
            carried.extend(self.items.iter().filter_map(inside));
        }
        for item in carried {
            if self.items.iter().all(|known| known.name != item.name) {
                self.items.push(item);
            }
        }
        for bound in input.bound_columns() {
            if !self.items.iter().any(|item| item.name == bound && item.repeated() == Some(bound)) {
                self.items.push(Item::column(bound));
            }
        }
    }

    fn plan(&self, input: &Relation, written: &ast::Query) -> Result<LogicalPlan, SqlError> {
        // Names that no query can write keep DataFusion from resolving aliases by rules of its own.
        let numbered = |(position, item): (usize, &Item)| SelectItem::ExprWithAlias {
            expr: item.expr.clone(),
            alias: Ident::with_quote('"', format!("\u{1}{position}")),
        };
        let is_new = |&(place, key): &(usize, &Key)| {
            self.keys[..place].iter().all(|earlier| earlier.expr(&self.items) != key.expr(&self.items))
        };
        let keys = self.keys.iter().enumerate().filter(is_new).map(|(_, key)| key.written()).collect();
        let select = ast::Select {
            projection: self.items.iter().enumerate().map(numbered).collect(),
            group_by: GroupByExpr::Expressions(keys, Vec::new()),
            from: select_all()?.from,
            ..self.select.clone()
        };
        let order = OrderByKind::Expressions(self.order.clone());
        let mut query = ast::Query {
            with: None,
            body: Box::new(ast::SetExpr::Select(Box::new(select))),
            order_by: (!self.order.is_empty()).then_some(ast::OrderBy { kind: order, interpolate: None }),
            limit_clause: written.limit_clause.clone(),
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        };
        let plan = match plan_over(input, query.clone()) {
            Err(error) if error.message().starts_with(SAME_NAME) => {
                rewrites::tell_apart(&mut query);
                plan_over(input, query)?
            }
            plan => plan?,
        };
        match plan.schema().fields().len() == self.items.len() {
            true => Ok(plan),
            false => Err(SqlError::unsupported("UNNEST of a struct")),
        }
    }
}

fn plan_over(input: &Relation, query: ast::Query) -> Result<LogicalPlan, SqlError> {
    let mut context = PlannerContext::new();
    context.insert_cte(INPUT, input.plan.clone());
    let statement = ast::Statement::Query(Box::new(query));
    Ok(SqlToRel::new(Library::get()).sql_statement_to_plan_with_context(statement, &mut context)?)
}

fn refuse_dialects(select: &ast::Select) -> Result<(), SqlError> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    refuse_clauses([
        ("DISTINCT ON", matches!(select.distinct, Some(Distinct::On(_)))),
        ("GROUP BY … WITH", !modifiers.is_empty()),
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

/// The select list, and whether it has a `*` that hands on every column.
fn select_list(names: &mut Names, select: &ast::Select) -> Result<(Vec<Item>, bool), SqlError> {
    if select.projection.len() > MOST_ITEMS {
        return Err(SqlError::new(format!("the select list has more than {MOST_ITEMS} items")));
    }
    let (mut items, mut whole_row) = (Vec::new(), false);
    let everything = select_all()?.projection;
    let from_first = select.flavor == ast::SelectFlavor::FromFirstNoSelect;
    for written in if from_first { &everything } else { &select.projection } {
        let (expr, alias) = match written {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _)
                if !name.0.last().and_then(|part| part.as_ident()).is_some_and(|name| names.input.is_called(name)) =>
            {
                return Err(SqlError::new(format!("nothing in FROM is called {name}")).at(name.span()));
            }
            SelectItem::Wildcard(options)
            | SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(_), options) => {
                items.extend(wildcard::expand(names, options)?);
                whole_row |= wildcard::is_bare(options);
                continue;
            }
            other => return Err(SqlError::unsupported(format!("{other} in a select list")).at(other.span())),
        };
        let mut resolved = expr.clone();
        names.resolve(&mut resolved, &items, Prefer::Columns)?;
        let name = match (alias, expr, &resolved) {
            (Some(alias), ..) => alias.value.clone(),
            (_, Expr::Identifier(_) | Expr::CompoundIdentifier(_), Expr::Identifier(column)) => column.value.clone(),
            _ => expr.to_string(),
        };
        items.push(Item { name, expr: resolved, aliased: alias.is_some() });
    }
    if items.is_empty() && !whole_row {
        return Err(SqlError::new("the select list is empty").at(select.select_token.0.span));
    }
    if items.is_empty() {
        // A stream with nothing in it has no known columns, and a plan needs one.
        items.extend(names.input.has(hidden::RAW).then(|| Item::column(hidden::RAW)));
    }
    Ok((items, whole_row))
}
