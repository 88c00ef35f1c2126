//! Masters, rosters and coverage: merges partials up a query's tree, without I/O.
//!
//! A [`Member`] asks for partials to be made, merged and carried, and never looks inside one. `docs/protocol.md`
//! describes the protocol.
//!
//! Internal to Headwater: this API may change in any release.

mod action;
mod asker;
mod collection;
mod config;
mod context;
mod coverage;
#[cfg(test)]
mod golden;
mod gossip;
mod master;
mod member;
mod message;
mod queries;
mod reach;
mod roster;
mod share;

pub use action::{Action, NoMaster, QueryId, Task};
pub use asker::AskError;
pub use config::{BadConfig, Config};
pub use headwater_overlay::{BadMessage, Id, Instant, MAX_MESSAGE_BYTES, Message};
pub use member::Member;
pub use queries::TooManyQueries;
pub use roster::{Host, MAX_HOSTS, State};
