//! Writes frames as tables, CSV, JSON and raw lines.
