//! Joins a source to its scanners: a declared stream in, Arrow batches out.
