//! Binds one `SELECT` over a planned relation.

use datafusion_sql::planner::{PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast::{
    self, Distinct, Expr, GroupByExpr, Ident, OrderByExpr, OrderByKind, SelectItem, SelectItemQualifiedWildcardKind,
    Spanned,
};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::hidden;

use super::names::{Item, Names, Prefer, alias_position, any_part, exact, is_aggregate, is_over};
use super::{Binder, Relation, Stop, WINDOW_END, WINDOW_START, refuse_clauses, wildcard};
use crate::SqlError;
use crate::functions::Library;

/// What DataFusion is told that every `SELECT` reads.
const INPUT: &str = "input";

/// `SELECT *`, from whatever it is bound over.
pub(super) fn select_all() -> Result<ast::Select, SqlError> {
    Ok(Parser::new(&GenericDialect).try_with_sql(&format!("SELECT * FROM {INPUT}"))?.parse_select()?)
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
        let mut names = Names { input: &input, guessed: &mut self.guessed };
        let mut select = written.clone();
        let (mut items, whole_row) = select_list(&mut names, written)?;
        let visible = items.len();
        names.resolve(&mut select.selection, &items, Prefer::Columns)?;
        names.resolve(&mut select.having, &items, Prefer::Aliases)?;
        names.resolve(&mut select.qualify, &items, Prefer::Aliases)?;
        names.resolve(&mut select.named_window, &items, Prefer::Aliases)?;
        let mut keys = grouping_keys(&mut names, &written.group_by, &items)?;
        let order = ordering(&mut names, query.order_by.as_ref(), &items)?;

        let mut exprs = (items.iter().map(|item| &item.expr).chain(order.iter().map(|key| &key.expr)))
            .chain(select.having.iter().chain(&select.qualify));
        let grouped = !keys.is_empty() || exprs.any(|expr| any_part(expr, is_aggregate));
        let keeps_rows = !grouped && matches!(select.distinct, None | Some(Distinct::All));
        if input.sliding && grouped {
            keys.extend([WINDOW_START, WINDOW_END].map(|name| exact(name, Span::empty())));
        }
        let is_carried = |name: &str| match name {
            WINDOW_START | WINDOW_END if input.sliding => true,
            hidden::TIME | hidden::HOST => keeps_rows && input.hidden.contains(name),
            _ => keeps_rows && whole_row && input.hidden.contains(name),
        };
        let carried = input.columns().filter(|name| nested && is_carried(name));
        let carried: Vec<Item> =
            carried.filter(|name| items.iter().all(|item| item.name != *name)).map(Item::column).collect();
        items.extend(carried);

        // Names that no query can write keep DataFusion from resolving aliases by rules of its own.
        let numbered = |(position, item): (usize, &Item)| SelectItem::ExprWithAlias {
            expr: item.expr.clone(),
            alias: Ident::with_quote('"', format!("\u{1}{position}")),
        };
        select.projection = items.iter().enumerate().map(numbered).collect();
        select.group_by = GroupByExpr::Expressions(keys, Vec::new());
        select.from = select_all()?.from;
        let query = ast::Query {
            with: None,
            body: Box::new(ast::SetExpr::Select(Box::new(select))),
            order_by: (!order.is_empty())
                .then(|| ast::OrderBy { kind: OrderByKind::Expressions(order), interpolate: None }),
            limit_clause: query.limit_clause.clone(),
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        };
        let mut context = PlannerContext::new();
        context.insert_cte(INPUT, input.plan.clone());
        let statement = ast::Statement::Query(Box::new(query));
        let plan = SqlToRel::new(Library::get()).sql_statement_to_plan_with_context(statement, &mut context)?;
        if plan.schema().fields().len() != items.len() {
            return Err(SqlError::unsupported("UNNEST of a struct").into());
        }

        let relation = Relation::new(plan, items.iter().map(|item| item.name.clone()))?;
        let time_is_kept = items.iter().any(|item| item.name == hidden::TIME);
        Ok(Relation {
            hidden: items[visible..].iter().map(|item| item.name.clone()).collect(),
            open: input.open.clone().filter(|_| keeps_rows && whole_row),
            timed: input.timed && keeps_rows && time_is_kept,
            sliding: input.sliding,
            every_column: input.every_column && whole_row,
            ..relation
        })
    }
}

