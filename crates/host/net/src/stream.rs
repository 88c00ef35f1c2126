//! The two ends of a stream of parts.

use std::fmt;

use quinn::{ReadError, RecvStream, SendStream, StoppedError, WriteError};

use crate::config::GREETING;
use crate::error::code;
use crate::{MAX_PART, NetError};

/// Whatever must live for as long as a stream does.
type Hold = Box<dyn Send + Sync>;

/// The sending end of a transfer or a call. Dropped without [`finish`](Self::finish), it cuts the stream: the other
/// end gets an error, and may miss parts that were sent.
pub struct Sender {
    stream: SendStream,
    /// What the loss of the connection is reported as.
    gone: NetError,
    /// A part was begun and not ended, so nothing more can follow it.
    torn: bool,
    _hold: Hold,
}

impl Sender {
    pub(crate) fn new(stream: SendStream, gone: NetError, hold: Hold) -> Self {
        Self { stream, gone, torn: false, _hold: hold }
    }

    /// Sends one part of at most [`MAX_PART`] bytes, and waits while the other end is behind.
    ///
    /// If this is cancelled, the stream is cut and every later call fails.
    pub async fn send(&mut self, part: &[u8]) -> Result<(), NetError> {
        if part.len() > MAX_PART {
            return Err(NetError::Oversized { length: part.len(), limit: MAX_PART });
        }
        self.check_whole()?;
        self.torn = true;
        let written = async {
            self.stream.write_all(&(part.len() as u32).to_le_bytes()).await?;
            self.stream.write_all(part).await
        };
        let written = written.await;
        // These errors recur at each later write, so they need no flag.
        self.torn = false;
        written.map_err(|error| match error {
            WriteError::Stopped(_) => NetError::Unwanted,
            _ => self.gone.clone(),
        })
    }

    /// Marks the stream as whole, and waits until all of it has reached the other host. It may not have been read yet.
    pub async fn finish(mut self) -> Result<(), NetError> {
        self.check_whole()?;
        self.stream.finish().map_err(|_| NetError::Unwanted)?;
        match self.stream.stopped().await {
            Ok(None) => Ok(()),
            Ok(Some(_)) => Err(NetError::Unwanted),
            Err(StoppedError::ConnectionLost(_) | StoppedError::ZeroRttRejected) => Err(self.gone.clone()),
        }
    }

    fn check_whole(&mut self) -> Result<(), NetError> {
        if self.torn {
            let _ = self.stream.reset(code::BROKEN);
            return Err(NetError::Cut);
        }
        Ok(())
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        // Left to itself, quinn would finish the stream cleanly. One that has been delivered is past resetting.
        let _ = self.stream.reset(code::BROKEN);
    }
}

/// The receiving end of a transfer or a call. Its methods lose nothing when cancelled, and an error is final.
pub struct Receiver {
    stream: RecvStream,
    gone: NetError,
    limit: usize,
    /// The stream's greeting has been read.
    greeted: bool,
    /// As much as has come of the next part's length, and of the part.
    prefix: Vec<u8>,
    part: Vec<u8>,
    end: Option<Result<(), NetError>>,
    _hold: Hold,
}

impl Receiver {
    pub(crate) fn new(stream: RecvStream, gone: NetError, hold: Hold) -> Self {
        Self {
            stream,
            gone,
            limit: MAX_PART,
            greeted: true,
            prefix: Vec::new(),
            part: Vec::new(),
            end: None,
            _hold: hold,
        }
    }

    /// For a stream whose greeting is still to come, so that nothing else has to wait for it.
    pub(crate) fn before_greeting(stream: RecvStream, gone: NetError, hold: Hold) -> Self {
        Self { greeted: false, ..Self::new(stream, gone, hold) }
    }

    /// Refuses any part longer than this, which can only be less than [`MAX_PART`].
    pub fn limit_parts(&mut self, bytes: usize) {
        self.limit = bytes.min(MAX_PART);
    }

    /// The length of the part that [`next`](Self::next) will give. No memory has been taken for it yet.
    pub async fn next_len(&mut self) -> Result<Option<usize>, NetError> {
        if self.end.is_none() {
            match self.read_length().await {
                Ok(Some(length)) => return Ok(Some(length)),
                Ok(None) => self.end = Some(Ok(())),
                Err(error) => return Err(self.fail(error)),
            }
        }
        self.end.clone().transpose().map(|_| None)
    }

    /// The next part. `None` means that the sender finished and that every part has been given.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, NetError> {
        let Some(length) = self.next_len().await? else { return Ok(None) };
        match fill(&mut self.stream, &mut self.part, length, &self.gone).await {
            Ok(true) => {
                self.prefix.clear();
                Ok(Some(std::mem::take(&mut self.part)))
            }
            Ok(false) => Err(self.fail(NetError::Cut)),
            Err(error) => Err(self.fail(error)),
        }
    }

    /// Tells the other end that no more is wanted, as dropping does. A client's receiver also hangs up the call, and
    /// returns once the packet that says so has left, so the process can exit straight after.
    pub fn close(self) {}

    async fn read_length(&mut self) -> Result<Option<usize>, NetError> {
        if !self.greeted {
            fill(&mut self.stream, &mut self.prefix, GREETING.len(), &self.gone).await?;
            if std::mem::take(&mut self.prefix) != GREETING {
                return Err(NetError::Cut);
            }
            self.greeted = true;
        }
        fill(&mut self.stream, &mut self.prefix, size_of::<u32>(), &self.gone).await?;
        match self.prefix.first_chunk().map(|bytes| u32::from_le_bytes(*bytes) as usize) {
            Some(length) if length > self.limit => Err(NetError::Oversized { length, limit: self.limit }),
            None if !self.prefix.is_empty() => Err(NetError::Cut),
            length => Ok(length),
        }
    }

    fn fail(&mut self, error: NetError) -> NetError {
        let _ = self.stream.stop(code::BROKEN);
        self.part = Vec::new();
        self.end = Some(Err(error.clone()));
        error
    }
}

/// Reads until `buffer` holds `length` bytes, and says whether they came before the stream's end.
async fn fill(stream: &mut RecvStream, buffer: &mut Vec<u8>, length: usize, gone: &NetError) -> Result<bool, NetError> {
    buffer.try_reserve_exact(length - buffer.len()).map_err(NetError::local)?;
    while buffer.len() < length {
        match stream.read_chunk(length - buffer.len(), true).await {
            Ok(Some(chunk)) => buffer.extend_from_slice(&chunk.bytes),
            Ok(None) => return Ok(false),
            Err(ReadError::Reset(_)) => return Err(NetError::Cut),
            Err(_) => return Err(gone.clone()),
        }
    }
    Ok(true)
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sender").field(&self.stream.id()).finish()
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Receiver").field(&self.stream.id()).finish()
    }
}
