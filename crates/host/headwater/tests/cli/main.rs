//! Drives the real program, as its users do.

mod agents;
mod cql;
mod demo;
mod fleet;
mod following;
mod guide;
mod http;
mod jobs;
mod local;
mod manual;
mod memory;
mod nexmark;
mod operating;
mod outlets;
mod overload;
mod program;
mod shell;
mod terminal;
mod tmux;
