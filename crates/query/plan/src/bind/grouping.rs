//! Plans a `SELECT`'s grouping apart from what is computed from the groups, so that something can come between: a
//! union of grouping sets, or a subquery's join.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{Expr, Spanned, Value, VisitorMut};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::clauses::Clauses;
use super::keys::Key;
use super::lookup::is_lookup;
use super::names::Item;
use super::parts::{any_part, arguments_of, call, exact, is_aggregate, is_column, number, operands};
use super::relation::{Kind, Times};
use super::set::union_of;
use super::sources::Sources;
use super::{Binder, Relation, Stop};
use crate::SqlError;
use crate::wording::{UNGROUPED, in_users_words};

const GROUPING: &str = "grouping";

impl Clauses {
    pub(super) fn groups_apart(&self) -> bool {
        fn looks_up_for_groups(expr: &Expr) -> bool {
            is_lookup(expr) || !is_aggregate(expr) && operands(expr).iter().any(looks_up_for_groups)
        }
        let looks_up = || self.after_grouping().any(looks_up_for_groups) || any_part(&self.windows, is_lookup);
        self.sets.is_some()
            || self.after_grouping().any(|expr| any_part(expr, |part| arguments_of(part, GROUPING).is_some()))
            || !self.lookups.is_empty() && self.is_grouped() && looks_up()
    }
}

impl Binder<'_> {
    /// Gives the groups, and the clauses that are left to apply to them.
    pub(super) fn group_apart(&mut self, input: &Sources, mut clauses: Clauses) -> Result<(Sources, Clauses), Stop> {
        let mut keys: Vec<Expr> = clauses.key_exprs().cloned().collect();
        let written = keys.len();
        let sets = clauses.sets.take().unwrap_or_else(|| vec![(0..written).collect()]);
        keys.extend(input.bounds.iter().flatten().cloned());
        let columns = self.name_groups(&keys, &mut clauses)?;
        let mut parts = Vec::new();
        for set in &sets {
            let is_kept = |key: &Expr| set.iter().any(|&place| keys[place] == *key) || keys[written..].contains(key);
            let mut items = columns.clone();
            for (place, item) in items.iter_mut().enumerate() {
                if place < keys.len() && !is_kept(&item.expr) {
                    item.expr = Expr::value(Value::Null);
                } else if let Some(arguments) = arguments_of(&item.expr, GROUPING) {
                    if arguments.is_empty() || arguments.len() > 62 || arguments.iter().any(|key| !keys.contains(key)) {
                        return Err(SqlError::new("grouping takes keys of GROUP BY").at(item.expr.span()).into());
                    }
                    item.expr = number(arguments.iter().fold(0, |bits, key| 2 * bits + usize::from(!is_kept(key))));
                }
            }
            if set.is_empty() && !items.iter().any(|item| is_aggregate(&item.expr)) {
                // It takes an aggregate to make one group of all rows.
                items.push(Item::new(self.made_up_name(), call("count", [number(1)])));
            }
            let grouping = Clauses {
                keys: set.iter().map(|&place| Key::Item(place)).collect(),
                items,
                filter: clauses.filter.clone(),
                lookups: clauses.lookups.clone(),
                ..Clauses::default()
            };
            parts.push(self.select_at_once(input.clone(), grouping, false)?);
        }
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let groups = Relation {
            bounds: input.bounds.as_ref().map(|_| [written, written + 1]),
            kind: if input.kind == Kind::Table { Kind::Table } else { Kind::Relation },
            times: Times::Missing,
            ..union_of(&parts, &names)?
        };
        let filter = clauses.having.take();
        Ok((
            Sources::of(&groups),
            Clauses { filter, keys: Vec::new(), whole: Vec::new(), edited: Vec::new(), ..clauses },
        ))
    }

    /// Makes up a column for each key and each aggregate, and has what comes after grouping use those.
    pub(super) fn name_groups(&mut self, keys: &[Expr], clauses: &mut Clauses) -> Result<Vec<Item>, SqlError> {
        let columns = keys.iter().map(|key| Item::new(self.made_up_name(), key.clone())).collect();
        let mut naming = Naming { binder: self, columns };
        clauses.visit_after_grouping(&mut naming).break_value().map_or(Ok(naming.columns), Err)
    }
}

struct Naming<'a, 'b> {
    binder: &'a mut Binder<'b>,
    columns: Vec<Item>,
}

impl VisitorMut for Naming<'_, '_> {
    type Break = SqlError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        // A constant key is no reason to take every such constant for it. The last of equal keys may be a bound.
        let known = self.columns.iter().rfind(|column| column.expr == *expr && !matches!(expr, Expr::Value(_)));
        let name = match known {
            Some(column) => column.name.clone(),
            None if is_aggregate(expr) => {
                let name = self.binder.made_up_name();
                self.columns.push(Item::new(&name, expr.clone()));
                name
            }
            None if is_column(expr) => {
                let name = in_users_words(&expr.to_string().replace('"', ""));
                return ControlFlow::Break(SqlError::new(format!("{name} {UNGROUPED}")).at(expr.span()));
            }
            None => return ControlFlow::Continue(()),
        };
        *expr = exact(&name, Span::empty());
        ControlFlow::Continue(())
    }
}
