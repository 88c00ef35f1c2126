//! Plans one resolved `SELECT`, and works out what the query above may take its result for.

use datafusion_expr::LogicalPlan;
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use datafusion_sql::sqlparser::ast::{self, Distinct, GroupByExpr, Ident, OrderByKind, SelectItem};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use headwater_model::hidden;

use super::clauses::Clauses;
use super::culprit::culprit;
use super::keys::Key;
use super::names::Item;
use super::parts::text;
use super::relation::{Kind, Times, is_about_host};
use super::sources::{Attribute, Origin, Sources};
use super::{AGGREGATES, Binder, Relation, Stop, WINDOW_END, WINDOW_START, check_size, rewrites};
use crate::SqlError;
use crate::functions::Library;
use crate::syntax::limit_depth;
use crate::wording::SAME_NAME;

/// What DataFusion is told that every `SELECT` reads.
const INPUT: &str = "input";

impl Binder<'_> {
    /// A `nested` one feeds another, and so carries hidden columns up with its own.
    pub(super) fn select(&mut self, mut input: Sources, mut clauses: Clauses, nested: bool) -> Result<Relation, Stop> {
        if clauses.groups_apart() {
            (input, clauses) = self.group_apart(&input, clauses)?;
        }
        self.select_at_once(input, clauses, nested)
    }

    /// Plans one that has no grouping sets, and whose subqueries are about the rows of its input.
    pub(super) fn select_at_once(
        &mut self,
        mut input: Sources,
        mut clauses: Clauses,
        nested: bool,
    ) -> Result<Relation, Stop> {
        self.join_lookups(&mut input, &mut clauses)?;
        if let Some(mistake) = &self.unplaced
            && let Some(span) = culprit(&clauses, input.plan.schema(), mistake)
        {
            return Err(mistake.clone().at(span).into());
        }

        let grouped = clauses.is_grouped();
        let keeps_rows = !grouped && !clauses.distinct;
        if let (true, Some(bounds)) = (grouped, &input.bounds) {
            let keys = bounds.iter().cloned().chain(clauses.has_aggregates().then(|| text(AGGREGATES)));
            clauses.keys.extend(keys.map(|key| Key::of(key, &clauses.items)));
        }
        let depths = clauses.items.iter_mut().map(|item| limit_depth(&mut item.expr, input.depth));
        let depth = depths.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or(0);
        let visible = clauses.items.len();
        if nested {
            clauses.carry(&input, keeps_rows);
        }
        let plan = clauses.plan(&input.plan)?;
        check_size(&plan)?;

        let items = &clauses.items;
        let relation = Relation::new(plan, items.iter().map(|item| item.name.clone()))?;
        let names: Vec<String> = relation.columns().map(str::to_owned).collect();
        let is_scanned = |(name, item): &(&String, &Item)| {
            input.repeated_by(&item.expr).is_some_and(|own| own.name == **name && own.origin != Origin::Computed)
        };
        let bounds =
            input.bounds.iter().flatten().filter_map(|bound| items.iter().position(|item| item.expr == *bound));
        let open: Vec<_> = clauses.whole.iter().filter_map(|&member| input.members[member].open.clone()).collect();
        let whole = || clauses.whole.iter().chain(&clauses.edited).map(|&member| &input.members[member]);
        if !keeps_rows {
            self.compared.extend(whole().flat_map(|member| member.whole.iter().cloned()));
        }
        let may_withdraw_rows = clauses.has_over() || clauses.limit.is_some() && !clauses.order.is_empty();
        Ok(Relation {
            hidden: names[visible..].iter().cloned().collect(),
            depth,
            scanned: names.iter().zip(items).filter(is_scanned).map(|(name, _)| name.clone()).collect(),
            open: open.first().cloned().filter(|_| keeps_rows && open.len() == 1),
            kind: match input.kind {
                Kind::Stream if !keeps_rows || may_withdraw_rows => Kind::Relation,
                same => same,
            },
            times: match items.iter().find(|item| item.name == hidden::TIME) {
                Some(item) if input.time.as_ref().is_some_and(|time| time.expr == item.expr) => input.times,
                Some(_) => Times::Assigned,
                None => Times::Missing,
            },
            bounds: bounds.collect::<Vec<_>>().try_into().ok(),
            whole: whole().flat_map(|member| member.whole.iter().cloned()).collect(),
            ..relation
        })
    }
}

