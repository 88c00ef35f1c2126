//! Following standard input or another pipe.

use std::sync::Arc;
use std::time::Duration;

use headwater_model::{Budget, OverBudget, Reservation, Timestamp};

use super::cut::{Ending, Fault, Rest, cut, past_preamble};
use super::position::Cursor;
use super::text::{Sequential, Text};
use super::{Clock, Inspect, Lost, Pending, RECORD_WAIT, Records, Step};
use crate::chunk::leading_nuls;
use crate::inflow::{BYTE_ORDER_MARK, LARGEST_HEAD, SECOND_LINE_WAIT};
use crate::{ChunkBuffer, FindError, Framing, Glimpse, Input, Limits, Loss};

/// A pipe that is never empty counts as read back after this long.
const READ_BACK: Duration = Duration::from_secs(2);

/// A pipe's reader. It holds about 1 MiB, and more while a long record comes in.
pub(super) struct Piped<F> {
    name: Arc<str>,
    text: Sequential,
    cursor: Cursor,
    framing: Option<Arc<F>>,
    inspect: Inspect<F>,
    limits: Limits,
    memory: Reservation,
    clock: Clock,
    /// Where the bytes ended at the last read, and when that last changed.
    end: u64,
    grew_at: Duration,
    rest: Rest,
    /// When it last held no whole line that had not been handed on.
    empty_at: Option<Timestamp>,
    pub seen_until: Option<Timestamp>,
    pub lost: Vec<Lost>,
}

impl<F: Framing> Piped<F> {
    pub(super) fn new(input: &Input, limits: Limits, budget: &Budget, inspect: Inspect<F>) -> Result<Self, FindError> {
        let opened = input.open().map_err(|error| FindError::Unreachable { path: input.name().into(), error })?;
        let (glimpse, base) = (opened.glimpse, opened.inflow.offset());
        let framing = glimpse.head.contains(&b'\n').then(|| inspect(input.name(), &glimpse));
        let start = Cursor::at_start(base);
        Ok(Self {
            name: input.name().into(),
            text: Sequential::new(opened.inflow, true),
            cursor: framing.as_deref().map_or(start, |framing| past_preamble(start, framing, base, &glimpse.head)),
            framing,
            inspect,
            limits,
            memory: budget.empty_reservation("input from a pipe"),
            clock: Clock::default(),
            end: base,
            grew_at: Duration::ZERO,
            rest: Rest::More,
            empty_at: None,
            seen_until: None,
            lost: Vec::new(),
        })
    }

    pub(super) fn read(&mut self, now: Timestamp, buffer: &mut ChunkBuffer) -> Result<Step<F>, OverBudget> {
        self.clock.advance(now);
        self.seen_until = Some(now);
        if self.clock.elapsed >= READ_BACK {
            self.empty_at.get_or_insert(now);
        }
        self.memory.resize(self.text.memory())?;
        if self.rest != Rest::More {
            self.text.fetch(Duration::ZERO);
        }
        let has_grown = self.note_growth();
        let is_due = self.rest == Rest::Lines && self.quiet() >= RECORD_WAIT;
        if self.rest != Rest::More && !has_grown && !is_due && !self.text.inflow.is_drained() {
            return Ok(self.caught_up());
        }
        let Some(framing) = self.framing.clone().or_else(|| self.detect()) else { return Ok(self.caught_up()) };
        if self.text.approach(self.cursor.offset.saturating_sub(self.cursor.seam.length() as u64), LARGEST_HEAD) {
            return Ok(Step::Busy);
        }
        let ending = if is_due && !has_grown { Ending::Quiet } else { Ending::Open };
        let cut = match cut(&mut self.text, self.cursor, &*framing, ending, self.limits, buffer) {
            Ok(cut) => cut,
            Err(Fault::Memory(error)) => return Err(error),
            Err(Fault::Changed | Fault::Io(_)) => return Ok(self.end()),
        };
        self.note_growth();
        self.rest = cut.rest;
        let at = std::mem::replace(&mut self.cursor, cut.next);
        self.lost.extend(cut.is_too_long.then(|| at.long_record(&self.name)));
        Ok(match cut.rest {
            _ if !cut.range.is_empty() => Step::Records(Records {
                trail: 0,
                name: self.name.clone(),
                framing,
                range: cut.range,
                offset: at.offset,
                lines_before: at.lines,
                // A pipe has no past: its writer waits for its reader.
                absent_at: Some(now),
                written_at: Some(now),
            }),
            Rest::More => Step::Busy,
            _ if self.text.inflow.is_drained() => self.end(),
            _ => self.caught_up(),
        })
    }

    /// Finds the framing of a pipe that was silent at first, once it has two lines or has stopped after one.
    fn detect(&mut self) -> Option<Arc<F>> {
        let mut head = vec![0; LARGEST_HEAD];
        let read = self.text.read_at(&mut head, self.cursor.offset).ok()?;
        head.truncate(read);
        self.note_growth();
        let nuls = leading_nuls(&head);
        let litter = nuls + if head[nuls..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        head.drain(..litter);
        let lines = memchr::memchr_iter(b'\n', &head).take(2).count();
        // A first line that is an object is no header.
        let is_enough = lines == 2 || lines == 1 && (head.starts_with(b"{") || self.quiet() >= SECOND_LINE_WAIT);
        if !is_enough && read < LARGEST_HEAD && !self.text.inflow.is_drained() {
            self.rest = if lines == 0 { Rest::HalfLine } else { Rest::Lines };
            return None;
        }
        let glimpse = Glimpse { head, is_all: self.text.has_ended(), ..Glimpse::default() };
        let framing = (self.inspect)(&self.name, &glimpse);
        let base = self.cursor.offset + litter as u64;
        self.cursor = past_preamble(Cursor::at_start(base), &*framing, base, &glimpse.head);
        Some(self.framing.insert(framing).clone())
    }

    fn note_growth(&mut self) -> bool {
        let has_grown = std::mem::replace(&mut self.end, self.text.end()) != self.end;
        if has_grown {
            self.grew_at = self.clock.elapsed;
        }
        has_grown
    }

    fn quiet(&self) -> Duration {
        self.clock.elapsed - self.grew_at
    }

    fn caught_up(&mut self) -> Step<F> {
        let held_for = if self.rest == Rest::Lines { self.quiet() + RECORD_WAIT } else { Duration::ZERO };
        let now = self.clock.now.map(|now| Timestamp(now.0.saturating_sub(held_for.as_nanos() as i64)));
        self.empty_at = self.empty_at.max(now);
        Step::CaughtUp
    }

    fn end(&mut self) -> Step<F> {
        let failure = self.text.inflow.failure().map(String::from);
        self.lost.extend(failure.map(|why| Lost { name: self.name.clone(), line: 0, loss: Loss::Unreadable(why) }));
        Step::Ended
    }

    pub(super) fn pending(&self) -> Option<Pending> {
        let is_held = self.rest == Rest::Lines;
        (is_held || self.rest == Rest::More).then_some(Pending { trail: Some(0), absent_at: self.empty_at, is_held })
    }

    pub(super) fn wait(&mut self, at_most: Duration) {
        match self.rest {
            Rest::More => {}
            _ if self.end != self.text.end() => {}
            Rest::Lines => drop(self.text.fetch(at_most.min(RECORD_WAIT / 5))),
            Rest::Nothing | Rest::HalfLine => drop(self.text.fetch(at_most)),
        }
    }
}
