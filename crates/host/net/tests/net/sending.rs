use headwater_net::*;

use crate::*;

#[tokio::test]
async fn datagrams_go_both_ways_on_one_connection() {
    let (mut a, mut b) = Agent::pair();
    let largest = Bytes::from(pattern(MAX_DATAGRAM));
    a.endpoint.datagram(b.address, largest.clone());
    assert_eq!(b.datagram().await, (a.address, largest));
    b.endpoint.datagram(a.address, "back".into());
    assert_eq!(a.datagram().await, (b.address, "back".into()));
    assert_eq!((a.endpoint.peer_connections(), b.endpoint.peer_connections()), (1, 1));

    a.endpoint.datagram(b.address, pattern(MAX_DATAGRAM + 1).into());
    assert_eq!(b.message().await.1, pattern(MAX_DATAGRAM + 1));
}

#[tokio::test]
async fn messages_keep_their_order_when_both_dial_at_once() {
    let (mut a, mut b) = Agent::pair();
    let lengths = || [0, MAX_MESSAGE].into_iter().chain(1..500);
    for length in lengths() {
        assert!(a.endpoint.message(b.address, pattern(length).into()));
        assert!(b.endpoint.message(a.address, pattern(length).into()));
    }
    for length in lengths() {
        assert!(a.message().await == (b.address, pattern(length).into()), "{length}");
        assert!(b.message().await == (a.address, pattern(length).into()), "{length}");
    }
}

#[tokio::test]
async fn a_member_can_send_to_itself() {
    let mut a = Agent::new(&Secret::generate().unwrap());
    for text in ["one", "two"] {
        a.endpoint.message(a.address, text.into());
        assert_eq!(a.message().await, (a.address, text.into()));
    }
}

#[tokio::test]
async fn messages_are_bounded_in_size_and_in_the_queue() {
    let (a, mut b) = Agent::pair();
    assert!(!a.endpoint.message(b.address, pattern(MAX_MESSAGE + 1).into()));
    let megabyte = Bytes::from(pattern(1 << 20));
    let taken = (0..20).filter(|_| a.endpoint.message(b.address, megabyte.clone())).count();
    assert_eq!(taken, (MAX_QUEUED >> 20) - 1);
    for _ in 0..taken {
        assert!(b.message().await.1 == megabyte);
    }
    assert!(b.is_quiet().await);
    assert!(a.endpoint.message(b.address, megabyte));
}

#[tokio::test]
async fn a_transfer_arrives_part_by_part_also_when_reading_is_cancelled() {
    let (a, mut b) = Agent::pair();
    let (lengths, to) = ([3, 0, 3 << 20, 1], b.address);
    let send = async {
        let mut sender = a.endpoint.transfer(to).await.unwrap();
        for length in lengths {
            sender.send(&pattern(length)).await.unwrap();
        }
        sender.finish().await.unwrap();
    };
    let receive = async {
        let mut receiver = b.transfer().await;
        for length in lengths {
            assert_eq!(receiver.next_len().await, Ok(Some(length)));
            let part = loop {
                if let Ok(part) = timeout(Duration::from_millis(1), receiver.next()).await {
                    break part;
                }
            };
            assert!(part == Ok(Some(pattern(length))), "{length}");
        }
        assert_eq!(receiver.next().await, Ok(None));
        assert_eq!(receiver.next().await, Ok(None));
    };
    soon(async { tokio::join!(send, receive) }).await;
}

#[tokio::test]
async fn each_transfer_gives_up_its_turn_however_it_ends() {
    let (a, mut b) = Agent::pair();
    for round in 0..6 * MAX_TRANSFERS {
        let mut sender = soon(a.endpoint.transfer(b.address)).await.unwrap();
        match round % 3 {
            0 => {
                sender.finish().await.unwrap();
                assert_eq!(b.transfer().await.next().await, Ok(None));
            }
            1 => {
                drop(sender);
                assert_eq!(b.transfer().await.next().await, Err(NetError::Cut));
            }
            _ => {
                let part = pattern(1 << 20);
                let (sent, ()) = tokio::join!(sender.send(&part), async { b.transfer().await.close() });
                assert_eq!(sent, Err(NetError::Unwanted));
            }
        }
    }
}

