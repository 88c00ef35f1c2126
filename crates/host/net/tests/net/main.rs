//! Every address here is a loopback socket that the test itself bound.

mod calls;
mod churn;
mod keys;
mod sending;

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use headwater_net::{Call, Endpoint, Event, Events, Limits, Receiver, Secret};
use tokio::time::timeout;

/// Long enough for a loaded machine: a test that waits this long has failed.
const DEADLINE: Duration = Duration::from_secs(15);
/// How long a test watches for something that must not happen.
const QUIET: Duration = Duration::from_millis(300);

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(DEADLINE, future).await.expect("it took too long")
}

struct Agent {
    endpoint: Endpoint,
    events: Events,
    address: SocketAddr,
}

impl Agent {
    fn new(secret: &Secret) -> Self {
        Self::at(loopback(), secret, Limits::default())
    }

    fn at(address: SocketAddr, secret: &Secret, limits: Limits) -> Self {
        let (endpoint, events) = Endpoint::bind_with(address, secret, limits).unwrap();
        Self { address: endpoint.local_addr(), endpoint, events }
    }

    fn pair() -> (Self, Self) {
        let secret = Secret::generate().unwrap();
        (Self::new(&secret), Self::new(&secret))
    }

    async fn event(&mut self) -> Event {
        soon(self.events.recv()).await.unwrap()
    }

    async fn is_quiet(&mut self) -> bool {
        timeout(QUIET, self.events.recv()).await.is_err()
    }

    async fn message(&mut self) -> (SocketAddr, Bytes) {
        match self.event().await {
            Event::Message { from, bytes } => (from, bytes),
            other => panic!("expected a message, and got {other:?}"),
        }
    }

    async fn datagram(&mut self) -> (SocketAddr, Bytes) {
        match self.event().await {
            Event::Datagram { from, bytes } => (from, bytes),
            other => panic!("expected a datagram, and got {other:?}"),
        }
    }

    async fn transfer(&mut self) -> Receiver {
        match self.event().await {
            Event::Transfer { receiver, .. } => receiver,
            other => panic!("expected a transfer, and got {other:?}"),
        }
    }

    async fn call(&mut self) -> Call {
        match self.event().await {
            Event::Call(call) => *call,
            other => panic!("expected a call, and got {other:?}"),
        }
    }
}

/// Bytes in which a piece out of place shows.
fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}
