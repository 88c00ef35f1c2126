//! From text to statements. sqlparser reads standard SQL; what Headwater adds is handled in the tokens.

mod brackets;
mod command;
mod declaration;
mod depth;
mod keywords;
mod lift;
mod options;
mod promise;
mod secrets;
mod sql;
mod statement;
mod tokens;
mod window;

pub use command::Command;
pub(crate) use depth::{balanced, limit_depth};
pub(crate) use lift::{Lifted, Lifts, StreamKind};
pub use sql::{LONGEST_SQL, Sql};
pub use statement::{Purpose, Query, Statement, parse_script};
pub(crate) use tokens::{parse_expression, parse_query};
pub(crate) use window::{WindowCall, WindowForm};
