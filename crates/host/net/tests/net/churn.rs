//! Peers that come and go.

use std::net::UdpSocket;

use headwater_net::*;
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::*;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// Runs a member until it has taken a message from `survivor`, and ends it without a word, as SIGKILL would.
async fn crash_after_meeting(survivor: &Agent, secret: &Secret) -> SocketAddr {
    let (endpoint, secret) = (survivor.endpoint.clone(), secret.clone());
    let life = move || {
        let runtime = runtime();
        let victim = runtime.block_on(async {
            let mut victim = Agent::new(&secret);
            endpoint.message(victim.address, "before".into());
            victim.message().await;
            sleep(QUIET).await;
            victim
        });
        drop(runtime);
        victim.address
    };
    tokio::task::spawn_blocking(life).await.unwrap()
}

async fn until(condition: impl Fn() -> bool) {
    soon(async {
        while !condition() {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// The old connection would time out only after this test's deadline.
#[tokio::test]
async fn a_restarted_peer_is_reached_again() {
    let secret = Secret::generate().unwrap();
    let a = Agent::new(&secret);
    let mut b = Agent::at(crash_after_meeting(&a, &secret).await, &secret, Limits::default());
    a.endpoint.datagram(b.address, "lost".into());
    until(|| a.endpoint.peer_connections() == 0).await;
    a.endpoint.message(b.address, "after".into());
    assert_eq!(b.message().await, (a.address, "after".into()));
}

#[tokio::test]
async fn the_first_reply_to_a_restarted_peer_arrives() {
    let secret = Secret::generate().unwrap();
    let mut a = Agent::new(&secret);
    let mut b = Agent::at(crash_after_meeting(&a, &secret).await, &secret, Limits::default());
    b.endpoint.message(a.address, "back".into());
    let (from, _) = a.message().await;
    a.endpoint.message(from, "welcome".into());
    assert_eq!(b.message().await.1, "welcome");
}

#[tokio::test]
async fn a_message_waits_for_a_late_listener() {
    let secret = Secret::generate().unwrap();
    let (a, silent) = (Agent::new(&secret), UdpSocket::bind(loopback()).unwrap());
    let address = silent.local_addr().unwrap();
    a.endpoint.message(address, "early".into());
    sleep(Duration::from_millis(1500)).await;
    drop(silent);
    assert_eq!(Agent::at(address, &secret, Limits::default()).message().await, (a.address, "early".into()));
}

#[tokio::test]
async fn an_unreachable_peer_is_given_up_and_then_tried_afresh() {
    let secret = Secret::generate().unwrap();
    let (a, silent) = (Agent::new(&secret), UdpSocket::bind(loopback()).unwrap());
    let address = silent.local_addr().unwrap();
    a.endpoint.message(address, "stale".into());
    assert_eq!(soon(a.endpoint.transfer(address)).await.unwrap_err(), NetError::NoAnswer(address));
    sleep(2 * QUIET).await;
    assert_eq!(a.endpoint.peer_connections(), 0);
    drop(silent);
    let mut b = Agent::at(address, &secret, Limits::default());
    a.endpoint.message(address, "fresh".into());
    assert_eq!(b.message().await.1, "fresh");
}

#[tokio::test]
async fn a_connection_is_dropped_when_idle_and_not_when_stalled() {
    let (secret, idle) = (Secret::generate().unwrap(), Duration::from_millis(200));
    let [a, mut b] = [(); 2].map(|()| Agent::at(loopback(), &secret, Limits { idle, ..Limits::default() }));
    let mut sender = a.endpoint.transfer(b.address).await.unwrap();
    sleep(4 * idle).await;
    sender.send(b"slow").await.unwrap();
    sender.finish().await.unwrap();
    let mut receiver = b.transfer().await;
    assert_eq!(receiver.next().await, Ok(Some(b"slow".into())));
    drop(receiver);
    until(|| a.endpoint.peer_connections() + b.endpoint.peer_connections() == 0).await;
    a.endpoint.message(b.address, "again".into());
    assert_eq!(b.message().await.1, "again");
}

#[tokio::test]
async fn peers_are_bounded_in_number() {
    let secret = Secret::generate().unwrap();
    let mut a = Agent::at(loopback(), &secret, Limits { peers: 1, ..Limits::default() });
    let (mut b, c) = (Agent::new(&secret), Agent::new(&secret));
    assert!(a.endpoint.message(b.address, "first".into()));
    assert!(!a.endpoint.message(c.address, "second".into()));
    b.message().await;
    c.endpoint.message(a.address, "third".into());
    assert!(a.is_quiet().await);
    assert_eq!(c.endpoint.transfer(a.address).await.unwrap_err(), NetError::Busy(a.address));
    assert_eq!(a.endpoint.peer_connections(), 1);
}

#[tokio::test]
async fn closing_delivers_last_words_and_ends_the_events() {
    let (mut a, mut b) = Agent::pair();
    a.endpoint.message(b.address, "hello".into());
    b.message().await;
    a.endpoint.message(b.address, "goodbye".into());
    a.endpoint.close().await;
    assert_eq!(b.message().await.1, "goodbye");
    assert!(!a.endpoint.message(b.address, "too late".into()));
    until(|| b.endpoint.peer_connections() == 0).await;
    drop(a.endpoint);
    assert!(soon(a.events.recv()).await.is_none());
}

#[tokio::test]
async fn a_fleet_that_starts_at_once_is_fully_joined() {
    const MEMBERS: usize = 12;
    let secret = Secret::generate().unwrap();
    let mut fleet: Vec<_> = (0..MEMBERS).map(|_| Agent::new(&secret)).collect();
    let mut addresses: Vec<_> = fleet.iter().map(|agent| agent.address).collect();
    addresses.sort();
    for agent in &fleet {
        assert!(addresses.iter().all(|&to| agent.endpoint.message(to, "join".into())));
    }
    for agent in &mut fleet {
        let mut heard = Vec::new();
        for _ in 0..MEMBERS {
            heard.push(agent.message().await.0);
        }
        heard.sort();
        assert_eq!(heard, addresses);
    }
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (secret, taken) = (Secret::generate().unwrap(), UdpSocket::bind(loopback()).unwrap());
    let address = taken.local_addr().unwrap();
    let error = Endpoint::bind(address, &secret).err().unwrap().to_string();
    assert!(error.starts_with(&format!("cannot listen on {address}: ")), "{error}");
}
