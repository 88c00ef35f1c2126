//! One file's turn: a chunk of its trail, checked against what was read before.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use headwater_model::Timestamp;

use super::cut::{Cut, Ending, Fault, Rest, cut, past_preamble};
use super::entry::Identity;
use super::files::Files;
use super::fingerprint::{Fingerprint, Likeness};
use super::head::Head;
use super::position::{Cursor, Trail};
use super::text::Sequential;
use super::{RECORD_WAIT, Records, Step};
use crate::inflow::FILE_HEAD;
use crate::input::{Extent, open_file};
use crate::{ChunkBuffer, Framing, Glimpse};

/// How long a rotated file must be quiet before a last line without its end counts.
pub(super) const HALF_LINE_WAIT: Duration = Duration::from_secs(3);
/// The framing of any other file is found again when it next grows.
const MOST_FRAMINGS: usize = 1024;
/// Unpacking this many chunks that were read before takes about as long as reading one.
const SKIPPED_CHUNKS: usize = 4;

impl<F: Framing> Files<F> {
    /// `None` if the turn took little work and gave nothing.
    pub(super) fn take_turn(&mut self, file: Identity, buffer: &mut ChunkBuffer) -> Result<Option<Step<F>>, Fault> {
        let handle = self.open_afresh(file)?;
        let entry = &self.entries[&file];
        let Some(mut trail) = entry.trail.clone() else {
            self.turns.leave(file);
            return Ok(None);
        };
        trail.is_rotated |= trail.home != entry.kin.home || entry.paths.is_empty();
        let quiet = self.quiet(entry);
        let ending = match quiet {
            _ if quiet >= HALF_LINE_WAIT && trail.is_rotated => Ending::Finished,
            _ if quiet >= RECORD_WAIT => Ending::Quiet,
            _ => Ending::Open,
        };
        let outcome = match entry.is_packed {
            true => self.cut_packed(file, &handle, &mut trail, ending, buffer)?,
            false => self.cut_plain(file, &handle, &mut trail, ending, buffer)?,
        };
        let (at, id, name, is_rotated) = (trail.cursor, trail.id, trail.name.clone(), trail.is_rotated);
        let Some(entry) = self.entries.get_mut(&file) else { return Ok(None) };
        let (absent_at, written_at) = (entry.absent_at, (!is_rotated).then_some(Timestamp(entry.modified)));
        let (cut, framing) = match outcome {
            Outcome::Cut(cut, framing) => (cut, framing),
            Outcome::Approaching => {
                entry.trail = Some(trail);
                return Ok(Some(Step::Busy));
            }
            Outcome::Nothing => {
                entry.trail = Some(trail);
                self.end_turn(file, Rest::Nothing, quiet);
                return Ok(None);
            }
        };
        entry.trail = Some(Trail { cursor: cut.next, ..trail });
        if cut.rest != Rest::More {
            // A record that is held back now, behind others, had not been begun at the last turn.
            let read_at = std::mem::replace(&mut entry.read_at, self.clock.now);
            entry.absent_at = entry.absent_at.max(read_at.filter(|_| !cut.range.is_empty()));
        }
        self.end_turn(file, cut.rest, quiet);
        self.lost.extend(cut.is_too_long.then(|| at.long_record(&name)));
        if cut.range.is_empty() {
            return Ok((cut.rest == Rest::More).then_some(Step::Busy));
        }
        let (range, offset, lines_before) = (cut.range, at.offset, at.lines);
        Ok(Some(Step::Records(Records {
            trail: id,
            name,
            framing,
            range,
            offset,
            lines_before,
            absent_at,
            written_at,
        })))
    }

    fn end_turn(&mut self, file: Identity, rest: Rest, quiet: Duration) {
        let Some(entry) = self.entries.get_mut(&file) else { return };
        let Some(trail) = &mut entry.trail else { return };
        (entry.has_unread, entry.is_unwatched) = (rest != Rest::Nothing, false);
        let is_past_due = rest != Rest::More || !entry.is_packed && trail.cursor.offset >= entry.due;
        if rest == Rest::More {
            if is_past_due {
                // A file that is written as fast as it is read must not hold up its siblings, nor time.
                entry.absent_at = entry.absent_at.or(self.looking.began_at);
            }
            if is_past_due && self.turns.is_in_backlog(file) {
                self.turns.leave(file);
                return self.turns.join(file);
            }
            return self.turns.again(file);
        }
        if let Some((_, length, text)) = self.unpacking.take_if(|unpacking| unpacking.0 == file) {
            if length != entry.length {
                return;
            } else if let Some(why) = text.inflow.failure() {
                return self.note_failure(file, why.into());
            } else if text.is_final() {
                trail.spent = Some(length);
            }
        }
        entry.failing = None;
        self.turns.leave(file);
        let wait_until = |wait: Duration| self.clock.elapsed + wait.saturating_sub(quiet);
        match rest {
            Rest::Lines => self.turns.sleep(file, wait_until(RECORD_WAIT), true),
            Rest::HalfLine if trail.is_rotated => self.turns.sleep(file, wait_until(HALF_LINE_WAIT), false),
            _ => self.turns.cancel_alarm(file),
        }
    }

