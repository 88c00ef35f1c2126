//! A whole `FROM`, as the clauses above it see it: one plan, and the names by which its columns can be reached.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion_expr::LogicalPlan;
use datafusion_sql::sqlparser::ast::{Expr, Ident, Value};
use datafusion_sql::sqlparser::tokenizer::Span;
use headwater_model::{hidden, holds_json};

use super::Relation;
use super::parts::{call, dotted, exact, named, text};
use super::projection::columns_of;
use super::relation::{Kind, Times, is_about_host};
use crate::functions::{MEMBER, may_hold_json};
use crate::{RelationName, SqlError};

#[derive(Clone)]
pub(super) struct Sources {
    pub(super) plan: LogicalPlan,
    pub(super) members: Vec<Member>,
    /// What a name without a qualifier can mean, in the order of `*`.
    pub(super) exposed: Vec<Attribute>,
    pub(super) kind: Kind,
    pub(super) times: Times,
    /// The `_time` of its rows. Where `times` is `Own` and there is none, a join has yet to be given one.
    pub(super) time: Option<Attribute>,
    /// The `_host` and labels of its rows.
    pub(super) host: Vec<Attribute>,
    /// The start and end of the slide that its rows belong to.
    pub(super) bounds: Option<[Expr; 2]>,
    pub(super) depth: usize,
}

/// One item of `FROM`. See [`Relation`] for `open` and `whole`.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: Option<String>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) open: Option<RelationName>,
    pub(super) whole: BTreeSet<RelationName>,
}

/// A column as a query names it.
#[derive(Clone)]
pub(super) struct Attribute {
    pub(super) name: String,
    /// A column of the plan, or what `USING` makes of two.
    pub(super) expr: Expr,
    pub(super) hidden: bool,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Computed,
    /// It is a stream's own column. In an open stream, what lies inside it is the scanner's to read and find a type for.
    Scanned {
        open: bool,
    },
}

impl Attribute {
    pub(super) fn computed(name: &str, column: &str, hidden: bool) -> Self {
        Self { name: name.to_owned(), expr: exact(column, Span::empty()), hidden, origin: Origin::Computed }
    }
}

impl Member {
    pub(super) fn is_called(&self, name: &Ident) -> bool {
        self.name.as_ref().is_some_and(|own| own.to_lowercase() == name.value.to_lowercase())
    }

    /// Nothing is known of its columns, so any name may be one.
    pub(super) fn is_blank(&self) -> bool {
        self.open.is_some() && self.attributes.iter().all(|attribute| attribute.hidden)
    }
}

impl Sources {
    pub(super) fn of(relation: &Relation) -> Self {
        Self::renamed(relation, relation.plan.clone())
    }

    /// A relation whose columns have other names in `plan`.
    pub(super) fn renamed(relation: &Relation, plan: LogicalPlan) -> Self {
        let attribute = |(name, column)| Attribute {
            origin: match relation.scanned.contains(name) {
                true => Origin::Scanned { open: relation.open.is_some() },
                false => Origin::Computed,
            },
            ..Attribute::computed(name, column, relation.hidden.contains(name))
        };
        let attributes: Vec<Attribute> = relation.columns().zip(columns_of(&plan)).map(attribute).collect();
        let Relation { name, open, whole, kind, times, depth, bounds, .. } = relation;
        Self {
            plan,
            kind: *kind,
            times: *times,
            time: attributes.iter().find(|attribute| attribute.name == hidden::TIME).cloned(),
            host: attributes.iter().filter(|attribute| is_about_host(&attribute.name)).cloned().collect(),
            bounds: bounds.map(|places| places.map(|place| attributes[place].expr.clone())),
            depth: *depth,
            exposed: attributes.clone(),
            members: vec![Member { name: name.clone(), attributes, open: open.clone(), whole: whole.clone() }],
        }
    }

    /// Takes in the names of another's columns.
    pub(super) fn add(&mut self, other: &Self) -> Result<(), SqlError> {
        for name in other.members.iter().filter_map(|member| member.name.as_deref()) {
            if self.members.iter().any(|member| member.is_called(&Ident::new(name))) {
                let error = SqlError::new(format!("two relations in FROM are called {name}"));
                return Err(error.help("give each an alias, as in FROM web AS a JOIN web AS b"));
            }
        }
        self.members.extend(other.members.iter().cloned());
        self.exposed.extend(other.exposed.iter().cloned());
        self.depth = self.depth.max(other.depth);
        Ok(())
    }

