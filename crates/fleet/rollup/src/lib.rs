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
mod digests;
mod event;
#[cfg(test)]
mod golden;
mod gossip;
mod host;
mod map;
mod master;
mod member;
mod message;
mod queries;
mod reach;
mod roster;
mod share;
mod stored;

pub use action::{Action, NoMaster, QueryId, Task};
pub use asker::AskError;
pub use config::{BadConfig, Config};
pub use event::Event;
pub use headwater_overlay::{BadMessage, Id, Instant, Message, Peer};
pub use host::{DropError, Host, State};
pub use map::{Map, MapFull, Versioned};
pub use member::Member;
pub use queries::TooManyQueries;
use roster::MAX_HOSTS;
pub use stored::Unreadable;
