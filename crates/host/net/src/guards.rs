//! Tests of an endpoint's guards, with a client that does what the public API has no way to do.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::{Connection, SendStream};
use tokio::time::timeout;

use crate::certificate::Identity;
use crate::client::connect;
use crate::config::{self, GREETING, PROTOCOL};
use crate::*;

const QUIET: Duration = Duration::from_millis(300);

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn agent() -> (Secret, Endpoint, Events) {
    let secret = Secret::generate().unwrap();
    let (endpoint, events) = Endpoint::bind(loopback(), &secret).unwrap();
    (secret, endpoint, events)
}

async fn greet(endpoint: &Endpoint, identity: &Identity) -> (Connection, SendStream, quinn::RecvStream) {
    let connection = connect(endpoint.local_addr(), config::peer(identity).unwrap()).await.unwrap();
    let (mut outgoing, incoming) = connection.open_bi().await.unwrap();
    outgoing.write_all(&GREETING).await.unwrap();
    (connection, outgoing, incoming)
}

async fn next_call(events: &mut Events) -> Box<Call> {
    match events.recv().await {
        Some(Event::Call(call)) => call,
        other => panic!("expected a call, and got {other:?}"),
    }
}

#[tokio::test]
async fn a_client_that_trusts_the_fleet_but_is_signed_by_another_gets_nothing() {
    let (secret, endpoint, mut events) = agent();
    let mut identity = Secret::generate().unwrap().identity(Role::Member, "member").unwrap();
    identity.authorities = secret.identity(Role::Client, "ann").unwrap().authorities;
    let (connection, _outgoing, _incoming) = greet(&endpoint, &identity).await;
    let address = endpoint.local_addr();
    assert_eq!(NetError::dialling(address, &connection.closed().await), NetError::Refused(address));
    assert!(timeout(QUIET, events.recv()).await.is_err());
}

#[tokio::test]
async fn a_client_cannot_send_as_a_peer() {
    let (secret, endpoint, mut events) = agent();
    let (connection, mut outgoing, _incoming) =
        greet(&endpoint, &secret.identity(Role::Client, "member").unwrap()).await;
    outgoing.write_all(b"\x02\0\0\0hi").await.unwrap();
    connection.send_datagram(Bytes::from_static(b"hi")).unwrap();
    let call = next_call(&mut events).await;
    assert_eq!(call.role, Role::Client);
    assert!(timeout(QUIET, connection.open_uni()).await.is_err());
    assert!(timeout(QUIET, events.recv()).await.is_err());
}

#[tokio::test]
async fn a_client_cannot_serve() {
    let (secret, endpoint, _events) = agent();
    let server = config::server(&secret.identity(Role::Client, "member").unwrap()).unwrap();
    let socket = config::socket(loopback()).unwrap();
    let server = quinn::Endpoint::new(Default::default(), Some(server), socket, Arc::new(quinn::TokioRuntime)).unwrap();
    let address = server.local_addr().unwrap();
    tokio::spawn(async move {
        while let Some(incoming) = server.accept().await {
            let _ = incoming.await;
        }
    });
    assert_eq!(endpoint.transfer(address).await.unwrap_err(), NetError::Refused(address));
    assert_eq!(call(address, &secret.into()).await.unwrap_err(), NetError::Refused(address));
}

#[tokio::test]
async fn another_version_of_the_protocol_is_named_as_such() {
    let (secret, endpoint, _events) = agent();
    let (address, identity) = (endpoint.local_addr(), secret.identity(Role::Client, "ann").unwrap());
    assert!(connect(address, config::caller(&identity, PROTOCOL).unwrap()).await.is_ok());
    let other = connect(address, config::caller(&identity, b"headwater/999").unwrap()).await;
    assert_eq!(other.unwrap_err(), NetError::Version(address));
}

#[tokio::test]
async fn a_length_over_the_limit_or_a_stream_that_ends_inside_a_part_is_an_error() {
    let (secret, endpoint, mut events) = agent();
    let oversized = NetError::Oversized { length: u32::MAX as usize, limit: MAX_PART };
    for (bytes, error) in
        [(&b"\xff\xff\xff\xff"[..], oversized), (b"\x05\0", NetError::Cut), (b"\x05\0\0\0abc", NetError::Cut)]
    {
        let (_connection, mut outgoing, _incoming) =
            greet(&endpoint, &secret.identity(Role::Client, "ann").unwrap()).await;
        outgoing.write_all(bytes).await.unwrap();
        outgoing.finish().unwrap();
        let mut call = next_call(&mut events).await;
        assert_eq!(call.receiver.next().await, Err(error.clone()));
        assert_eq!(call.receiver.next().await, Err(error));
    }
}

#[tokio::test]
async fn a_message_over_the_limit_ends_the_connection() {
    let (secret, endpoint, mut events) = agent();
    let (connection, mut outgoing, _incoming) =
        greet(&endpoint, &secret.identity(Role::Member, "member").unwrap()).await;
    outgoing.write_all(&(MAX_MESSAGE as u32 + 1).to_le_bytes()).await.unwrap();
    assert!(matches!(connection.closed().await, quinn::ConnectionError::ApplicationClosed(_)));
    assert!(timeout(QUIET, events.recv()).await.is_err());
}
