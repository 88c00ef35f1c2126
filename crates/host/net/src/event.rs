//! What arrives at an endpoint.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::limits::{EVENTS, LARGE_MESSAGES, SMALL_MESSAGE};
use crate::{Receiver, Role, Sender};

/// Something from a member or a client of this fleet. `from` is where its packets come from, and a reply can go there.
#[derive(Debug)]
pub enum Event {
    Datagram {
        from: SocketAddr,
        bytes: Bytes,
    },
    Message {
        from: SocketAddr,
        bytes: Bytes,
    },
    /// Comes when the transfer is opened, which can be long before its first part.
    Transfer {
        from: SocketAddr,
        receiver: Receiver,
    },
    Call(Box<Call>),
}

/// A client's call. It lasts until the client hangs up or falls silent.
#[derive(Debug)]
pub struct Call {
    pub from: SocketAddr,
    /// The name in the client's credential, or `owner` for a holder of the secret.
    pub name: String,
    /// Never [`Role::Member`].
    pub role: Role,
    pub receiver: Receiver,
    pub sender: Sender,
    pub gone: Departure,
}

/// Resolves when a client has hung up, or has been silent for five seconds. It can be polled again after that.
#[derive(Debug)]
pub struct Departure(pub(crate) oneshot::Receiver<()>);

impl Future for Departure {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.0.is_terminated() { Poll::Ready(()) } else { Pin::new(&mut self.0).poll(context).map(drop) }
    }
}

/// A large message's share of the bytes that may wait.
type Room = Option<OwnedSemaphorePermit>;

/// A channel of events, bounded in count and in bytes. While it is full, peers wait and old datagrams are dropped.
#[derive(Debug)]
pub struct Events(mpsc::Receiver<(Event, Room)>);

impl Events {
    /// The next event, or `None` once the endpoint has closed. Nothing is lost if this is cancelled.
    pub async fn recv(&mut self) -> Option<Event> {
        self.0.recv().await.map(|(event, _room)| event)
    }
}

/// The end of [`Events`] that connections write to.
#[derive(Clone)]
pub(crate) struct Inbox {
    events: mpsc::Sender<(Event, Room)>,
    bytes: Arc<Semaphore>,
}

impl Inbox {
    pub(crate) fn new() -> (Self, Events) {
        let (events, receiver) = mpsc::channel(EVENTS);
        (Self { events, bytes: Semaphore::new(LARGE_MESSAGES).into() }, Events(receiver))
    }

    /// Waits until a message of this length may be read. A small one never waits behind another peer's large one.
    pub(crate) async fn room_for(&self, length: usize) -> Room {
        if length <= SMALL_MESSAGE { None } else { self.bytes.clone().acquire_many_owned(length as u32).await.ok() }
    }

    /// With nobody listening the event is dropped, which tells the sender of a stream so.
    pub(crate) async fn deliver(&self, event: Event, room: Room) {
        let _ = self.events.send((event, room)).await;
    }
}
