//! The crate's tests. They are inside it so that they can check the invariants of a tree's nodes.

mod costs;
mod failures;
mod fixtures;
mod format;
mod invariants;
mod keys;
mod model;
mod store;
mod threads;
