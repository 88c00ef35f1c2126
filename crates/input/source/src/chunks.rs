//! Dealing the inputs of one scan out to its threads.
//!
//! A cursor goes through one input at a time. In an ordered scan all readers share one. Otherwise each has its
//! own, and helps the others once no input is left to open. So a scan has at most one file open for each reader.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use headwater_model::{Budget, OverBudget, Reservation, lock};

use crate::chunk::Filled;
use crate::inflow::{Inflow, reason};
use crate::input::Extent;
use crate::{Chunk, ChunkBuffer, Framing, Glimpse, Input, Limits, Loss, span};

type Cursor<F> = Arc<Mutex<Option<Reading<F>>>>;
type Inspect<F> = Box<dyn Fn(usize, &Glimpse) -> Arc<F> + Send + Sync>;

/// One pass over some inputs, shared by its readers.
pub struct Chunks<F> {
    inputs: Arc<[Input]>,
    inspect: Inspect<F>,
    ordered: bool,
    limits: Limits,
    budget: Budget,
    cursors: Mutex<Vec<Cursor<F>>>,
    next_input: AtomicUsize,
    next_sequence: AtomicU64,
    bytes_read: AtomicU64,
    stopped: AtomicBool,
}

struct Reading<F> {
    input: usize,
    next_index: u64,
    framing: Arc<F>,
    access: Access,
}

enum Access {
    Spans(Extent),
    Inflow(Box<Inflow>, Reservation, Option<Arc<AtomicU64>>),
}

/// One thread's way to a scan's chunks.
pub struct ChunkReader<F> {
    chunks: Arc<Chunks<F>>,
    own: Cursor<F>,
}

impl<F: Framing> Chunks<F> {
    /// `inspect` is given the number of each input and a glimpse of it, when its turn comes.
    pub fn new(
        inputs: Arc<[Input]>,
        ordered: bool,
        limits: Limits,
        budget: &Budget,
        inspect: impl Fn(usize, &Glimpse) -> Arc<F> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            inputs,
            inspect: Box::new(inspect),
            ordered,
            limits,
            budget: budget.clone(),
            cursors: Mutex::default(),
            next_input: AtomicUsize::new(0),
            next_sequence: AtomicU64::new(0),
            bytes_read: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        })
    }

    pub fn reader(self: &Arc<Self>) -> ChunkReader<F> {
        let mut cursors = lock(&self.cursors);
        if cursors.is_empty() || !self.ordered {
            cursors.push(Cursor::default());
        }
        ChunkReader { chunks: self.clone(), own: cursors[cursors.len() - 1].clone() }
    }

    /// Brings every reader to its end, even one that is waiting for a pipe.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// The bytes read so far, as they lie on disk, and how many there are. A pipe has no known end.
    pub fn progress(&self) -> (u64, Option<u64>) {
        let length = |input: &Input| (!input.is_pipe()).then(|| input.part().end - input.part().start);
        (self.bytes_read.load(Relaxed), self.inputs.iter().map(length).sum())
    }

    /// The cursor's next chunk. `None` once it is at its end and no input is left to open.
    fn advance(&self, cursor: &Cursor<F>, buffer: &mut ChunkBuffer) -> Result<Option<Chunk<F>>, OverBudget> {
        let mut guard = lock(cursor);
        while !self.stopped.load(Relaxed) {
            let Some(reading) = &mut *guard else {
                let input = self.next_input.fetch_add(1, Relaxed);
                if input >= self.inputs.len() {
                    break;
                }
                match self.open(input) {
                    Ok(reading) => *guard = reading,
                    Err(loss) => {
                        let filled = Filled { offset: 0, range: 0..0, loss: Some(loss) };
                        return Ok(Some(chunk(self.sequence(), input, 0, None, filled)));
                    }
                }
                continue;
            };
            let (input, index, framing) = (reading.input, reading.next_index, reading.framing.clone());
            reading.next_index += 1;
            match &mut reading.access {
                Access::Spans(extent) if index < span::count(extent, self.limits) => {
                    let (extent, sequence) = (extent.clone(), self.sequence());
                    drop(guard);
                    let filled = span::read(&extent, index, self.limits, buffer)?;
                    self.bytes_read.fetch_add(filled.range.len() as u64, Relaxed);
                    return Ok(Some(chunk(sequence, input, index, Some(framing), filled)));
                }
                Access::Spans(_) => {}
                Access::Inflow(inflow, reservation, taken) => {
                    reservation.resize(inflow.memory())?;
                    if let Some(filled) = inflow.next(&*framing, self.limits, buffer, &self.stopped)? {
                        let read = taken.as_ref().map_or(filled.range.len() as u64, |taken| taken.swap(0, Relaxed));
                        self.bytes_read.fetch_add(read, Relaxed);
                        return Ok(Some(chunk(self.sequence(), input, index, Some(framing), filled)));
                    }
                }
            }
            *guard = None;
        }
        Ok(None)
    }

    fn open(&self, input: usize) -> Result<Option<Reading<F>>, Loss> {
        if self.inputs[input].is_empty() {
            return Ok(None);
        }
        let mut opened = self.inputs[input].open().map_err(|error| Loss::Unreadable(reason(&error)))?;
        let framing = (self.inspect)(input, &opened.glimpse);
        let access = match opened.plain {
            Some(extent) if framing.is_lines() => Access::Spans(extent),
            _ => {
                opened.inflow.skip(framing.preamble());
                Access::Inflow(Box::new(opened.inflow), self.budget.empty_reservation("unpacking a file"), opened.taken)
            }
        };
        Ok(Some(Reading { input, next_index: 0, framing, access }))
    }

    fn sequence(&self) -> u64 {
        self.next_sequence.fetch_add(1, Relaxed)
    }
}

impl<F: Framing> ChunkReader<F> {
    /// Reads a chunk into `buffer`. `None` is the end. After an error the scan lacks a chunk, and is of no use.
    pub fn read(&mut self, buffer: &mut ChunkBuffer) -> Result<Option<Chunk<F>>, OverBudget> {
        buffer.reset(self.chunks.limits)?;
        if let Some(chunk) = self.chunks.advance(&self.own, buffer)? {
            return Ok(Some(chunk));
        }
        let mut others = lock(&self.chunks.cursors).clone();
        // Waiting for a thread that is unpacking comes last.
        others.sort_by_cached_key(|cursor| cursor.try_lock().is_err());
        for cursor in &others {
            if let Some(chunk) = self.chunks.advance(cursor, buffer)? {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}

fn chunk<F>(sequence: u64, input: usize, index: u64, framing: Option<Arc<F>>, filled: Filled) -> Chunk<F> {
    Chunk { sequence, input, index, offset: filled.offset, range: filled.range, framing, loss: filled.loss }
}
