//! What waits to be sent to one peer.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::time::Instant;

use crate::MAX_QUEUED;
use crate::limits::PATIENCE;

/// Counted for each message besides its bytes, so that empty ones are bounded too.
const OVERHEAD: usize = size_of::<(Instant, Bytes)>();
const DATAGRAMS: usize = 8;

/// Messages in order, up to [`MAX_QUEUED`] bytes, and the last few datagrams sent while there was no connection.
#[derive(Default)]
pub(crate) struct Outbox {
    messages: VecDeque<(Instant, Bytes)>,
    bytes: usize,
    datagrams: VecDeque<Bytes>,
    /// Messages turned away since the last one taken in.
    refused: u64,
}

impl Outbox {
    /// When there is no room, the error is how many messages in a row have found none.
    pub(crate) fn push_message(&mut self, message: Bytes) -> Result<(), u64> {
        if self.bytes + message.len() + OVERHEAD > MAX_QUEUED {
            self.refused += 1;
            return Err(self.refused);
        }
        self.refused = 0;
        self.bytes += message.len() + OVERHEAD;
        self.messages.push_back((Instant::now(), message));
        Ok(())
    }

    pub(crate) fn pop_message(&mut self) -> Option<Bytes> {
        let Some((_, message)) = self.messages.pop_front() else {
            // An idle peer does not keep the room that a burst took.
            self.messages.shrink_to(8);
            return None;
        };
        self.bytes -= message.len() + OVERHEAD;
        Some(message)
    }

    pub(crate) fn push_datagram(&mut self, datagram: Bytes) {
        if self.datagrams.len() == DATAGRAMS {
            self.datagrams.pop_front();
        }
        self.datagrams.push_back(datagram);
    }

    pub(crate) fn take_datagrams(&mut self) -> VecDeque<Bytes> {
        std::mem::take(&mut self.datagrams)
    }

    /// After a failed attempt to connect: drops the datagrams, and counts and drops messages that waited too long.
    pub(crate) fn expire(&mut self) -> usize {
        self.datagrams.clear();
        let expired = self.messages.partition_point(|(queued, _)| queued.elapsed() >= PATIENCE);
        self.bytes -= self.messages.drain(..expired).map(|(_, message)| message.len() + OVERHEAD).sum::<usize>();
        expired
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.datagrams.is_empty()
    }
}
