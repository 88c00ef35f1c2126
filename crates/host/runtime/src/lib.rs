//! Drives the engine and a node with real threads, clock, disk and network, within the process's budgets.
//!
//! [`Local`] answers a query from files here, [`Client`] asks a fleet, and [`run_agent`] is a member of one.
//!
//! Internal to Headwater: this API may change in any release.

mod agent;
mod allocator;
mod audience;
mod client;
mod feeds;
mod files;
mod follow;
mod local;
mod memory;
mod metrics;
mod system;

pub use agent::{AgentHandle, AgentOptions, Outlets, read_streams, run_agent};
pub use allocator::limit_heaps;
pub use audience::{Audience, Outcome, QueryOptions, Stop};
pub use client::Client;
pub use files::check_stream;
pub use headwater_node::{CpuOptions, Ending, Policy, Ranking, contained};
pub use local::Local;
pub use memory::Limits;
pub use metrics::{Counter, Gauge, Kind, Metrics, Sample};
pub use system::{cpu_time, host_name, now, spawn_planning};