    fn cut_plain(
        &mut self,
        file: Identity,
        handle: &Arc<File>,
        trail: &mut Trail,
        ending: Ending,
        buffer: &mut ChunkBuffer,
    ) -> Result<Outcome<F>, Fault> {
        let length = self.entries[&file].length;
        let outcome = match length.cmp(&trail.cursor.offset) {
            std::cmp::Ordering::Greater => {
                let framing = self.framing(handle, length, trail)?;
                Outcome::Cut(cut(&mut &**handle, trail.cursor, &*framing, ending, self.limits, buffer)?, framing)
            }
            std::cmp::Ordering::Equal if trail.cursor.seam.is_in(handle, length)? => Outcome::Nothing,
            _ => return Err(Fault::Changed),
        };
        // The head is checked last, so that it vouches for the records.
        let head = Head::plain(handle, trail.fingerprint.base)?;
        if trail.fingerprint.compare(&head) != Likeness::Same {
            return Err(Fault::Changed);
        }
        if let Some(longer) = Fingerprint::of(&head, false).filter(|it| it.opening() == trail.fingerprint.opening()) {
            trail.fingerprint = longer;
        }
        Ok(outcome)
    }

    /// A format that was told from a file's first few lines is looked at again each time the file has doubled.
    fn framing(&mut self, handle: &Arc<File>, length: u64, trail: &mut Trail) -> Result<Arc<F>, Fault> {
        let text = length.saturating_sub(trail.fingerprint.base);
        let is_current = |&&(_, seen): &&(_, u64)| seen >= FILE_HEAD as u64 || text < 2 * seen;
        if let Some((framing, _)) = self.framings.get(&trail.id).filter(is_current) {
            return Ok(framing.clone());
        }
        let opened = open_file(Extent { file: handle.clone(), start: 0, end: length });
        // The head's own check tells whether the file has changed, where looking at it fails.
        let is_intact = trail.fingerprint.compare(&Head::plain(handle, trail.fingerprint.base)?) == Likeness::Same;
        let glimpse = if is_intact { opened?.glimpse } else { return Err(Fault::Changed) };
        let modified = glimpse.modified.filter(|_| trail.is_rotated);
        Ok(self.inspect(Glimpse { is_all: false, modified, ..glimpse }, text, trail))
    }

    fn inspect(&mut self, glimpse: Glimpse, length: u64, trail: &mut Trail) -> Arc<F> {
        let framing = (self.inspect)(&trail.name, &glimpse);
        trail.cursor = past_preamble(trail.cursor, &*framing, trail.fingerprint.base, &glimpse.head);
        if self.framings.len() >= MOST_FRAMINGS {
            self.framings.pop_first();
        }
        self.framings.insert(trail.id, (framing.clone(), length));
        framing
    }

    fn cut_packed(
        &mut self,
        file: Identity,
        handle: &Arc<File>,
        trail: &mut Trail,
        ending: Ending,
        buffer: &mut ChunkBuffer,
    ) -> Result<Outcome<F>, Fault> {
        let entry = &self.entries[&file];
        let (length, effort) = (entry.length, SKIPPED_CHUNKS * self.limits.chunk);
        let extent = |end| Extent { file: handle.clone(), start: 0, end };
        if self.unpacking.as_ref().is_none_or(|unpacking| unpacking.0 != file) {
            let head = Head::of(handle, length)?;
            if trail.fingerprint.compare(&head) != Likeness::Same || !head.is_packed {
                return Err(Fault::Changed);
            } else if trail.spent == Some(length) {
                return Ok(Outcome::Nothing);
            }
            let opened = open_file(extent(trail.spent.map_or(length, |spent| spent.min(length))))?;
            if trail.spent.is_none() {
                self.inspect(opened.glimpse, u64::MAX, trail);
            }
            self.unpacking = Some((file, length, Sequential::new(opened.inflow, opened.is_compressed)));
        }
        let Some((_, _, text)) = &mut self.unpacking else { return Ok(Outcome::Nothing) };
        if trail.spent.is_some() {
            // The file has grown, so it matters after all where its old part ends.
            if !text.approach(u64::MAX, effort) {
                (trail.cursor, trail.spent) = (Cursor { offset: text.end(), ..Cursor::default() }, None);
                self.unpacking = None;
            }
            return Ok(Outcome::Approaching);
        }
        if text.approach(trail.cursor.offset.saturating_sub(trail.cursor.seam.length() as u64), effort) {
            return Ok(Outcome::Approaching);
        }
        let framing = match self.framings.get(&trail.id) {
            Some((framing, _)) => framing.clone(),
            None => self.inspect(open_file(extent(length))?.glimpse, u64::MAX, trail),
        };
        let (_, _, text) = self.unpacking.as_mut().ok_or_else(|| io::Error::from(io::ErrorKind::Interrupted))?;
        // Damage, or compression that is still going on, cuts the last line short.
        let ending = if text.is_final() { Ending::Open } else { ending };
        match cut(text, trail.cursor, &*framing, ending, self.limits, buffer) {
            // A copy may lack the last lines that were read from the original.
            Err(Fault::Changed) if text.end() < trail.cursor.offset => Ok(Outcome::Nothing),
            cut => Ok(Outcome::Cut(cut?, framing)),
        }
    }
}

enum Outcome<F> {
    Cut(Cut, Arc<F>),
    /// Unpacking has not yet come to the cursor.
    Approaching,
    Nothing,
}
