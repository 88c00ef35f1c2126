//! What can go wrong.

use crate::format::VERSION;

/// Why an operation failed. A failure never loses a record that was accepted before it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host granted no more memory, and no disk could take the strain.
    #[error("out of memory: compressed state grew to {resident} bytes, and no more of it can move to disk")]
    OutOfMemory {
        /// The bytes of memory that the store holds.
        resident: usize,
    },
    /// Memory is full, and so is the share of the disk that the store may use.
    #[error("out of space: compressed state fills its memory and the {cap} bytes that it may spill to disk")]
    DiskFull {
        /// The most that the store may spill.
        cap: u64,
    },
    /// The disk reported an error.
    #[error("cannot use the spill file: {0}")]
    Disk(String),
    /// Bytes from a peer or from the disk are not what was written.
    #[error("damaged block: {0}")]
    Damaged(&'static str),
    /// A block is in a version of the format that this library cannot read.
    #[error("a block is in version {0} of the format, and only version {VERSION} can be read")]
    Version(u8),
    /// A key given to a run was not greater than the one before it.
    #[error("the keys of a run must be unique and in ascending order")]
    Disorder,
    /// A record or a block is over its limit.
    #[error("{what} of {size} bytes is over the limit of {limit}")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// Its size in bytes.
        size: usize,
        /// The most that it may be.
        limit: usize,
    },
    /// Two values could not be merged. This is the variant for a [`Merge`](crate::Merge) to return.
    #[error("cannot merge two values: {0}")]
    Merge(String),
    /// The codec could not compress, as when it cannot allocate its tables.
    #[error("cannot compress: {0}")]
    Codec(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