    /// The member that a name begins with, and the rest of the name.
    pub(super) fn qualifier<'p>(&self, parts: &'p [Ident]) -> Option<(&Member, &'p [Ident])> {
        let (first, rest) = parts.split_first().filter(|(_, rest)| !rest.is_empty())?;
        Some((self.members.iter().find(|member| member.is_called(first))?, rest))
    }

    /// The attribute that a resolved expression merely repeats, if it does.
    pub(super) fn repeated_by(&self, expr: &Expr) -> Option<&Attribute> {
        let mut attributes = self.members.iter().flat_map(|member| &member.attributes).chain(&self.exposed);
        named(expr).and_then(|_| attributes.find(|attribute| attribute.expr == *expr))
    }

    /// The column that a name means, or something inside one that holds structs or JSON.
    pub(super) fn resolve(&self, parts: &[Ident], span: Span) -> Result<Option<Expr>, SqlError> {
        // Where there is no join, a log's `user.id` is itself even in a stream called `user`.
        let is_own = self.members.len() == 1 && self.find(&self.exposed, parts)?.is_some();
        match self.qualifier(parts).filter(|_| !is_own) {
            Some((member, rest)) if let Some(found) = self.column(&member.attributes, rest, span)? => Ok(Some(found)),
            _ => self.column(&self.exposed, parts, span),
        }
    }

    fn column(&self, among: &[Attribute], parts: &[Ident], span: Span) -> Result<Option<Expr>, SqlError> {
        let placed =
            |attribute: &Attribute| named(&attribute.expr).map_or(attribute.expr.clone(), |name| exact(name, span));
        if let Some(attribute) = self.find(among, parts)? {
            return Ok(Some(placed(attribute)));
        }
        for length in (1..parts.len()).rev() {
            let Some(outer) = self.find(among, &parts[..length])? else { continue };
            let Some(column) = named(&outer.expr) else { continue };
            let field = self.plan.schema().field_with_unqualified_name(column)?;
            if matches!(field.data_type(), DataType::Struct(_)) {
                let names = std::iter::once(column).chain(parts[length..].iter().map(|part| part.value.as_str()));
                return Ok(Some(Expr::CompoundIdentifier(names.map(|name| Ident::with_quote('"', name)).collect())));
            }
            let descends = match outer.origin {
                Origin::Scanned { open } => !open && holds_json(field),
                Origin::Computed => may_hold_json(field.data_type()),
            };
            if descends {
                return Ok(Some(json_member(placed(outer), &parts[length..])));
            }
        }
        Ok(None)
    }

    /// The attribute that a name means: the exact one first, then, for an unquoted name, one in any letter case.
    pub(super) fn find<'a>(&self, among: &'a [Attribute], parts: &[Ident]) -> Result<Option<&'a Attribute>, SqlError> {
        let name = dotted(parts);
        let mut found: Vec<&Attribute> = among.iter().filter(|attribute| attribute.name == name).collect();
        // Among several relations, letter case does not choose between one's column and another's.
        if (found.is_empty() || self.members.len() > 1) && parts.iter().any(|part| part.quote_style.is_none()) {
            let (lower, owners) =
                (name.to_lowercase(), found.iter().map(|exact| self.owner(exact)).collect::<Vec<_>>());
            let alike =
                among.iter().filter(|attribute| attribute.name != name && attribute.name.to_lowercase() == lower);
            found.extend(alike.filter(|attribute| !owners.contains(&self.owner(attribute))));
        }
        let [one, other, ..] = found[..] else { return Ok(found.pop()) };
        let of_the_rows = self.time.iter().chain(&self.host).map(|attribute| &attribute.expr);
        let of_the_rows: Vec<&Expr> = of_the_rows.chain(self.bounds.iter().flatten()).collect();
        if let Some(preferred) = found.iter().find(|attribute| of_the_rows.contains(&&attribute.expr)) {
            return Ok(Some(preferred));
        }
        let (names, help) = match self.owner(one) == self.owner(other) && one.name != other.name {
            true => ([one.name.clone(), other.name.clone()], "write it in the column's own case"),
            false => ([one, other].map(|one| self.qualified(one)), "put its relation's name or alias in front of it"),
        };
        Err(SqlError::new(format!("{name} could be {} or {}", names[0], names[1])).help(help))
    }

    fn owner(&self, attribute: &Attribute) -> Option<usize> {
        self.members.iter().position(|member| member.attributes.iter().any(|own| own.expr == attribute.expr))
    }

    fn qualified(&self, attribute: &Attribute) -> String {
        match self.owner(attribute).and_then(|member| self.members[member].name.as_ref()) {
            Some(owner) => format!("{owner}.{}", attribute.name),
            None => format!("a subquery's {}", attribute.name),
        }
    }
}

pub(super) fn json_member(json: Expr, path: &[Ident]) -> Expr {
    let any_case = path.iter().any(|part| part.quote_style.is_none());
    call(MEMBER, [json, text(dotted(path)), Expr::value(Value::Boolean(any_case))])
}