#[tokio::test]
async fn stalled_transfers_hold_up_only_other_transfers() {
    let (a, mut b) = Agent::pair();
    let mut stalled = Vec::new();
    for _ in 0..MAX_TRANSFERS {
        let mut sender = a.endpoint.transfer(b.address).await.unwrap();
        assert!(timeout(QUIET / 3, sender.send(&pattern(1 << 20))).await.is_err());
        stalled.push((sender, b.transfer().await));
    }
    a.endpoint.datagram(b.address, "alive".into());
    assert_eq!(b.datagram().await.1, "alive");
    a.endpoint.message(b.address, pattern(MAX_MESSAGE).into());
    assert_eq!(b.message().await.1.len(), MAX_MESSAGE);

    assert!(timeout(QUIET, a.endpoint.transfer(b.address)).await.is_err());
    stalled.pop();
    soon(a.endpoint.transfer(b.address)).await.unwrap();
}

#[tokio::test]
async fn a_cut_transfer_is_an_error() {
    for how in ["dropped", "cancelled", "closed"] {
        let (a, mut b) = Agent::pair();
        let mut sender = a.endpoint.transfer(b.address).await.unwrap();
        sender.send(b"whole").await.unwrap();
        let mut receiver = b.transfer().await;
        assert_eq!(receiver.next().await, Ok(Some(b"whole".into())));
        let expected = match how {
            "dropped" => {
                drop(sender);
                NetError::Cut
            }
            "cancelled" => {
                assert!(timeout(QUIET, sender.send(&pattern(1 << 20))).await.is_err());
                assert_eq!(sender.finish().await, Err(NetError::Cut));
                NetError::Cut
            }
            _ => {
                a.endpoint.close().await;
                NetError::AgentGone(a.address)
            }
        };
        assert_eq!(soon(receiver.next()).await, Err(expected.clone()), "{how}");
        assert_eq!(receiver.next().await, Err(expected), "{how}");
    }
}

#[tokio::test]
async fn an_oversized_part_is_refused_at_either_end() {
    let (a, mut b) = Agent::pair();
    let mut sender = a.endpoint.transfer(b.address).await.unwrap();
    let refused = sender.send(&vec![0; MAX_PART + 1]).await;
    assert_eq!(refused, Err(NetError::Oversized { length: MAX_PART + 1, limit: MAX_PART }));
    sender.send(&[0; 11]).await.unwrap();
    let mut receiver = b.transfer().await;
    receiver.limit_parts(10);
    assert_eq!(receiver.next_len().await, Err(NetError::Oversized { length: 11, limit: 10 }));
}

#[tokio::test]
async fn a_member_of_another_fleet_gets_nothing_through() {
    let (a, mut b) = (Agent::new(&Secret::generate().unwrap()), Agent::new(&Secret::generate().unwrap()));
    a.endpoint.datagram(b.address, "hello".into());
    a.endpoint.message(b.address, "hello".into());
    assert_eq!(a.endpoint.transfer(b.address).await.unwrap_err(), NetError::Refused(b.address));
    assert!(b.is_quiet().await);
}

#[tokio::test]
async fn peers_and_clients_can_use_ipv6() {
    let address = SocketAddr::from((std::net::Ipv6Addr::LOCALHOST, 0));
    if std::net::UdpSocket::bind(address).is_err() {
        return eprintln!("skipped: this host has no IPv6 loopback");
    }
    let secret = Secret::generate().unwrap();
    let [a, mut b] = [(); 2].map(|()| Agent::at(address, &secret, Limits::default()));
    a.endpoint.message(b.address, "six".into());
    assert_eq!(b.message().await, (a.address, "six".into()));
    let _call = call(b.address, &secret.into()).await.unwrap();
    assert!(b.call().await.from.is_ipv6());
}
