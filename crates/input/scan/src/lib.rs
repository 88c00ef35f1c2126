//! Turns bytes into Arrow columns, for only the fields asked for.
