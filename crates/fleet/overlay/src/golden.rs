//! Every kind of message beside its bytes. A change to any but the end of `golden.txt` needs a new protocol version.

use std::time::Duration;

use crate::message::{Body, Cargo, Edge, Publication, Routed, TreeMessage};
use crate::{Id, Instant, Message, Peer};

fn samples() -> Vec<Message> {
    let sender = Peer { id: Id::of("web-1"), address: "192.0.2.1:7946".parse().unwrap(), incarnation: 300 };
    let other = Peer { id: Id(2), address: "[2001:db8::2]:7946".parse().unwrap(), incarnation: 1 };
    let (topic, seed, sent) = (Id(3), sender.address, Instant::ZERO + Duration::from_millis(1500));
    let (edge, publication) = (Edge { topic, ticket: 4 }, Publication { stamp: 5, payload: "hi".into() });
    let bodies = [
        Body::Ping { sent },
        Body::Pong { sent },
        Body::Knock { seed },
        Body::Welcome { seed },
        Body::Exchange { peers: vec![other] },
        Body::Peers { peers: Vec::new() },
        Body::Direct { payload: "hi".into() },
    ];
    let publish = Cargo::Publish { publication: publication.clone(), presumed_root: Some(other.id) };
    let routed = [Cargo::Join, Cargo::Seek, Cargo::Create, publish, Cargo::Payload("hi".into())]
        .map(|cargo| Body::Routed(Routed { key: topic, origin: sender, hops: 6, cargo }));
    let tree = [
        TreeMessage::Subscribe(edge),
        TreeMessage::Unsubscribe(edge),
        TreeMessage::Adopted(edge),
        TreeMessage::HandedDown { edge, to: other },
        TreeMessage::Renew(vec![edge]),
        TreeMessage::Multicast { topic, publication },
        TreeMessage::Root { topic },
    ];
    bodies.into_iter().chain(routed).chain(tree.map(Body::Tree)).map(|body| Message { sender, body }).collect()
}

#[test]
fn messages_keep_their_bytes() {
    let mut lines = String::new();
    for message in samples() {
        assert_eq!(Message::decode(&message.encode()).as_ref(), Ok(&message));
        lines += &format!("{:x}\n", message.encode());
    }
    assert!(lines == include_str!("golden.txt"), "the bytes are now:\n{lines}");
}

#[test]
fn the_longest_keep_alive_is_under_a_hundred_bytes() {
    let sender = Peer { id: Id(u128::MAX), address: "[2001:db8::2]:65535".parse().unwrap(), incarnation: u64::MAX };
    let ping = Message { sender, body: Body::Ping { sent: Instant::ZERO + Duration::MAX } };
    assert!(ping.is_datagram() && ping.encode().len() < 100);
    assert_eq!(samples().iter().filter(|message| message.is_datagram()).count(), 2);
}
