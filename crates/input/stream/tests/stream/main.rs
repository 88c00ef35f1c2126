//! Streams read from real files and pipes.

mod access;
mod app;
mod containers;
mod csv;
mod description;
mod detection;
mod files;
mod following;
mod harness;
mod heartbeats;
mod json;
mod live;
mod log_format;
mod logfmt;
mod logrotate;
mod model;
mod options;
mod pattern;
mod properties;
mod rotation;
mod seeking;
mod syslog;
mod time;
mod types;
