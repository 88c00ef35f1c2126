use std::collections::VecDeque;
use std::net::SocketAddr;

use bytes::Bytes;

use crate::message::{Body, TreeMessage};
use crate::{Id, Message, Peer};

/// What an overlay wants sent or known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Send { to: SocketAddr, message: Message },
    Event(Event),
}

/// What an overlay tells the layer above it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A peer sent this straight here.
    Received { from: Peer, payload: Bytes },
    /// A routed payload ended here, at the node nearest its key.
    Delivered { key: Id, origin: Peer, hops: u8, payload: Bytes },
    /// A publication on a topic that this node subscribes to.
    Published { topic: Id, payload: Bytes },
    /// A topic's root answered this node's create or publish.
    RootFound { topic: Id, root: Peer },
    /// This node's parent or children in a topic's tree changed.
    TreeChanged { topic: Id },
    /// A peer fell silent, or was replaced by another run of itself.
    Lost(Peer),
}

/// The outputs not yet polled. The driver empties it after each event.
#[derive(Debug)]
pub(crate) struct Outbox {
    me: Peer,
    queue: VecDeque<Output>,
}

impl Outbox {
    pub(crate) fn new(me: Peer) -> Self {
        Self { me, queue: VecDeque::new() }
    }

    pub(crate) fn send(&mut self, to: SocketAddr, body: Body) {
        self.queue.push_back(Output::Send { to, message: Message { sender: self.me, body } });
    }

    pub(crate) fn send_tree(&mut self, to: Peer, message: TreeMessage) {
        self.send(to.address, Body::Tree(message));
    }

    pub(crate) fn tell(&mut self, event: Event) {
        self.queue.push_back(Output::Event(event));
    }

    pub(crate) fn pop(&mut self) -> Option<Output> {
        self.queue.pop_front()
    }
}
