//! Operators and their synopses, stepped from outside.
