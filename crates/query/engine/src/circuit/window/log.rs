//! The rows of a store, kept so that other queries' stores of the same stream take no more memory.
//!
//! Rows are cut into pieces, and a piece into a strip for each column and one for the instants. Where a piece ends
//! depends only on those instants, unless it grows too large first. So stores that began at different times, or that
//! keep different columns, make equal strips, which the process [holds once](crate::Strips).

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use headwater_aggregate::KeyCodec;
use headwater_model::{OverBudget, Size};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::circuit::Change;
use crate::strips::Strip;
use crate::{Error, Resources, Result};

pub(super) const STATE: &str = "the rows of a window";

/// The rows in a piece: on average, and at most.
const USUAL_ROWS: u64 = 256;
const MOST_ROWS: u64 = 2048;
const MOST_BYTES: usize = 128 << 10;
/// A row's instant and its weight.
const CHANGE_BYTES: usize = 16;

/// Rows numbered in order of arrival. A row costs its bytes and about 17 more.
pub(super) struct Log {
    columns: Vec<KeyCodec>,
    pieces: VecDeque<Piece<Arc<Strip>>>,
    /// The piece that is still being filled.
    open: Piece<Vec<u8>>,
    /// How many pieces have been forgotten.
    forgotten: usize,
    pub(super) end: u64,
    /// The last row's instant, and how many rows had it before.
    last: (i64, u64),
    shared_bytes: usize,
    resources: Resources,
}

/// Some consecutive rows.
struct Piece<S> {
    /// The number of the first.
    start: u64,
    /// Their changes, and then each column.
    strips: Box<[S]>,
}

/// Where a reader last was, so that reading on takes no search.
#[derive(Default)]
pub(super) struct Finger {
    /// Counted from the first that there ever was.
    piece: Cell<usize>,
    /// The number of the row after the one in `row`, and where each of its columns begins.
    next: u64,
    offsets: Vec<usize>,
    row: Vec<u8>,
}

impl Log {
    pub(super) fn new(rows: &KeyCodec, resources: &Resources) -> Result<Self> {
        let columns = rows.fields().iter().map(|field| KeyCodec::new(vec![field.clone()]));
        Ok(Self {
            columns: columns.collect::<Result<_, _>>()?,
            pieces: VecDeque::new(),
            open: Piece { start: 0, strips: vec![Vec::new(); rows.fields().len() + 1].into() },
            forgotten: 0,
            end: 0,
            last: (0, 0),
            shared_bytes: 0,
            resources: resources.clone(),
        })
    }

    /// The number of the oldest row.
    pub(super) fn start(&self) -> u64 {
        self.start_of(0)
    }

    /// It must be empty.
    pub(super) fn start_at(&mut self, number: u64) {
        (self.open.start, self.end) = (number, number);
    }

    /// The bytes that are its alone.
    pub(super) fn size(&self) -> usize {
        let piece = size_of::<Piece<Arc<Strip>>>() + size_of::<usize>() * (self.open.strips.len() + 2);
        self.pieces.len() * piece + self.open.strips.iter().map(Vec::capacity).sum::<usize>()
    }

    pub(super) fn shared_size(&self) -> usize {
        self.shared_bytes
    }

    pub(super) fn push(&mut self, mut row: &[u8], change: Change) -> Result<()> {
        self.last = (change.time, if self.last.0 == change.time { self.last.1 + 1 } else { 0 });
        let is_boundary = xxh3_64_with_seed(&self.last.0.to_le_bytes(), self.last.1).is_multiple_of(USUAL_ROWS);
        let (rows, bytes) = (self.end - self.open.start, self.open.strips.iter().map(Vec::len).sum::<usize>());
        if rows > 0 && is_boundary || rows >= MOST_ROWS || bytes >= MOST_BYTES {
            self.close_piece()?;
        }
        self.open.strips[0].extend_from_slice([change.time, change.weight].map(i64::to_le_bytes).as_flattened());
        for (column, strip) in self.columns.iter().zip(&mut self.open.strips[1..]) {
            let (own, rest) = row.split_at(column.width(row)?);
            strip.extend_from_slice(own);
            row = rest;
        }
        self.end += 1;
        Ok(())
    }

