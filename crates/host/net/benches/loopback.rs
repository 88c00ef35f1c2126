//! Both ends of each kind of traffic on loopback. Peers share one thread, so a rate is that of a single core.

use std::time::{Duration, Instant};

use bytes::Bytes;
use headwater_net::{Endpoint, Event, Events, Receiver, Secret, Sender, call};

const MEGABYTES: u32 = 500;
const ROUNDS: u32 = 2000;
const PEERS: u32 = 100;

fn bind(secret: &Secret) -> (Endpoint, Events) {
    Endpoint::bind(([127, 0, 0, 1], 0).into(), secret).unwrap()
}

async fn pour(mut sender: Sender) {
    let part = vec![7; 1_000_000];
    for _ in 0..MEGABYTES {
        sender.send(&part).await.unwrap();
    }
    sender.finish().await.unwrap();
}

async fn drain(name: &str, receiver: &mut Receiver) {
    let start = Instant::now();
    while receiver.next().await.unwrap().is_some() {}
    println!("{name}: {:.0} MB/s", f64::from(MEGABYTES) / start.elapsed().as_secs_f64());
}

fn resident_kib() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
}

async fn idle_connections(secret: &Secret) {
    let ((hub, mut events), peers) = (bind(secret), Vec::from_iter((0..PEERS).map(|_| bind(secret))));
    let (before, start) = (resident_kib(), Instant::now());
    for (peer, _) in &peers {
        peer.message(hub.local_addr(), Bytes::new());
        events.recv().await;
    }
    println!("first message, with its handshake: {:.2?}", start.elapsed() / PEERS);
    tokio::time::sleep(Duration::from_millis(200)).await;
    if let Some((after, before)) = resident_kib().zip(before) {
        println!("idle connection: {} KiB at each end", after.saturating_sub(before) / PEERS / 2);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let secret = Secret::generate().unwrap();
    idle_connections(&secret).await;

    let ((a, mut at_a), (b, mut at_b)) = (bind(&secret), bind(&secret));
    let pouring = tokio::spawn(pour(a.transfer(b.local_addr()).await.unwrap()));
    let Some(Event::Transfer { mut receiver, .. }) = at_b.recv().await else { panic!("expected a transfer") };
    drain("transfer", &mut receiver).await;
    pouring.await.unwrap();

    let start = Instant::now();
    for _ in 0..ROUNDS {
        a.message(b.local_addr(), Bytes::from_static(&[7; 100]));
        at_b.recv().await;
        b.message(a.local_addr(), Bytes::from_static(&[7; 100]));
        at_a.recv().await;
    }
    println!("message and reply: {:.2?}", start.elapsed() / ROUNDS);

    let start = Instant::now();
    let (_sender, mut receiver) = call(b.local_addr(), &secret.into()).await.unwrap();
    println!("making a call: {:.2?}", start.elapsed());
    let Some(Event::Call(call)) = at_b.recv().await else { panic!("expected a call") };
    let pouring = tokio::spawn(pour(call.sender));
    drain("answer to a call", &mut receiver).await;
    pouring.await.unwrap();
    let start = Instant::now();
    receiver.close();
    println!("hanging up: {:.2?}", start.elapsed());
    call.gone.await;
    println!("until the agent knows: {:.2?}", start.elapsed());
}
