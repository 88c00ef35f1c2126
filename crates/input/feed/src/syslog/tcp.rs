//! Many connections on one thread.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Token};

use super::{ALWAYS, LINE_MEMORY, MAX_MESSAGE, Watch, spool_message};
use crate::feed::Opened;
use crate::framer::{Framer, Framing, Piece};
use crate::intake::{Intake, READ_SIZE, now};
use crate::losses::Loss;

/// Half of the usual limit on a process's open files.
const MAX_CONNECTIONS: usize = 512;

/// The most that all connections together hold of unfinished messages.
const UNFINISHED: usize = 4 << 20;

const TICK: Duration = Duration::from_secs(1);

pub(crate) fn listen_tcp(address: SocketAddr, idle_timeout: Duration, intake: &Intake) -> io::Result<Opened> {
    let mut listener = TcpListener::bind(address)?;
    let watch = Watch::new(intake)?;
    watch.poll.registry().register(&mut listener, ALWAYS, Interest::READABLE)?;
    let address = Some(listener.local_addr()?);
    let server = Server { listener, watch, idle_timeout, connections: BTreeMap::new(), next_token: 0 };
    Ok(Opened {
        address,
        memory: UNFINISHED + 2 * MAX_MESSAGE + READ_SIZE + LINE_MEMORY + MAX_CONNECTIONS * 512,
        run: Box::new(move |intake| server.run(intake)),
        verdict: None,
    })
}

struct Server {
    listener: TcpListener,
    watch: Watch,
    idle_timeout: Duration,
    connections: BTreeMap<usize, Connection>,
    next_token: usize,
}

struct Connection {
    stream: TcpStream,
    peer: SocketAddr,
    framer: Framer,
    heard: Instant,
    /// It may have bytes that have not been read. The system tells of them only once.
    is_ready: bool,
}

impl Server {
    fn run(mut self, intake: &Intake) {
        let (mut bytes, mut line) = (vec![0; READ_SIZE], Vec::new());
        let mut is_busy = true;
        while self.watch.wait(if is_busy { Duration::ZERO } else { TICK.min(self.idle_timeout) }, intake) {
            for event in &self.watch.events {
                self.connections.entry(event.token().0).and_modify(|connection| connection.is_ready = true);
            }
            let round = Instant::now();
            let mut held: usize = self.connections.values().map(|connection| connection.framer.memory()).sum();
            // One read for each in a round, so that a busy sender cannot starve the others.
            self.connections.retain(|_, connection| {
                held -= connection.framer.memory();
                let is_open = match connection.is_ready {
                    true => connection.read(&mut bytes, &mut line, intake),
                    false if round.duration_since(connection.heard) < self.idle_timeout => true,
                    false => connection.cut(intake),
                };
                if is_open && held + connection.framer.memory() > UNFINISHED && connection.framer.abandon() {
                    intake.lose(Loss::Crowded, 1, &format!("from {}", connection.peer));
                }
                held += if is_open { connection.framer.memory() } else { 0 };
                is_open
            });
            intake.flush();
            is_busy = self.accept(intake) || self.connections.values().any(|connection| connection.is_ready);
        }
    }

    /// Takes some of the connections that wait, and tells whether there may be more.
    fn accept(&mut self, intake: &Intake) -> bool {
        for _ in 0..64 {
            let (mut stream, peer) = match self.listener.accept() {
                Ok(accepted) => accepted,
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::ConnectionAborted) => continue,
                // Also when out of file handles: the sender waits in the kernel's queue for a later round.
                Err(_) => return false,
            };
            self.next_token = (self.next_token + 1) % ALWAYS.0;
            let admitted = match self.connections.len() < MAX_CONNECTIONS {
                true => self.watch.poll.registry().register(&mut stream, Token(self.next_token), Interest::READABLE),
                false => Err(io::Error::other(format!("{MAX_CONNECTIONS} are open"))),
            };
            match admitted {
                Ok(()) => {
                    let framer = Framer::new(Framing::Syslog, MAX_MESSAGE);
                    let connection = Connection { stream, peer, framer, heard: Instant::now(), is_ready: true };
                    self.connections.insert(self.next_token, connection);
                }
                Err(error) => intake.lose(Loss::Refused, 1, &format!("from {peer}, as {error}")),
            }
        }
        true
    }
}

impl Connection {
    /// Reads once, and tells whether the connection is still open.
    fn read(&mut self, bytes: &mut [u8], line: &mut Vec<u8>, intake: &Intake) -> bool {
        let (peer, arrival) = (self.peer, now());
        let found = |piece: Piece| match piece {
            Piece::Message(message) => spool_message(message, arrival, line, intake),
            Piece::TooLong => intake.lose(Loss::TooLong, 1, &format!("over 64KiB, from {peer}")),
            Piece::Cut => intake.lose(Loss::Cut, 1, &format!("from {peer}")),
        };
        match self.stream.read(bytes) {
            Ok(0) => {
                self.framer.finish(found);
                return false;
            }
            Ok(length) => {
                self.heard = Instant::now();
                self.framer.push(&bytes[..length], found);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.is_ready = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => return self.cut(intake),
        }
        true
    }

    /// Counts what is lost with a connection that its sender did not close. It is open no more.
    fn cut(&self, intake: &Intake) -> bool {
        intake.lose(Loss::Cut, self.framer.is_inside_message().into(), &format!("from {}", self.peer));
        false
    }
}
