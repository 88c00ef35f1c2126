use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use headwater_net::*;
use tokio::net::UdpSocket;

use crate::*;

fn agent() -> (Agent, Credential) {
    let secret = Secret::generate().unwrap();
    (Agent::new(&secret), secret.client("Ånn B").unwrap().into())
}

/// Passes packets between one client and an agent, until the flag is set. To each, the other has then been killed.
async fn relay(agent: SocketAddr) -> (SocketAddr, Arc<AtomicBool>) {
    let (socket, severed) = (UdpSocket::bind(loopback()).await.unwrap(), Arc::new(AtomicBool::new(false)));
    let handle = (socket.local_addr().unwrap(), severed.clone());
    tokio::spawn(async move {
        let (mut packet, mut client) = ([0; 2048], None);
        while let Ok((length, from)) = socket.recv_from(&mut packet).await {
            if from != agent {
                client = Some(from);
            }
            let to = if from == agent { client } else { Some(agent) };
            if let Some(to) = to.filter(|_| !severed.load(Ordering::Relaxed)) {
                socket.send_to(&packet[..length], to).await.unwrap();
            }
        }
    });
    handle
}

#[tokio::test]
async fn a_call_carries_parts_both_ways_and_names_its_caller() {
    let secret = Secret::generate().unwrap();
    let mut agent = Agent::new(&secret);
    let client = Credential::from(secret.client("Ånn B").unwrap());
    for (credential, name, role) in [(client, "Ånn B", Role::Client), (secret.into(), "owner", Role::Owner)] {
        let (mut sender, mut receiver) = call(agent.address, &credential).await.unwrap();
        sender.send(b"SELECT 1").await.unwrap();
        sender.finish().await.unwrap();
        let mut call = agent.call().await;
        assert_eq!((call.name.as_str(), call.role), (name, role));
        assert_eq!(call.receiver.next().await, Ok(Some(b"SELECT 1".into())));
        assert_eq!(call.receiver.next().await, Ok(None));
        let answer = pattern(2 << 20);
        let serve = async {
            call.sender.send(&answer).await.unwrap();
            call.sender.finish().await
        };
        let (finished, part) = tokio::join!(serve, receiver.next());
        assert!(finished.is_ok() && part == Ok(Some(answer)));
        assert_eq!(receiver.next().await, Ok(None));
    }
}

#[tokio::test]
async fn a_wrong_key_gets_nothing() {
    let (mut agent, _) = agent();
    let other = Secret::generate().unwrap();
    for credential in [other.client("ann").unwrap().into(), other.into()] {
        assert_eq!(call(agent.address, &credential).await.unwrap_err(), NetError::Refused(agent.address));
    }
    assert!(agent.is_quiet().await);
}

#[tokio::test]
async fn silence_is_no_answer() {
    let silent = UdpSocket::bind(loopback()).await.unwrap();
    let (address, credential) = (silent.local_addr().unwrap(), Secret::generate().unwrap().into());
    assert_eq!(soon(call(address, &credential)).await.unwrap_err(), NetError::NoAnswer(address));
}

#[tokio::test]
async fn hanging_up_is_heard_without_waiting_for_silence() {
    let (mut agent, credential) = agent();
    let (_sender, receiver) = call(agent.address, &credential).await.unwrap();
    let mut call = agent.call().await;
    assert!(timeout(QUIET, &mut call.gone).await.is_err());
    receiver.close();
    timeout(Duration::from_secs(3), &mut call.gone).await.unwrap();
    call.gone.await;
    assert_eq!(call.sender.send(b"rows").await, Err(NetError::ClientGone(call.from)));
}

#[tokio::test]
async fn each_end_notices_when_the_other_is_killed() {
    let (mut agent, credential) = agent();
    let (address, severed) = relay(agent.address).await;
    let (_sender, mut receiver) = call(address, &credential).await.unwrap();
    let call = agent.call().await;
    severed.store(true, Ordering::Relaxed);
    let ((), read) = soon(async { tokio::join!(call.gone, receiver.next()) }).await;
    assert_eq!(read, Err(NetError::AgentGone(address)));
}

#[tokio::test]
async fn an_agent_that_closes_has_gone_away() {
    let (mut agent, credential) = agent();
    let (_sender, mut receiver) = call(agent.address, &credential).await.unwrap();
    let _call = agent.call().await;
    agent.endpoint.close().await;
    assert_eq!(receiver.next().await, Err(NetError::AgentGone(agent.address)));
}

#[tokio::test]
async fn a_client_that_blocks_its_runtime_stays_connected() {
    let (mut agent, credential) = agent();
    let address = agent.address;
    let client = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let (_sender, mut receiver) = call(address, &credential).await.unwrap();
            std::thread::sleep(Duration::from_secs(7));
            receiver.next().await
        })
    });
    let mut call = agent.call().await;
    soon(call.sender.send(&pattern(4 << 20))).await.unwrap();
    assert!(soon(client).await.unwrap() == Ok(Some(pattern(4 << 20))));
}

#[tokio::test]
async fn clients_are_bounded_in_number() {
    let secret = Secret::generate().unwrap();
    let mut agent = Agent::at(loopback(), &secret, Limits { clients: 1, ..Limits::default() });
    let credential = secret.into();
    let first = call(agent.address, &credential).await.unwrap();
    assert_eq!(call(agent.address, &credential).await.unwrap_err(), NetError::Busy(agent.address));
    drop(first);
    soon(agent.call().await.gone).await;
    call(agent.address, &credential).await.unwrap();
}
