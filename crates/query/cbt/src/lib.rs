#![doc = include_str!("../README.md")]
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
