//! Pastry and Scribe, as state machines without I/O.
