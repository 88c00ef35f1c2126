//! The promises that stand among a stream's columns, such as `ORDERED (id) WITHIN 5`.

use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;
use headwater_model::{Promise, PromiseKind};

use super::brackets::depth_change;
use super::options::bracketed_list;
use super::sql::Sql;
use super::tokens::{is_word, parse_expression};
use crate::SqlError;

/// Tells a promise from a column that happens to be called `ordered` or `primary`.
pub(super) fn begins_promise(parser: &Parser) -> bool {
    let [first, second] = parser.peek_tokens();
    let is_any = |words: &[&str]| words.iter().any(|word| is_word(&first, word));
    is_any(&["PRIMARY", "FOREIGN"]) && is_word(&second, "KEY")
        || is_any(&["UNIQUE", "ORDERED", "CLUSTERED", "PUNCTUATE"]) && second == Token::LParen
}

pub(super) fn parse_promise(parser: &mut Parser, script: &str) -> Result<Promise, SqlError> {
    let word = parser.next_token().to_string().to_uppercase();
    _ = parser.parse_keyword(Keyword::KEY);
    let columns = parse_names(parser)?;
    let kind = match word.as_str() {
        "PRIMARY" | "UNIQUE" => PromiseKind::Unique,
        "ORDERED" => PromiseKind::Ordered { slack: parse_slack(parser)? },
        "CLUSTERED" => PromiseKind::Clustered { slack: parse_slack(parser)? },
        "FOREIGN" => parse_reference(parser, columns.len())?,
        _ => PromiseKind::Punctuate { when: parse_condition(parser, script)? },
    };
    Ok(Promise { columns, kind })
}

/// `PRIMARY KEY`, `UNIQUE` or `REFERENCES …` after a column's type.
pub(super) fn parse_promise_of(parser: &mut Parser, column: &str) -> Result<Option<Promise>, SqlError> {
    let kind = if parser.parse_keywords(&[Keyword::PRIMARY, Keyword::KEY]) || parser.parse_keyword(Keyword::UNIQUE) {
        PromiseKind::Unique
    } else if parser.peek_keyword(Keyword::REFERENCES) {
        parse_reference(parser, 1)?
    } else {
        return Ok(None);
    };
    Ok(Some(Promise { columns: vec![column.to_owned()], kind }))
}

/// A column's name, which may have dots in it.
pub(super) fn parse_name(parser: &mut Parser) -> Result<String, SqlError> {
    let mut name = parser.parse_identifier()?.value;
    while parser.consume_token(&Token::Period) {
        name = format!("{name}.{}", parser.parse_identifier()?.value);
    }
    Ok(name)
}

fn parse_names(parser: &mut Parser) -> Result<Vec<String>, SqlError> {
    let mut names = Vec::new();
    bracketed_list(parser, |parser| {
        let span = parser.peek_token().span;
        let name = parse_name(parser)?;
        if names.contains(&name) {
            return Err(SqlError::new(format!("the promise names {name} twice")).at(span));
        }
        names.push(name);
        Ok(())
    })?;
    Ok(names)
}

fn parse_reference(parser: &mut Parser, width: usize) -> Result<PromiseKind, SqlError> {
    parser.expect_keyword(Keyword::REFERENCES)?;
    let stream = parser.parse_identifier()?;
    let columns = if parser.peek_token().token == Token::LParen { parse_names(parser)? } else { Vec::new() };
    if !columns.is_empty() && columns.len() != width {
        let message = format!("the foreign key has {width} columns, and refers to {}", columns.len());
        return Err(SqlError::new(message).at(stream.span));
    }
    Ok(PromiseKind::References { stream: stream.value.to_lowercase(), columns, slack: parse_slack(parser)? })
}

fn parse_slack(parser: &mut Parser) -> Result<u64, SqlError> {
    if !parser.parse_keyword(Keyword::WITHIN) {
        return Ok(0);
    }
    let count = parser.next_token();
    let slack = if let Token::Number(digits, _) = &count.token { digits.parse().ok() } else { None };
    _ = parser.parse_keyword(Keyword::ROWS);
    slack.ok_or_else(|| SqlError::new("WITHIN takes a whole number of rows").at(count.span))
}

/// The text of what follows `WHEN`, up to the end of the promise.
fn parse_condition(parser: &mut Parser, script: &str) -> Result<String, SqlError> {
    const USAGE: &str = "write PUNCTUATE (item) WHEN kind = 'closed'";
    let when = parser.expect_keyword(Keyword::WHEN).map_err(|error| SqlError::from(error).help(USAGE))?;
    let (mut tokens, mut depth) = (Vec::new(), 0);
    loop {
        match parser.peek_token().token {
            Token::EOF => break,
            Token::Comma | Token::RParen if depth == 0 => break,
            token => depth += depth_change(&token),
        }
        tokens.push(parser.next_token());
    }
    let Some((first, last)) = tokens.first().zip(tokens.last()) else {
        return Err(SqlError::new("expected a condition after WHEN").at(when.span).help(USAGE));
    };
    let condition = Sql::spanning(script, first, last);
    parse_expression(&condition)?;
    Ok(condition.text().to_owned())
}
