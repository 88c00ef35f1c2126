//! A compressed buffer tree: grouping and merging of millions of keys in little memory.
//!
//! ```
//! use std::sync::Arc;
//! use headwater_cbt::{Config, Store, Tree};
//!
//! let add = |into: &mut Vec<u8>, other: &[u8]| Ok(into[0] += other[0]);
//! let tree = Tree::new(Config::default(), Store::unbounded(), Arc::new(add));
//! let mut inserter = tree.inserter();
//! for word in "to be or not to be".split(' ') {
//!     inserter.insert(word.as_bytes(), &[1])?;
//! }
//! inserter.flush()?;
//! assert_eq!(tree.finalize()?.cursor().next()?, Some((&b"be"[..], &[2][..])));
//! # Ok::<(), headwater_cbt::Error>(())
//! ```
#![warn(missing_docs)]

mod builder;
mod chain;
mod code;
mod config;
mod cursor;
mod error;
mod format;
mod host;
mod input;
mod inserter;
mod key;
mod node;
mod root;
mod run;
mod sample;
mod shape;
mod snapshot;
mod sort;
mod store;
mod tournament;
mod tree;
mod writer;

pub use builder::RunBuilder;
pub use config::Config;
pub use cursor::{Cursor, Record};
pub use error::Error;
pub use format::{Codec, MAX_RECORD};
pub use host::{Disk, Executor, LazyDisk, Memory, Merge};
pub use inserter::Inserter;
pub use run::Run;
pub use snapshot::Snapshot;
pub use store::{Block, Store};
pub use tree::Tree;
pub use writer::RunWriter;

#[cfg(test)]
mod tests;
