//! Input that must be read from start to end, by one thread at a time.

use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use headwater_model::{OverBudget, Size};

use crate::chunk::{Filled, leading_nuls};
use crate::input::Extent;
use crate::pipe::Pipe;
use crate::unpack::Unpacked;
use crate::{ChunkBuffer, Framing, Glimpse, Limits, Loss};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
pub(crate) const FILE_HEAD: usize = 64 << 10;
/// The head of a file with long lines, and of a pipe, whose types cannot be widened by reading it again.
pub(crate) const LARGEST_HEAD: usize = 1 << 20;
/// How long a pipe's head waits for more after its second line, and after its first, which may be a header.
const SAMPLE_WAIT: Duration = Duration::from_millis(200);
pub(crate) const SECOND_LINE_WAIT: Duration = Duration::from_secs(1);
/// How often a wait for a pipe looks whether the scan was stopped.
const TICK: Duration = Duration::from_millis(20);

enum Supply {
    File(Unpacked),
    Pipe(Pipe),
    /// With the reason, if it ended early and that is still to be reported.
    Ended(Option<String>),
}

/// A sequence of bytes that is cut into chunks in order. It holds its decoders and what was read ahead.
pub(crate) struct Inflow {
    supply: Supply,
    ahead: Vec<u8>,
    /// How much of `ahead` is used up.
    used: usize,
    offset: u64,
}

impl Inflow {
    pub(crate) fn from_file(unpacked: Unpacked) -> (Self, Glimpse) {
        Self::with_head(Supply::File(unpacked), |length, lines| length < FILE_HEAD || lines < 2)
    }

    /// A plain file from the middle on.
    pub(crate) fn from_extent(extent: Extent) -> Self {
        let offset = extent.start;
        let text = Unpacked { text: Box::new(extent), verbatim: true, is_compressed: false, memory: 0 };
        Self { supply: Supply::File(text), ahead: Vec::new(), used: 0, offset }
    }

    /// It waits up to `silence` for the first line.
    pub(crate) fn from_pipe(pipe: Pipe, silence: Duration) -> (Self, Glimpse) {
        let (start, mut first_line) = (Instant::now(), None);
        Self::with_head(Supply::Pipe(pipe), |_, lines| match lines {
            0 => start.elapsed() < silence,
            1 => first_line.get_or_insert_with(Instant::now).elapsed() < SECOND_LINE_WAIT,
            _ => first_line.get_or_insert_with(Instant::now).elapsed() < SAMPLE_WAIT,
        })
    }

    /// Reads ahead while `wants_more` says so, given the bytes and lines so far.
    fn with_head(supply: Supply, mut wants_more: impl FnMut(usize, usize) -> bool) -> (Self, Glimpse) {
        let mut inflow = Self { supply, ahead: Vec::new(), used: 0, offset: 0 };
        let (mut head, mut lines) = (Vec::new(), 0);
        let mut block = vec![0; 16 << 10];
        while !inflow.is_drained() && head.len() < LARGEST_HEAD && wants_more(head.len(), lines) {
            let read = inflow.read(&mut block, TICK);
            let nuls = if head.is_empty() { leading_nuls(&block[..read]) } else { 0 };
            lines += memchr::memchr_iter(b'\n', &block[nuls..read]).count();
            head.extend_from_slice(&block[nuls..read]);
        }
        if head.starts_with(BYTE_ORDER_MARK) {
            head.drain(..BYTE_ORDER_MARK.len());
        }
        let is_all = inflow.is_drained() && matches!(inflow.supply, Supply::Ended(None));
        inflow.unread(&head);
        (inflow, Glimpse { head, is_all, ..Glimpse::default() })
    }

