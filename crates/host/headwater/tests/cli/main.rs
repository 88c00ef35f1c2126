//! Drives the real program, as its users do.

mod agents;
mod fleet;
mod following;
mod local;
mod manual;
mod memory;
mod program;
