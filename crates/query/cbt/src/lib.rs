//! A compressed buffer tree: grouping and merging of millions of keys in little memory.
