//! `*`, with `EXCLUDE`, `EXCEPT` and `REPLACE`.

use datafusion_sql::sqlparser::ast::{ExcludeSelectItem, Ident, WildcardAdditionalOptions};

use super::names::{Item, Names, Prefer};
use super::parts::{dotted, idents};
use super::sources::{Attribute, Sources};
use super::{Stop, refuse_clauses};
use crate::SqlError;

/// Whether the wildcard hands on every column as it is.
pub(super) fn is_bare(options: &WildcardAdditionalOptions) -> bool {
    options.opt_exclude.is_none() && options.opt_except.is_none() && options.opt_replace.is_none()
}

pub(super) fn expand(
    names: &mut Names,
    among: &[Attribute],
    options: &WildcardAdditionalOptions,
) -> Result<Vec<Item>, Stop> {
    refuse_clauses([
        ("* ILIKE", options.opt_ilike.is_some()),
        ("* RENAME", options.opt_rename.is_some()),
        ("an alias for *", options.opt_alias.is_some()),
    ])?;
    let input = names.input;
    let mut items: Vec<Item> = among.iter().filter(|attribute| !attribute.hidden).map(Item::of).collect();
    let mut left_out: Vec<Vec<Ident>> = match &options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => vec![idents(name)],
        Some(ExcludeSelectItem::Multiple(names)) => names.iter().map(idents).collect(),
        None => Vec::new(),
    };
    if let Some(except) = &options.opt_except {
        let names = std::iter::once(&except.first_element).chain(&except.additional_elements);
        left_out.extend(names.map(|name| vec![name.clone()]));
    }
    for parts in left_out {
        items.remove(position(input, among, &items, &parts)?);
    }
    for replacement in options.opt_replace.iter().flat_map(|replace| &replace.items) {
        let mut expr = replacement.expr.clone();
        names.resolve(&mut expr, &[], Prefer::Columns)?;
        let position = position(input, among, &items, std::slice::from_ref(&replacement.column_name))?;
        items[position].expr = expr;
    }
    Ok(items)
}

fn position(input: &Sources, among: &[Attribute], items: &[Item], parts: &[Ident]) -> Result<usize, SqlError> {
    let found = match (input.find(among, parts)?, input.qualifier(parts)) {
        (None, Some((member, rest))) => input.find(&member.attributes, rest)?,
        (found, _) => found,
    };
    let is_meant = |item: &Item| found.is_some_and(|found| found.name == item.name && found.expr == item.expr);
    items.iter().position(is_meant).ok_or_else(|| {
        let name = dotted(parts);
        let error = SqlError::new(format!("* has no column {name}"));
        let error = parts.first().into_iter().fold(error, |error, part| error.at(part.span));
        error.suggest(&name, "columns", items.iter().map(|item| item.name.as_str()))
    })
}
