//! Runs sqlparser over tokens, within the limits on the size of a query.

use datafusion_sql::sqlparser::ast;
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{Lifts, Sql, keywords, limit_depth};
use crate::SqlError;

/// The most tokens in a query. Every host plans it, outside its budget, at about 1 KiB for each.
const MOST_TOKENS: usize = 50_000;
/// The most operators in a query. A chain of them is a tree that deep, which is walked by recursion.
const MOST_OPERATORS: usize = 4_000;
pub(super) const DEEPEST_NESTING: usize = 64;

/// Whether a token is this word, unquoted, in any letter case.
pub(super) fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word))
}

/// Runs `parse` on all of the tokens.
pub(super) fn parse_all<T>(
    tokens: Vec<TokenWithSpan>,
    parse: impl FnOnce(&mut Parser) -> Result<T, SqlError>,
) -> Result<T, SqlError> {
    let last = tokens.last().map(|token| token.span);
    let mut parser =
        Parser::new(&GenericDialect).with_recursion_limit(4 * DEEPEST_NESTING).with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser).map_err(|error| match last {
        Some(span) => error.at(span),
        None => error,
    })?;
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
        extra => Err(SqlError::new(format!("unexpected {extra}")).at(extra.span)),
    }
}

/// Parses a query. Each window and `ISTREAM` in it becomes a table name that [`Lifts`] can look up.
pub(crate) fn parse_query(sql: &Sql) -> Result<(ast::Query, Lifts), SqlError> {
    let mut tokens = sql.tokens()?;
    check_size(&tokens)?;
    keywords::free_names(&mut tokens);
    let mut lifts = Lifts::default();
    Ok((lifts.query(&tokens, 0)?, lifts))
}

/// Parses an expression that stands by itself, as a condition in a declaration does.
pub(crate) fn parse_expression(sql: &Sql) -> Result<ast::Expr, SqlError> {
    // A name is told from a keyword by what stands before it.
    let mut tokens: Vec<_> = std::iter::once(TokenWithSpan::wrap(Token::Comma)).chain(sql.tokens()?).collect();
    check_size(&tokens)?;
    keywords::free_names(&mut tokens);
    let mut expr = parse_all(tokens.split_off(1), |parser| Ok(parser.parse_expr()?))?;
    limit_depth(&mut expr, 0)?;
    Ok(expr)
}

fn begins_negative_item(tokens: &[TokenWithSpan], minus: usize) -> bool {
    let around = &tokens[minus.saturating_sub(1)..];
    matches!(around, [before, _, after, ..] if before.token == Token::Comma && matches!(after.token, Token::Number(..)))
}

fn check_size(tokens: &[TokenWithSpan]) -> Result<(), SqlError> {
    if tokens.len() > MOST_TOKENS {
        let error = SqlError::new(format!("the query has more than {MOST_TOKENS} words, values and commas"));
        return Err(error.help("put a long list in a file, declare that as a table, and write x IN (SELECT … FROM it)"));
    }
    let (mut depth, mut operators) = (0usize, 0);
    for (place, token) in tokens.iter().enumerate() {
        match token.token {
            Token::Minus if begins_negative_item(tokens, place) => {}
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::Comma | Token::Number(..) | Token::SingleQuotedString(_) => {}
            _ => operators += 1,
        }
        if depth > DEEPEST_NESTING {
            return Err(SqlError::new(format!("brackets are nested more than {DEEPEST_NESTING} deep")).at(token.span));
        }
        if operators > MOST_OPERATORS {
            let error = SqlError::new(format!("the query has more than {MOST_OPERATORS} words and operators"));
            return Err(error.help("a list of values in IN (…) does not count"));
        }
    }
    Ok(())
}
