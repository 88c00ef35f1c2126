use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use headwater_model::{Budget, Example, OverBudget, Problem, Reservation, Tally};
use headwater_scan::{FileProfile, Findings, Profile, Scanner, Selection};
use headwater_source::{Chunk, ChunkReader, Chunks, Input, Limits, Loss};

use crate::Piece;
use crate::buffer::LentBuffer;
use crate::file::File;
use crate::ledger::Ledger;
use crate::report::{place_by_offset, problem_of};

/// One pass over a stream, for one query.
pub struct Scan {
    chunks: Arc<Chunks<File>>,
    ledger: Arc<Ledger>,
    selection: Arc<Selection>,
    limits: Limits,
    budget: Budget,
}

/// One thread's part in a [`Scan`]. It holds about 1 MiB, and more while it reads a long record.
pub struct Reader {
    source: ChunkReader<File>,
    buffer: LentBuffer,
    scanner: Scanner,
    scanner_memory: Reservation,
    ledger: Arc<Ledger>,
    limits: Limits,
}

impl Scan {
    pub(crate) fn new(
        inputs: Arc<[Input]>,
        profile: Arc<Profile>,
        selection: Selection,
        ordered: bool,
        limits: Limits,
        budget: &Budget,
    ) -> Self {
        let ledger = Arc::new(Ledger::new(inputs.clone()));
        let chunks = Chunks::new(inputs.clone(), ordered, limits, budget, move |input, glimpse| {
            Arc::new(File::new(&profile, inputs[input].name(), glimpse))
        });
        Self { chunks, ledger, selection: Arc::new(selection), limits, budget: budget.clone() }
    }

    pub fn reader(&self) -> Reader {
        Reader {
            source: self.chunks.reader(),
            buffer: LentBuffer::new(&self.budget),
            scanner: Scanner::new(self.selection.clone()),
            scanner_memory: self.budget.empty_reservation("the columns of a chunk of input"),
            ledger: self.ledger.clone(),
            limits: self.limits,
        }
    }

    /// Makes every reader come to its end soon, even one that is waiting for a quiet pipe.
    pub fn stop(&self) {
        self.chunks.stop();
    }

    /// The bytes read so far, as they lie on disk, and how many there are. A pipe has no known end.
    pub fn progress(&self) -> (u64, Option<u64>) {
        self.chunks.progress()
    }

    /// What the readers met. Call it once they are dropped, whether or not they came to the end.
    pub fn finish(&self) -> Tally {
        self.ledger.close()
    }
}

impl Reader {
    /// Reads and scans one chunk. `None` is the end. After an error the scan lacks a chunk, and is of no use.
    pub fn read(&mut self) -> Result<Option<Piece>, OverBudget> {
        self.try_read().inspect_err(|_| self.ledger.abandon())
    }

    fn try_read(&mut self) -> Result<Option<Piece>, OverBudget> {
        let Some(chunk) = self.source.read(self.buffer.take_back())? else { return Ok(None) };
        let text = self.buffer.lend(chunk.range.clone());
        let (rows, mut findings) = match chunk.framing.as_ref().filter(|_| !chunk.range.is_empty()) {
            Some(file) => self.scan(&file.profile, &chunk, text.clone())?,
            None => (self.scanner.nothing(), Findings::default()),
        };
        let bytes = chunk.range.len();
        findings.tally.bytes = bytes as u64;
        if let Some(loss) = chunk.loss {
            self.note(loss, &mut findings);
        }
        if self.ledger.starts_midway(chunk.input) {
            findings.tally.problems.values_mut().for_each(|it| place_by_offset(&mut it.first, &text, chunk.offset));
        }
        let too_narrow = !findings.tally.wider.is_empty();
        let preamble_lines = chunk.framing.map_or(0, |file| file.profile.layout().preamble_lines());
        self.ledger.enter(chunk.input, chunk.index, preamble_lines as u64, findings);
        Ok(Some(Piece { too_narrow, bytes, ..Piece::new(chunk.sequence, rows) }))
    }

    fn scan(
        &mut self,
        file: &Arc<FileProfile>,
        chunk: &Chunk<File>,
        text: Buffer,
    ) -> Result<(RecordBatch, Findings), OverBudget> {
        self.scanner_memory.resize(self.scanner.appetite(file, &text))?;
        let scanned = self.scanner.scan(file, text, &mut || self.ledger.history_before(chunk.input, chunk.index));
        self.scanner_memory.resize(self.scanner.memory().max(self.scanner_memory.bytes()))?;
        Ok(scanned)
    }

    fn note(&self, loss: Loss, findings: &mut Findings) {
        let (problem, detail) = problem_of(loss, self.limits);
        let mut line = 0;
        if problem == Problem::Malformed {
            findings.line_ends += 1;
            findings.tally.records += 1;
            line = findings.line_ends;
        }
        findings.tally.note(problem, 1, Example { line, detail, ..Example::default() });
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.ledger.abandon();
        }
    }
}