    fn close_piece(&mut self) -> Result<()> {
        let Resources { strips, budget, .. } = &self.resources;
        let wanted = self.shared_bytes + self.open.strips.iter().map(Vec::len).sum::<usize>();
        // The strips are reserved one by one, but together they may no more have the whole budget than a table may.
        let refusal = |available: usize| OverBudget { what: STATE, wanted: Size(wanted), available: Size(available) };
        if wanted > budget.largest() {
            return Err(refusal(budget.largest()).into());
        }
        let shared = self.open.strips.iter().map(|bytes| strips.share(bytes, STATE, budget));
        let shared: Box<[_]> =
            shared.collect::<Result<_, _>>().map_err(|full| refusal(self.shared_bytes + full.available.0))?;
        self.shared_bytes += shared.iter().map(|strip| strip.size()).sum::<usize>();
        self.pieces.push_back(Piece { start: std::mem::replace(&mut self.open.start, self.end), strips: shared });
        self.open.strips.iter_mut().for_each(Vec::clear);
        Ok(())
    }

    pub(super) fn forget_before(&mut self, number: u64) {
        while self.start_of(1) <= number
            && let Some(Piece { strips, .. }) = self.pieces.pop_front()
        {
            self.shared_bytes -= strips.iter().map(|strip| strip.size()).sum::<usize>();
            self.forgotten += 1;
        }
    }

    /// The open piece comes after the others, and the end after that.
    fn start_of(&self, piece: usize) -> u64 {
        match self.pieces.get(piece) {
            Some(closed) => closed.start,
            None if piece == self.pieces.len() => self.open.start,
            None => self.end,
        }
    }

    fn strip(&self, piece: usize, strip: usize) -> &[u8] {
        self.pieces.get(piece).map_or(&self.open.strips[strip], |closed| &closed.strips[strip])
    }

    fn piece_of(&self, number: u64, finger: &Finger) -> Option<usize> {
        let mut piece = finger.piece.get().saturating_sub(self.forgotten);
        if !(self.start_of(piece)..self.start_of(piece + 1)).contains(&number) {
            if !(self.start()..self.end).contains(&number) {
                return None;
            }
            piece =
                self.pieces.partition_point(|closed| closed.start <= number) - usize::from(number < self.open.start);
            finger.piece.set(self.forgotten + piece);
        }
        Some(piece)
    }

    /// There is none for a row that it does not hold.
    pub(super) fn change(&self, number: u64, finger: &Finger) -> Option<Change> {
        let piece = self.piece_of(number, finger)?;
        let place = (number - self.start_of(piece)) as usize * CHANGE_BYTES;
        let [time, weight, ..] = self.strip(piece, 0)[place..].as_chunks().0 else { return None };
        Some(Change { time: i64::from_le_bytes(*time), weight: i64::from_le_bytes(*weight) })
    }

    pub(super) fn row<'f>(&self, number: u64, finger: &'f mut Finger) -> Result<&'f [u8]> {
        let piece = self.piece_of(number, finger).ok_or(Error::ForeignSnapshot)?;
        let start = self.start_of(piece);
        if !(start + 1..=number + 1).contains(&finger.next) {
            finger.next = start;
            finger.offsets.clear();
            finger.offsets.resize(self.columns.len(), 0);
        }
        while finger.next <= number {
            finger.row.clear();
            for ((column, offset), strip) in self.columns.iter().zip(&mut finger.offsets).zip(1..) {
                let rest = &self.strip(piece, strip)[*offset..];
                let own = &rest[..column.width(rest)?];
                finger.row.extend_from_slice(own);
                *offset += own.len();
            }
            finger.next += 1;
        }
        Ok(&finger.row)
    }
}
