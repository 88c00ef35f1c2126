use std::collections::VecDeque;
use std::net::SocketAddr;

use headwater_overlay::{Overlay, Peer, encode};

use crate::message::{Content, Header, Payload, QueryMessage};
use crate::roster::Roster;
use crate::{Action, QueryId, Task};

/// Ticks for which a query lives on a host without word from its asker.
pub(crate) const LEASE: u32 = 30;
/// Ticks between checks on a child or a master that owes a partial or an answer.
pub(crate) const CHECK_EVERY: u64 = 2;
/// Ticks of silence after which one is given up. The overlay normally notices a death a little sooner.
pub(crate) const PATIENCE: u32 = 18;

/// What all of a member's queries share: the ways to the fleet and to the driver.
#[derive(Debug)]
pub(crate) struct Context<P> {
    pub overlay: Overlay,
    pub roster: Roster,
    pub actions: VecDeque<Action<P>>,
    /// Answers that this member, as master, has for itself as asker.
    pub loopback: VecDeque<(Header, P)>,
    pub last_serial: u64,
}

impl<P> Context<P> {
    /// A number higher than any before it in this run.
    pub(crate) fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub(crate) fn scope(&mut self, query: QueryId, lease: u32) -> Scope<'_, P> {
        Scope { context: self, query, lease }
    }
}

/// The context, for work on one query.
pub(crate) struct Scope<'a, P> {
    pub context: &'a mut Context<P>,
    pub query: QueryId,
    lease: u32,
}

impl<P> Scope<'_, P> {
    pub(crate) fn send(&mut self, to: SocketAddr, message: QueryMessage) {
        self.context.overlay.send(to, encode(&Payload::Query { query: self.query, lease: self.lease, message }));
    }

    pub(crate) fn send_partial(&mut self, to: Peer, content: Content, partial: P) {
        let header = Header { sender: self.context.overlay.me(), query: self.query, content };
        if to == header.sender {
            self.context.loopback.push_back((header, partial));
        } else {
            self.act(Action::SendPartial { query: self.query, to: to.address, header: encode(&header), partial });
        }
    }

    pub(crate) fn act(&mut self, action: Action<P>) {
        self.context.actions.push_back(action);
    }

    /// Has the driver start a task.
    pub(crate) fn start(&mut self, action: impl FnOnce(Task) -> Action<P>) -> Task {
        let task = Task { query: self.query, serial: self.context.serial() };
        self.act(action(task));
        task
    }
}
