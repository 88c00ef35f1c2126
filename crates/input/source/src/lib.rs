//! Finds input and reads it as chunks of whole records.
