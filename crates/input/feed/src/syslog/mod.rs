//! Syslog from the network, one message to a line.

mod tcp;
mod udp;

use std::io;
use std::time::Duration;

use headwater_model::Timestamp;
use mio::{Events, Poll, Token, Waker};

use crate::intake::Intake;

pub(crate) use tcp::listen_tcp;
pub(crate) use udp::listen_udp;

/// The longest message. Every datagram fits.
const MAX_MESSAGE: usize = 64 << 10;

/// A bound on a message once it is escaped, here and again in the spool's backlog.
const LINE_MEMORY: usize = 2 * 4 * MAX_MESSAGE;

/// Stands for the bound socket, and for a request to stop: both are looked at on every round.
const ALWAYS: Token = Token(usize::MAX);

/// Waits for sockets, or for the feed to be stopped.
struct Watch {
    poll: Poll,
    events: Events,
}

impl Watch {
    fn new(intake: &Intake) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), ALWAYS)?;
        intake.stop.interrupt_with(move || drop(waker.wake()));
        Ok(Self { poll, events: Events::with_capacity(256) })
    }

    /// Tells whether to go on.
    fn wait(&mut self, timeout: Duration, intake: &Intake) -> bool {
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => intake.stop.pause(Duration::from_millis(10)),
            _ => !intake.stop.is_raised(),
        }
    }
}

/// Spools a message as one line, built in `line`. Control characters other than tabs become `#` and three octal
/// digits, as rsyslog writes them, so that no sender can make one message look like two.
fn spool_message(mut message: &[u8], arrival: Timestamp, line: &mut Vec<u8>, intake: &Intake) {
    while let [rest @ .., b'\n' | b'\r' | 0] = message {
        message = rest;
    }
    let is_control = |byte: u8| byte < b' ' && byte != b'\t';
    // A fold has no early exit, so it compiles to vector instructions.
    if message.iter().fold(false, |any, &byte| any | is_control(byte)) {
        line.clear();
        line.reserve_exact(4 * message.len());
        for &byte in message {
            match is_control(byte) {
                true => line.extend([b'#', b'0', b'0' + byte / 8, b'0' + byte % 8]),
                false => line.push(byte),
            }
        }
        intake.add(line, arrival);
    } else if !message.is_empty() {
        intake.add(message, arrival);
    }
}
