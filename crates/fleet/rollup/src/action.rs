use std::fmt;
use std::net::SocketAddr;

use bytes::Bytes;
use headwater_model::Hosts;
use headwater_overlay::{Id, Message};
use serde::{Deserialize, Serialize};

/// Names a query across the fleet. It is also the topic of the query's tree, so the nearest node is its master.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueryId(pub Id);

impl fmt::Display for QueryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Work that a member has asked for. Its result goes to [`Member::complete`](crate::Member::complete).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub query: QueryId,
    pub(crate) serial: u64,
}

/// What a member wants done. `P` is a partial or an answer, which the member only ever moves.
///
/// A task may take any time, but must be completed unless its query is cancelled: a failure travels inside `P`.
#[derive(Debug)]
pub enum Action<P> {
    /// Send a message, connecting first if need be. It may be dropped when the peer cannot be reached.
    Send { to: SocketAddr, message: Message },
    /// Carry `header` and `partial` to the peer's [`handle_partial`](crate::Member::handle_partial), however long that
    /// takes. Unless the peer is known to have got both, call [`partial_lost`](crate::Member::partial_lost).
    SendPartial { query: QueryId, to: SocketAddr, header: Bytes, partial: P },
    /// Make this host's partial. It comes once a round, and again only if a failure lost the first.
    Compute { task: Task, request: Bytes },
    /// Merge two or more partials, which have no host in common. This node may have had no `Compute` for the query.
    Merge { task: Task, request: Bytes, partials: Vec<P> },
    /// As the master, make the answer from partials that have no host in common. There are none if no host reported.
    Finish { task: Task, request: Bytes, partials: Vec<P>, hosts: Hosts },
    /// The round that this member asked has ended with an answer.
    Answer { query: QueryId, answer: P, hosts: Hosts },
    /// The round that this member asked has ended without one. The query stays open.
    Failed { query: QueryId, error: NoMaster },
    /// Stop the query's tasks and transfers on this host, and free what they hold.
    Cancel { query: QueryId },
}

/// Why a round has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the query lost its master {0} times in a row; check the fleet with SHOW NODES and run it again")]
pub struct NoMaster(pub(crate) u32);
