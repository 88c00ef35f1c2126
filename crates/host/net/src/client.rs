//! A client's call to an agent.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use quinn::{ClientConfig, Connection, EndpointConfig, RecvStream, SendStream};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::certificate::SERVER_NAME;
use crate::config::{self, GREETING, PROTOCOL, canonical};
use crate::error::code;
use crate::limits::PATIENCE;
use crate::{Credential, NetError, Receiver, Sender};

/// The longest that hanging up waits for its packet to leave, which it does at once unless the socket is full.
const FAREWELL: Duration = Duration::from_millis(5);

type Streams = (SendStream, RecvStream);

/// Calls an agent, and returns once it has accepted the credential.
///
/// The call lasts until the [`Receiver`] is closed or dropped. It has a thread of its own for keep-alives, so it
/// outlasts a caller who blocks, as on a full pipe, and it needs no particular runtime.
pub async fn call(address: SocketAddr, credential: &Credential) -> Result<(Sender, Receiver), NetError> {
    let address = canonical(address);
    let config = config::caller(&credential.identity().map_err(NetError::local)?, PROTOCOL)?;
    let (answer, answered) = oneshot::channel();
    let (hang_up, hung_up) = oneshot::channel();
    let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(drive(address, config, answer, hung_up)),
        Err(error) => drop(answer.send(Err(NetError::local(error)))),
    };
    let thread = thread::Builder::new().name("call".into()).spawn(run).map_err(NetError::local)?;
    let line = Line(Some((hang_up, thread)));
    let (outgoing, incoming) = answered.await.map_err(NetError::local)??;
    let gone = NetError::AgentGone(address);
    Ok((Sender::new(outgoing, gone.clone(), Box::new(())), Receiver::new(incoming, gone, Box::new(line))))
}

/// The thread that keeps a call up. Dropping it hangs up, and waits for the thread to have said so.
struct Line(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Line {
    fn drop(&mut self) {
        if let Some((hang_up, thread)) = self.0.take() {
            drop(hang_up);
            let _ = thread.join();
        }
    }
}

async fn drive(
    address: SocketAddr,
    config: ClientConfig,
    answer: oneshot::Sender<Result<Streams, NetError>>,
    mut hung_up: oneshot::Receiver<()>,
) {
    let greeted = tokio::select! {
        greeted = timeout(PATIENCE, greet(address, config)) => greeted.unwrap_or(Err(NetError::NoAnswer(address))),
        _ = &mut hung_up => return,
    };
    let (connection, streams) = match greeted {
        Ok(greeted) => greeted,
        Err(error) => return drop(answer.send(Err(error))),
    };
    drop(answer.send(Ok(streams)));
    let _ = hung_up.await;
    if connection.close_reason().is_none() {
        let sent = || connection.stats().udp_tx.datagrams;
        let before = sent();
        connection.close(code::DONE, b"");
        tokio::task::yield_now().await;
        if sent() == before {
            sleep(FAREWELL).await;
        }
    }
}

/// TLS lets a client finish before the server has judged its certificate, so only the agent's greeting means yes.
async fn greet(address: SocketAddr, config: ClientConfig) -> Result<(Connection, Streams), NetError> {
    let connection = connect(address, config).await?;
    let lost =
        || connection.close_reason().map_or(NetError::AgentGone(address), |why| NetError::dialling(address, &why));
    let (mut outgoing, mut incoming) = connection.open_bi().await.map_err(|_| lost())?;
    outgoing.write_all(&GREETING).await.map_err(|_| lost())?;
    let mut greeting = [0];
    incoming.read_exact(&mut greeting).await.map_err(|_| lost())?;
    if greeting == GREETING { Ok((connection, (outgoing, incoming))) } else { Err(NetError::Version(address)) }
}

/// Connects from a port of its own, which is open to the network only if the agent is on it.
pub(crate) async fn connect(address: SocketAddr, config: ClientConfig) -> Result<Connection, NetError> {
    let local: IpAddr = match (address.is_ipv4(), address.ip().is_loopback()) {
        (true, true) => Ipv4Addr::LOCALHOST.into(),
        (true, false) => Ipv4Addr::UNSPECIFIED.into(),
        (false, true) => Ipv6Addr::LOCALHOST.into(),
        (false, false) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = config::socket((local, 0).into()).map_err(NetError::local)?;
    let quic = quinn::Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(quinn::TokioRuntime));
    let connecting = quic.map_err(NetError::local)?.connect_with(config, address, SERVER_NAME);
    connecting.map_err(NetError::local)?.await.map_err(|error| NetError::dialling(address, &error))
}