    /// Where the next byte lies in the unpacked input.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn memory(&self) -> usize {
        self.ahead.capacity()
            + match &self.supply {
                Supply::File(unpacked) => unpacked.memory,
                Supply::Pipe(pipe) => pipe.memory(),
                Supply::Ended(_) => 0,
            }
    }

    /// Passes over the start of the head.
    pub(crate) fn skip(&mut self, bytes: usize) {
        let bytes = bytes.min(self.ahead.len() - self.used);
        self.used += bytes;
        self.offset += bytes as u64;
    }

    /// Puts the next chunk at the start of `buffer`. `None` is the end.
    pub(crate) fn next(
        &mut self,
        framing: &impl Framing,
        limits: Limits,
        buffer: &mut ChunkBuffer,
        stopped: &AtomicBool,
    ) -> Result<Option<Filled>, OverBudget> {
        let (mut filled, mut examined, mut target) = (0, 0, limits.chunk);
        let mut patience = Duration::ZERO;
        while !stopped.load(Relaxed) {
            let read = self.read(&mut buffer.bytes[filled..target], patience);
            filled += read;
            let offset = self.offset - filled as u64;
            if self.is_drained() && filled <= limits.record {
                return Ok(self.last(framing, &buffer.bytes[..filled], offset));
            }
            if filled < target && read > 0 {
                // A long record is not searched again for each block of it that a pipe delivers.
                patience = if target > limits.chunk { TICK } else { Duration::ZERO };
                continue;
            }
            patience = TICK;
            if filled > examined {
                let whole = framing.whole(&buffer.bytes[..filled]);
                if whole > 0 {
                    self.unread(&buffer.bytes[whole..filled]);
                    return Ok(Some(Filled { offset, range: 0..whole, loss: None }));
                }
                filled -= buffer.drop_leading_nuls(0..filled);
                examined = filled;
            }
            if filled > limits.record {
                let loss = self.abandon_record(framing, limits, &mut buffer.bytes[..filled], stopped);
                return Ok(Some(Filled { offset, range: 0..0, loss: Some(loss) }));
            }
            if filled == target {
                target = (target + target.div_ceil(2)).min(limits.record + 1);
                buffer.grow_to(target)?;
            }
        }
        Ok(None)
    }

    /// A last record counts without its line end, unless damage cut it off.
    fn last(&mut self, framing: &impl Framing, bytes: &[u8], offset: u64) -> Option<Filled> {
        match std::mem::replace(&mut self.supply, Supply::Ended(None)) {
            Supply::Ended(Some(reason)) => {
                Some(Filled { offset, range: 0..framing.whole(bytes), loss: Some(Loss::Unreadable(reason)) })
            }
            _ => (!bytes.is_empty()).then_some(Filled { offset, range: 0..bytes.len(), loss: None }),
        }
    }

    /// Gives up the record whose start fills `bytes`.
    fn abandon_record(&mut self, framing: &impl Framing, limits: Limits, bytes: &mut [u8], stop: &AtomicBool) -> Loss {
        if !framing.recovers_at_next_line() {
            (self.supply, self.used) = (Supply::Ended(None), self.ahead.len());
            return Loss::Unreadable(format!("a record is longer than {}", Size(limits.record)));
        }
        let mut filled = bytes.len();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &bytes[..filled]) {
                self.unread(&bytes[end + 1..filled]);
                return Loss::LongRecord;
            }
            if self.is_drained() || stop.load(Relaxed) {
                return Loss::LongRecord;
            }
            filled = self.read(&mut bytes[..limits.chunk], TICK);
        }
    }

    /// Why it ended early, if it did.
    pub(crate) fn failure(&self) -> Option<&str> {
        if let Supply::Ended(reason) = &self.supply { reason.as_deref() } else { None }
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.used == self.ahead.len() && matches!(self.supply, Supply::Ended(_))
    }

    fn unread(&mut self, bytes: &[u8]) {
        self.offset -= bytes.len() as u64;
        if let Some(start) = self.used.checked_sub(bytes.len()) {
            self.ahead[start..self.used].copy_from_slice(bytes);
            self.used = start;
        } else {
            self.ahead = [bytes, &self.ahead[self.used..]].concat();
            self.used = 0;
        }
    }

    /// Reads some bytes. None come at the end, or if a pipe gives none within `patience`.
    pub(crate) fn read(&mut self, buffer: &mut [u8], patience: Duration) -> usize {
        let mut read = 0;
        if self.used == self.ahead.len() {
            (self.ahead, self.used) = (Vec::new(), 0);
            let outcome = match &mut self.supply {
                Supply::File(unpacked) => Some(unpacked.text.read(buffer).inspect(|&count| read = count)),
                Supply::Pipe(pipe) => pipe.next(patience).map(|block| {
                    self.ahead = block?;
                    Ok(self.ahead.len())
                }),
                Supply::Ended(_) => None,
            };
            match outcome {
                Some(Ok(0)) => self.supply = Supply::Ended(None),
                Some(Err(error)) if error.kind() != ErrorKind::Interrupted => {
                    self.supply = Supply::Ended(Some(reason(&error)));
                }
                _ => {}
            }
        }
        if self.used < self.ahead.len() {
            read = buffer.len().min(self.ahead.len() - self.used);
            buffer[..read].copy_from_slice(&self.ahead[self.used..self.used + read]);
            self.used += read;
        }
        self.offset += read as u64;
        read
    }
}

pub(crate) fn reason(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => "its compressed data is cut short".into(),
        _ => error.to_string(),
    }
}
