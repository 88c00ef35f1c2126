//! What can go wrong.

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why keys or states could not be encoded, decoded or finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Bytes that no encoder of this version writes.
    #[error("damaged data: {0}")]
    Corrupt(&'static str),
    /// A type, or a function of some types, that has no implementation here.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// Arguments that differ from what was declared, or are out of range.
    #[error("{0}")]
    Invalid(String),
    /// Another library's message.
    #[error("{0}")]
    External(String),
}

pub(crate) const TRUNCATED: Error = Error::Corrupt("it ends too soon");

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::External(error.to_string())
    }
}
