use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::ParserError;
use datafusion_sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use serde::{Deserialize, Serialize};

use crate::SqlError;

/// The longest script, in bytes.
pub const LONGEST_SQL: usize = 256 << 10;

/// A piece of a script, which remembers where it stood so that a mistake in it is given its true line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sql {
    text: String,
    first_line: u64,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), first_line: 1 }
    }

    /// The text from the start of the first token to the end of the last, indented as it was.
    pub(super) fn spanning(script: &str, first: &TokenWithSpan, last: &TokenWithSpan) -> Self {
        let (start, end) = (first.span.start, last.span.end);
        let indent = " ".repeat((start.column as usize).saturating_sub(1));
        Self { text: indent + &script[offset_of(script, start)..offset_of(script, end)], first_line: start.line }
    }

    pub fn text(&self) -> &str {
        self.text.trim_start()
    }

    pub(crate) fn show(&self, error: SqlError) -> SqlError {
        error.in_text(&self.text, self.first_line)
    }

    /// The tokens, without white space and comments.
    pub(super) fn tokens(&self) -> Result<Vec<TokenWithSpan>, SqlError> {
        if self.text.len() > 2 * LONGEST_SQL || self.text().len() > LONGEST_SQL {
            return Err(SqlError::new("the SQL is longer than 256KiB"));
        }
        let tokens = Tokenizer::new(&GenericDialect, &self.text).tokenize_with_location();
        let mut tokens = tokens.map_err(ParserError::from)?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        for token in &mut tokens {
            token.span.start.line = token.span.start.line.saturating_add(self.first_line.saturating_sub(1));
            token.span.end.line = token.span.end.line.saturating_add(self.first_line.saturating_sub(1));
        }
        Ok(tokens)
    }
}

fn offset_of(text: &str, place: Location) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(place.line as usize - 1).map(str::len).sum();
    let columns = text[line_start..].char_indices().nth(place.column as usize - 1);
    columns.map_or(text.len(), |(offset, _)| line_start + offset)
}
