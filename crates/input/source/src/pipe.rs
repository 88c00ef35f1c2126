//! A pipe, read by a thread of its own so that waiting for it can be cut short.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use crate::unpack::unpack;

const BLOCK_SIZE: usize = 64 << 10;
const QUEUED_BLOCKS: usize = 8;

/// The unpacked bytes of a pipe. The thread ends with the pipe, or at its next read once this is dropped.
pub(crate) struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    decoder_memory: Arc<AtomicUsize>,
}

impl Pipe {
    /// Starts to read the pipe at `path`, or standard input.
    pub(crate) fn start(path: Option<PathBuf>) -> io::Result<Self> {
        let (sender, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
        let decoder_memory = Arc::new(AtomicUsize::new(0));
        let memory = decoder_memory.clone();
        thread::Builder::new().name("pipe".into()).spawn(move || {
            if let Err(error) = pump(path, &sender, &memory) {
                // If the receiver is gone, nobody is left to tell.
                sender.send(Err(error)).ok();
            }
        })?;
        Ok(Self { blocks, decoder_memory })
    }

    /// The next bytes: none at the end, and `None` if nothing came in time.
    pub(crate) fn next(&self, patience: Duration) -> Option<io::Result<Vec<u8>>> {
        match self.blocks.recv_timeout(patience) {
            Ok(block) => Some(block),
            Err(RecvTimeoutError::Disconnected) => Some(Ok(Vec::new())),
            Err(RecvTimeoutError::Timeout) => None,
        }
    }

    pub(crate) fn memory(&self) -> usize {
        (QUEUED_BLOCKS + 2) * BLOCK_SIZE + self.decoder_memory.load(Relaxed)
    }
}

fn pump(path: Option<PathBuf>, sender: &SyncSender<io::Result<Vec<u8>>>, memory: &AtomicUsize) -> io::Result<()> {
    let mut unpacked = match path {
        Some(path) => unpack(File::open(path)?)?,
        None => unpack(io::stdin())?,
    };
    memory.store(unpacked.memory, Relaxed);
    let mut block = vec![0; BLOCK_SIZE];
    loop {
        match unpacked.text.read(&mut block) {
            Ok(0) => return Ok(()),
            Ok(read) if sender.send(Ok(block[..read].to_vec())).is_err() => return Ok(()),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}
