//! Streams read from real files and pipes.

mod access;
mod csv;
mod detection;
mod files;
mod harness;
mod json;
mod options;
mod properties;
mod time;
mod types;
