//! The crate's tests. They are inside it so that they can check the invariants of a tree's nodes.

mod fixtures;
mod invariants;
mod model;