impl Clauses {
    /// Adds the hidden columns that the query above may name.
    fn carry(&mut self, input: &Sources, keeps_rows: bool) {
        for item in if keeps_rows { self.of_each_row(input) } else { Vec::new() } {
            if self.items.iter().all(|known| known.name != item.name) {
                self.items.push(item);
            }
        }
        for (bound, name) in input.bounds.iter().flatten().zip([WINDOW_START, WINDOW_END]) {
            if !self.items.iter().any(|item| item.name == name && item.expr == *bound) {
                self.items.push(Item::new(name, bound.clone()));
            }
        }
    }

    fn of_each_row(&self, input: &Sources) -> Vec<Item> {
        let mut carried: Vec<Item> = input.time.iter().chain(&input.host).map(Item::of).collect();
        for (place, member) in input.members.iter().enumerate() {
            let others = || self.whole.iter().filter(|&&other| other != place).map(|&other| &input.members[other]);
            let is_only = |name: &str| others().flat_map(|other| &other.attributes).all(|other| other.name != name);
            let repeated = |item: &Item| member.attributes.iter().find(|attribute| attribute.expr == item.expr);
            let selected: Vec<(&Item, &Attribute)> =
                self.items.iter().filter_map(|item| Some((item, repeated(item)?))).collect();
            for attribute in member.attributes.iter().filter(|attribute| attribute.hidden) {
                let name = attribute.name.as_str();
                if self.whole.contains(&place) && is_only(name) && name != hidden::TIME && !is_about_host(name) {
                    carried.push(Item::of(attribute));
                }
                // What the scanner reads inside a selected column goes with it, and so keeps its type.
                let inside = |&(item, outer): &(&Item, &Attribute)| {
                    let path = name.strip_prefix(&outer.name)?.strip_prefix('.')?;
                    let first = self.items.iter().find(|first| first.name == item.name)?;
                    (first.expr == item.expr)
                        .then(|| Item::new(format!("{}.{path}", item.name), attribute.expr.clone()))
                };
                carried.extend(selected.iter().filter_map(inside));
            }
        }
        carried
    }

    pub(super) fn plan(&self, input: &LogicalPlan) -> Result<LogicalPlan, SqlError> {
        // Names that no query can write keep DataFusion from resolving aliases by rules of its own.
        let numbered = |(position, item): (usize, &Item)| SelectItem::ExprWithAlias {
            expr: item.expr.clone(),
            alias: Ident::with_quote('"', format!("\u{1}{position}")),
        };
        let is_new =
            |&(place, key): &(usize, &Key)| self.key_exprs().take(place).all(|old| old != key.expr(&self.items));
        let keys = self.keys.iter().enumerate().filter(is_new).map(|(_, key)| key.written()).collect();
        let mut query = Parser::new(&GenericDialect).try_with_sql(&format!("SELECT * FROM {INPUT}"))?.parse_query()?;
        if let ast::SetExpr::Select(select) = &mut *query.body {
            select.distinct = self.distinct.then_some(Distinct::Distinct);
            select.projection = self.items.iter().enumerate().map(numbered).collect();
            select.group_by = GroupByExpr::Expressions(keys, Vec::new());
            (select.selection, select.having) = (self.filter.clone(), self.having.clone());
            (select.named_window, select.qualify) = (self.windows.clone(), self.qualify.clone());
        }
        let order = OrderByKind::Expressions(self.order.clone());
        query.order_by = (!self.order.is_empty()).then_some(ast::OrderBy { kind: order, interpolate: None });
        query.limit_clause = self.limit.clone();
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

fn plan_over(input: &LogicalPlan, query: Box<ast::Query>) -> Result<LogicalPlan, SqlError> {
    let mut context = PlannerContext::new();
    context.insert_cte(INPUT, input.clone());
    Ok(SqlToRel::new(Library::get()).sql_statement_to_plan_with_context(ast::Statement::Query(query), &mut context)?)
}