fn refuse_dialects(select: &ast::Select) -> Result<(), SqlError> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    refuse_clauses([
        ("DISTINCT ON", matches!(select.distinct, Some(Distinct::On(_)))),
        ("GROUP BY … WITH", !modifiers.is_empty()),
        ("SELECT INTO", select.into.is_some()),
        ("PREWHERE", select.prewhere.is_some()),
        ("CONNECT BY", !select.connect_by.is_empty()),
        ("DISTRIBUTE BY", !select.distribute_by.is_empty()),
        ("EXCLUDE after a column", select.exclude.is_some()),
    ])
}

/// The select list, and whether it has a `*` that hands on every column.
fn select_list(names: &mut Names, select: &ast::Select) -> Result<(Vec<Item>, bool), Stop> {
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
                return Err(SqlError::new(format!("nothing in FROM is called {name}")).at(name.span()).into());
            }
            SelectItem::Wildcard(options)
            | SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(_), options) => {
                items.extend(wildcard::expand(names, options)?);
                whole_row |= wildcard::is_bare(options);
                continue;
            }
            other => return Err(SqlError::unsupported(format!("{other} in a select list")).at(other.span()).into()),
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
        return Err(SqlError::new("the select list is empty").at(select.select_token.0.span).into());
    }
    if items.is_empty() {
        // A stream with nothing in it has no known columns, and a plan needs one.
        items.extend(names.input.has(hidden::RAW).then(|| Item::column(hidden::RAW)));
    }
    Ok((items, whole_row))
}

fn ordinal(position: usize) -> Expr {
    Expr::value(ast::Value::Number((position + 1).to_string(), false))
}

/// Resolves an entry of `GROUP BY` or `ORDER BY`. One that repeats a select item becomes that item's number.
fn key(names: &mut Names, written: &Expr, items: &[Item], prefer: Prefer) -> Result<Expr, Stop> {
    if let Expr::Value(value) = written {
        return match &value.value {
            ast::Value::Number(number, _)
                if !number.parse().is_ok_and(|number| (1..=items.len()).contains(&number)) =>
            {
                Err(SqlError::new(format!("the select list has no item {number}")).at(value.span).into())
            }
            _ => Ok(written.clone()),
        };
    }
    if let (Expr::Identifier(name), Prefer::Aliases) = (written, prefer)
        && let Some(position) = alias_position(items, name)
    {
        return Ok(ordinal(position));
    }
    let mut expr = written.clone();
    names.resolve(&mut expr, items, prefer)?;
    Ok(items.iter().position(|item| item.expr == expr).map_or(expr, ordinal))
}

fn grouping_keys(names: &mut Names, group_by: &GroupByExpr, items: &[Item]) -> Result<Vec<Expr>, Stop> {
    match group_by {
        GroupByExpr::Expressions(keys, _) => {
            keys.iter().map(|written| key(names, written, items, Prefer::Columns)).collect()
        }
        GroupByExpr::All(_) => {
            let is_key = |expr: &Expr| {
                any_part(expr, |part| matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_)))
                    && !any_part(expr, |part| is_aggregate(part) || is_over(part))
            };
            Ok((0..items.len()).filter(|&position| is_key(&items[position].expr)).map(ordinal).collect())
        }
    }
}

/// The sort keys, followed by the rest of the row, which breaks ties.
fn ordering(names: &mut Names, order_by: Option<&ast::OrderBy>, items: &[Item]) -> Result<Vec<OrderByExpr>, Stop> {
    let Some(order_by) = order_by else { return Ok(Vec::new()) };
    let (written, rest_options) = match &order_by.kind {
        OrderByKind::All(options) => (&[][..], options.clone()),
        OrderByKind::Expressions(keys) => match &keys[..] {
            [OrderByExpr { expr: Expr::Identifier(word), options, .. }]
                if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("ALL") =>
            {
                (&[][..], options.clone())
            }
            keys => (keys, Default::default()),
        },
    };
    refuse_clauses([
        ("WITH FILL", written.iter().any(|key| key.with_fill.is_some())),
        ("INTERPOLATE", order_by.interpolate.is_some()),
    ])?;
    let mut keys: Vec<OrderByExpr> = Vec::new();
    let rest = (0..items.len()).map(|position| OrderByExpr {
        expr: ordinal(position),
        options: rest_options.clone(),
        with_fill: None,
    });
    for sort in written.iter().cloned().chain(rest) {
        let expr = key(names, &sort.expr, items, Prefer::Aliases)?;
        if keys.iter().all(|known| known.expr != expr) {
            keys.push(OrderByExpr { expr, ..sort });
        }
    }
    Ok(keys)
}
