//! `UNNEST(x)` in `FROM`, which repeats each row of what stands before it once for each element.

use datafusion_sql::sqlparser::ast::{Spanned, TableFactor};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::clauses::Clauses;
use super::names::Item;
use super::parts::{call, exact};
use super::projection::{column_named, columns_of, projected, renamed};
use super::sources::Sources;
use super::{Binder, Relation, Scope, Stop};
use crate::SqlError;
use crate::functions::ELEMENTS;

impl Binder<'_> {
    pub(super) fn unnest(&mut self, mut input: Sources, factor: &TableFactor, scope: &Scope) -> Result<Sources, Stop> {
        self.count_relation()?;
        let (list, alias) = match factor {
            TableFactor::UNNEST { array_exprs, alias, with_offset: false, with_ordinality: false, .. }
                if let [list] = &array_exprs[..] =>
            {
                (list, alias)
            }
            _ => {
                let error = SqlError::unsupported("UNNEST of several lists, or with positions,").at(factor.span());
                return Err(error.help("write UNNEST(list) AS item").into());
            }
        };
        let list = self.row_wise(&input, scope, list, "in UNNEST")?;
        let mut items: Vec<Item> =
            columns_of(&input.plan).map(|name| Item::new(name, exact(name, Span::empty()))).collect();
        let column = self.made_up_name();
        items.push(Item::new(&column, call("unnest", [call(ELEMENTS, [list])])));
        let names: Vec<String> = items.iter().map(|item| item.name.clone()).collect();
        let plan =
            Clauses { items, ..Clauses::default() }.plan(&input.plan).map_err(|error| error.at(factor.span()))?;
        input.plan = renamed(plan, names)?;

        // `AS tag` names both the relation and its one column.
        let elements = projected(input.plan.clone(), [column_named(&column)])?;
        let name = alias.as_ref().map_or("unnest", |alias| &alias.name.value);
        let relation = Relation::new(elements.clone(), [name.to_owned()])?.aliased(alias.as_ref())?;
        input.add(&Sources::renamed(&relation, elements)).map_err(|error| error.at(factor.span()))?;
        Ok(input)
    }
}
