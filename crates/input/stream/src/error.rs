use headwater_scan::Mistake;
use headwater_source::FindError;

/// Why a stream cannot be opened or scanned. The message names the path, option or column at fault.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Declaration(#[from] Mistake),
    #[error(transparent)]
    Path(#[from] FindError),
    #[error("{0} is a pipe, and can be read only once")]
    AlreadyRead(String),
}

impl OpenError {
    /// Whether the declaration or the query is wrong, rather than the state of the host.
    pub fn is_mistake(&self) -> bool {
        !matches!(self, Self::Path(FindError::Absent(_) | FindError::Folder(_) | FindError::Unreachable { .. }))
    }

    /// Whether the path or glob matches nothing.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Path(FindError::Absent(_)))
    }
}
