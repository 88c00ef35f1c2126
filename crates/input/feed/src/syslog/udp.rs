//! One datagram is one message.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use mio::Interest;
use mio::net::UdpSocket;
use socket2::SockRef;

use super::{ALWAYS, LINE_MEMORY, MAX_MESSAGE, Watch, spool_message};
use crate::feed::Opened;
use crate::intake::{Intake, now};
use crate::losses::Loss;

/// What the kernel is asked to hold of a burst. It grants no more than `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 4 << 20;

/// The most datagrams between two writes.
const BATCH: usize = 256;

/// How often the kernel is asked what it dropped, while datagrams come. It is well within the least lateness.
const TICK: Duration = Duration::from_millis(500);

pub(crate) fn listen_udp(address: SocketAddr, intake: &Intake) -> io::Result<Opened> {
    let mut socket = UdpSocket::bind(address)?;
    // A system that refuses keeps its default, and drops are counted either way.
    let _ = SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER);
    let watch = Watch::new(intake)?;
    watch.poll.registry().register(&mut socket, ALWAYS, Interest::READABLE)?;
    let drops = Drops::of(&socket)?;
    Ok(Opened {
        address: Some(socket.local_addr()?),
        memory: MAX_MESSAGE + LINE_MEMORY + (32 << 10),
        run: Box::new(move |intake| receive(&socket, watch, drops, intake)),
        verdict: None,
    })
}

fn receive(socket: &UdpSocket, mut watch: Watch, mut drops: Drops, intake: &Intake) {
    let (mut datagram, mut line) = (vec![0; MAX_MESSAGE], Vec::new());
    let mut unchecked_since = None;
    let mut is_drained = false;
    while watch.wait(if is_drained { TICK } else { Duration::ZERO }, intake) {
        let arrival = now();
        is_drained = false;
        for _ in 0..BATCH {
            match socket.recv(&mut datagram) {
                Ok(length) => spool_message(&datagram[..length], arrival, &mut line, intake),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => {
                    is_drained = true;
                    break;
                }
            }
            unchecked_since.get_or_insert_with(Instant::now);
        }
        intake.flush();
        if unchecked_since.take_if(|since| since.elapsed() >= TICK).is_some() {
            intake.lose(Loss::Overrun, drops.since_last_look(), "if they come in bursts, raise net.core.rmem_max");
        }
    }
}

/// The count that Linux keeps of the datagrams that a socket had no room for. Other systems do not tell.
struct Drops {
    table: &'static str,
    inode: String,
    seen: u32,
}

impl Drops {
    fn of(socket: &UdpSocket) -> io::Result<Self> {
        let table = if socket.local_addr()?.is_ipv4() { "/proc/net/udp" } else { "/proc/net/udp6" };
        let inode = File::from(socket.as_fd().try_clone_to_owned()?).metadata()?.ino().to_string();
        Ok(Self { table, inode, seen: 0 })
    }

    fn since_last_look(&mut self) -> u64 {
        let Ok(table) = File::open(self.table) else { return 0 };
        let mut rows = BufReader::new(table).lines().map_while(Result::ok);
        let row = rows.find(|row| row.split_whitespace().nth(9) == Some(&self.inode));
        // The kernel's counter has 32 bits, and some versions print it with a sign.
        let total = row.and_then(|row| row.split_whitespace().nth(12)?.parse::<i64>().ok());
        let total = total.map_or(self.seen, |total| total as u32);
        total.wrapping_sub(std::mem::replace(&mut self.seen, total)).into()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn every_datagram_is_received_or_counted_once() {
        let socket = UdpSocket::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        SockRef::from(&socket).set_recv_buffer_size(4096).unwrap();
        let mut drops = Drops::of(&socket).unwrap();
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        for _ in 0..100 {
            sender.send_to(&[b'x'; 500], socket.local_addr().unwrap()).unwrap();
        }
        let (mut received, mut dropped) = (0, 0);
        let start = Instant::now();
        while received + dropped < 100 && start.elapsed() < Duration::from_secs(10) {
            received += u64::from(socket.recv(&mut [0; 500]).is_ok());
            dropped += drops.since_last_look();
        }
        assert!(dropped > 0);
        assert_eq!((received + dropped, drops.since_last_look()), (100, 0));
    }
}
