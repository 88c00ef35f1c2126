//! A name that is no known column of its `FROM`: one of the enclosing query, a key that no sample held, or a mistake.

use datafusion_sql::sqlparser::ast::{Expr, Ident};
use datafusion_sql::sqlparser::tokenizer::Span;

use super::lookup::outer_name;
use super::names::{Item, Names};
use super::parts::{dotted, exact};
use super::sources::Member;
use super::{Guess, WINDOW_END, WINDOW_START};
use crate::{RelationName, SqlError};

impl Names<'_, '_> {
    pub(super) fn unknown(&mut self, parts: &[Ident], span: Span, items: &[Item]) -> Result<Expr, SqlError> {
        let input = self.input;
        let (members, own, known) = match input.qualifier(parts) {
            Some((member, rest)) => (std::slice::from_ref(member), rest, &member.attributes),
            None if let Some(outer) = self.of_enclosing_query(parts, span)? => return Ok(outer),
            None => (&input.members[..], parts, &input.exposed),
        };
        let name = dotted(own);
        let error = SqlError::new(format!("there is no column {name}")).at(span);
        if [WINDOW_START, WINDOW_END].contains(&name.to_lowercase().as_str()) {
            return Err(error.help(
                "it comes from a window that ends, as in web [RANGE 1 MINUTE SLIDE 10 SECONDS] or TUMBLE(web, '1m')",
            ));
        }
        let any_blank = members.iter().any(Member::is_blank);
        let likeliest = members.iter().filter(|member| member.is_blank() || !any_blank);
        let open: Vec<&RelationName> = likeliest.filter_map(|member| member.open.as_ref()).collect();
        if let [stream] = open[..]
            && self.guess(stream, own)
        {
            return Ok(exact(&name, span));
        }
        let aliases = items.iter().filter(|item| item.aliased).map(|item| item.name.as_str());
        let mut names: Vec<&str> = Vec::new();
        for name in known.iter().map(|attribute| attribute.name.as_str()).chain(aliases) {
            names.extend((members.len() == 1 || !names.contains(&name)).then_some(name));
        }
        if open.len() > 1 && crate::nearest_name(&name, names.iter().copied()).is_none() {
            return Err(
                error.help("if it is a key that few lines have, put its relation's name or alias in front of it")
            );
        }
        Err(error.suggest(&name, "columns", names))
    }

    fn of_enclosing_query(&mut self, parts: &[Ident], span: Span) -> Result<Option<Expr>, SqlError> {
        let (members, enclosing) = (&self.input.members, &self.scope.outer);
        let is_qualified = enclosing.iter().any(|sources| sources.qualifier(parts).is_some());
        let is_known = enclosing.iter().any(|sources| !matches!(sources.resolve(parts, span), Ok(None)));
        match &mut self.outer {
            Some(outer) if is_qualified || is_known && !members.iter().any(Member::is_blank) => {
                outer.push(match parts {
                    [name] => Expr::Identifier(name.clone()),
                    _ => Expr::CompoundIdentifier(parts.to_vec()),
                });
                Ok(Some(outer_name(outer.len() - 1)))
            }
            None if is_qualified || is_known && members.iter().all(|member| member.open.is_none()) => {
                let error = SqlError::new(format!("{} cannot be reached from here", dotted(parts))).at(span);
                Err(error.help(
                    "a subquery can name the enclosing query's columns in its own WHERE, and ON those of its own join",
                ))
            }
            _ => Ok(None),
        }
    }

    /// Notes that an open stream may have this key. That is no use if its plan has the key already, out of reach.
    fn guess(&mut self, stream: &RelationName, parts: &[Ident]) -> bool {
        let (name, guessed) = (dotted(parts), &mut self.binder.guessed);
        let is_quoted = parts.iter().all(|part| part.quote_style.is_some());
        let is_meant = |guess: &&Guess| {
            guess.stream == *stream
                && (guess.name == name || !is_quoted && guess.name.to_lowercase() == name.to_lowercase())
        };
        if let Some(guess) = guessed.iter().find(is_meant) {
            return !guess.is_planned;
        }
        guessed.push(Guess { stream: stream.clone(), name, is_planned: false });
        true
    }
}
