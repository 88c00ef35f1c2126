//! DataFusion's errors in the words of SQL, without its own names for types, nodes and columns.

use std::sync::LazyLock;

use datafusion_common::DataFusionError;
use datafusion_sql::sqlparser::tokenizer::{Location, Span};
use regex::Regex;

use crate::SqlError;

pub(crate) const UNGROUPED: &str = "must be in GROUP BY, or inside an aggregate";
pub(crate) const NOT_A_CONDITION: &str = "a condition must be BOOLEAN";
pub(crate) const SAME_NAME: &str = "two expressions cannot be told apart";

/// Patterns and their replacements, applied in order.
const REWORDINGS: &[(&str, &str)] = &[
    (r"(?s)\n(\tCandidate functions|This issue was likely caused|Valid fields).*", ""),
    (r"(Invalid argument|Compute|Cast|Parser|Execution|Arrow) error: |Assertion failed: .*?: |\[return_type\] ", ""),
    (r#"\binput\.|"?\x01\d*"?"#, ""),
    (r#"\b(?:Utf8View|Utf8)\("(.*?)"\)"#, "'$1'"),
    (r"\b(?:U?Int64|Float64|Boolean)\((.*?)\)", "$1"),
    (r"\bTimestamp\(.*?\)", "TIMESTAMP"),
    (r"\b(Duration|Interval)\(\w+\)", "INTERVAL"),
    (r"\bTime(32|64)\(\w+\)", "TIME"),
    (r"\bDate(32|64)\b", "DATE"),
    (r"\b(LargeUtf8|Utf8View|Utf8)\b", "TEXT"),
    (r"\bDecimal128\((38|20), 0\)", "HUGEINT"),
    (r"\bDecimal\d+", "DECIMAL"),
    (r"\bUInt64\b", "BIGINT UNSIGNED"),
    (r"\bInt64\b", "BIGINT"),
    (r"\bU?Int(8|16|32)\b", "INT"),
    (r"\bFloat(32|64)\b", "DOUBLE"),
    (r"\b(FixedSizeBinary\(\d+\)|(Large)?Binary(View)?\b)", "BYTEA"),
    (r"\bBoolean\b", "BOOLEAN"),
    (r"\bNull\b", "NULL"),
    (r"\bList\(([A-Z]+)\)", "$1[]"),
    (r"(?s).*No function matches the given name and argument types '(\w+)(\(.*\))'.*", "$1 cannot take $2"),
    (r"^Cannot coerce arithmetic expression (.*) to valid types", "cannot compute $1"),
    (r"^Cannot get result type for \w+ operation (.*?): .*", "cannot compute $1"),
    (r"^Cannot infer common .*? operation (.*)", "cannot compute $1"),
    (r"^There isn't a common type to coerce (.*) and (.*) in (\w+) expression", "cannot compute $1 $3 $2"),
    (r"^Casting from (.*) to (.*) not supported", "cannot cast $1 to $2"),
    (r"^Cannot create filter with non-boolean predicate .* returning (.*)", "a condition must be BOOLEAN, not $1"),
    (r"^'(.*)' must appear in GROUP BY clause.*", "$1 must be in GROUP BY, or inside an aggregate"),
    (r"^HAVING clause references.*", "HAVING needs GROUP BY or an aggregate; to filter rows, write WHERE"),
    (r"^For SELECT DISTINCT, ORDER BY.*", "with DISTINCT, ORDER BY can use only what is in the select list"),
    (r"^Schema contains duplicate \w+ field name", "two expressions cannot be told apart:"),
    (r"(?s)^Unsupported ast node in sqltorel: (\w+).*", "$1 is not supported yet"),
    (r"^Unsupported SQL type (.*)", "the type $1 is not supported yet"),
    (r"^Unsupported Value .*", "this kind of literal is not supported yet"),
    (r"^Operator (.*) is not yet supported", "the operator $1 is not supported yet"),
    (r"(?s)^.*regex parse error:.*error: ", "bad regular expression: "),
    (r"^Format error$", "bad format for a time"),
    (r"^nth_value not supported for n.*", "the place that nth_value takes must be a constant"),
];

pub(crate) fn in_users_words(message: &str) -> String {
    static COMPILED: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let compile = |&(pattern, words)| (Regex::new(pattern).expect("the patterns are valid"), words);
        REWORDINGS.iter().map(compile).collect()
    });
    let reword = |text: String, (pattern, words): &(Regex, &str)| pattern.replace_all(&text, *words).into_owned();
    COMPILED.iter().fold(message.trim().to_owned(), reword)
}

impl From<DataFusionError> for SqlError {
    fn from(error: DataFusionError) -> Self {
        let first = error.iter().next().unwrap_or(&error);
        let (root, diagnostic) = (first.find_root(), first.diagnostic());
        let message = match diagnostic {
            Some(diagnostic) if diagnostic.message.contains("must appear in GROUP BY") => diagnostic.message.clone(),
            _ => root.message().into_owned(),
        };
        let message = in_users_words(&message);
        let mut mistake = match root {
            DataFusionError::NotImplemented(_) if !message.contains("support") && !message.contains("must be") => {
                Self::unsupported(&message)
            }
            _ => Self::new(&message),
        };
        if message.starts_with("cannot compute") || message.contains(" cannot take ") {
            mistake =
                mistake.help("to change a value's type, write CAST(x AS DOUBLE), or AS BIGINT, TEXT or TIMESTAMP");
        }
        if let Some(span) = diagnostic.and_then(|diagnostic| diagnostic.span) {
            let place = |at: datafusion_common::Location| Location::new(at.line, at.column);
            mistake = mistake.at(Span::new(place(span.start), place(span.end)));
        }
        mistake
    }
}
