//! The files that one path follows, and what is known of each.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use headwater_model::{Budget, OverBudget, Reservation, Timestamp};
use rustix::fs::{Mode, OFlags};

use super::cut::Fault;
use super::entry::{Entry, Identity};
use super::finder::Finder;
use super::look::Looking;
use super::orphans::{Orphan, Orphans};
use super::position::{Position, Saved, Trail};
use super::text::Sequential;
use super::turns::Turns;
use super::{Clock, Inspect, Lost, Pending, Step, between};
use crate::inflow::reason;
use crate::rotation::Rotation;
use crate::{ChunkBuffer, Framing, Limits, Loss};

/// The files that were read last stay open, so that they can be drained even if they are deleted.
pub(super) const MOST_HANDLES: usize = 64;
/// How many files that give no records are dealt with in one call.
const STEPS: usize = 64;
/// A file that cannot be read is tried again this often, and reported at its second failure.
pub(super) const RETRY: Duration = Duration::from_secs(2);
/// How many of the trails that a file has lost are remembered.
const MOST_DISOWNED: usize = 16;
const BYTES_AN_ENTRY: usize = 900;
const BYTES_AN_ORPHAN: usize = 500;
const BYTES_A_FRAMING: usize = 2 << 10;

/// A follower of files. Its methods lie in `start`, `look`, `names`, `identify` and `read`, by what they do.
pub(super) struct Files<F> {
    pub finder: Finder,
    pub entries: BTreeMap<Identity, Entry>,
    pub names: HashMap<Arc<Path>, Identity>,
    /// The entries that have trails, by the first line's hash and the family.
    pub openings: BTreeSet<(u32, u64, Identity)>,
    /// The entries that repeat a trail, by that trail.
    pub copies: BTreeSet<(u64, Identity)>,
    /// Entries that are reached only through their handles.
    pub unnamed: BTreeSet<Identity>,
    pub orphans: Orphans,
    pub turns: Turns,
    /// The one that was used last comes last.
    pub handles: VecDeque<(Identity, Arc<File>)>,
    /// By trail, each with the length of the file that it was found from.
    pub framings: BTreeMap<u64, (Arc<F>, u64)>,
    /// The packed file that is being read, with its length when that began.
    pub unpacking: Option<(Identity, u64, Sequential)>,
    pub next_trail: u64,
    pub clock: Clock,
    pub looking: Looking,
    pub seen_until: Option<Timestamp>,
    pub lost: Vec<Lost>,
    pub inspect: Inspect<F>,
    pub limits: Limits,
    memory: Reservation,
}

impl<F: Framing> Files<F> {
    pub(super) fn new(finder: Finder, limits: Limits, budget: &Budget, inspect: Inspect<F>) -> Self {
        let (entries, names, openings, copies, unnamed, orphans, turns, handles, framings) = Default::default();
        let (unpacking, next_trail, clock, looking, seen_until, lost) = Default::default();
        Self {
            finder,
            entries,
            names,
            openings,
            copies,
            unnamed,
            orphans,
            turns,
            handles,
            framings,
            unpacking,
            next_trail,
            clock,
            looking,
            seen_until,
            lost,
            inspect,
            limits,
            memory: budget.empty_reservation("what is known of the followed files"),
        }
    }

    pub(super) fn read(&mut self, now: Timestamp, buffer: &mut ChunkBuffer) -> Result<Step<F>, OverBudget> {
        self.clock.advance(now);
        self.look();
        self.memory.resize(
            self.entries.len() * BYTES_AN_ENTRY
                + self.orphans.len() * BYTES_AN_ORPHAN
                + self.framings.len() * BYTES_A_FRAMING
                + self.unpacking.as_ref().map_or(0, |(_, _, text)| text.memory()),
        )?;
        for _ in 0..STEPS {
            // What happened to one file may have happened to its siblings too.
            if self.looking.is_urgent {
                break;
            }
            if let Some(file) = self.turns.next_arrival() {
                self.identify(file).or_else(|fault| self.fail(file, fault))?;
                continue;
            }
            self.orphans.expire(self.clock.elapsed, &mut self.lost);
            let family = |file| self.entries.get(&file).and_then(|it| it.trail.as_ref()).map_or(0, |it| it.family);
            let Some(file) = self.turns.next(self.unpacking.as_ref().map(|it| it.0), family) else {
                return Ok(Step::CaughtUp);
            };
            match self.take_turn(file, buffer) {
                Ok(Some(step)) => return Ok(step),
                Ok(None) => {}
                Err(fault) => self.fail(file, fault)?,
            }
        }
        Ok(Step::Busy)
    }

    pub(super) fn fail(&mut self, file: Identity, fault: Fault) -> Result<(), OverBudget> {
        match fault {
            Fault::Changed => self.disown(file),
            Fault::Memory(error) => {
                self.turns.again(file);
                return Err(error);
            }
            Fault::Io(error) if error.kind() == ErrorKind::NotFound => {
                self.turns.leave(file);
                self.look_again(file);
            }
            Fault::Io(error) => self.note_failure(file, reason(&error)),
        }
        Ok(())
    }

    /// A new log is often unreadable for a moment: it is not yet its owner's, or is half compressed.
    pub(super) fn note_failure(&mut self, file: Identity, why: String) {
        self.turns.leave(file);
        self.unpacking.take_if(|unpacking| unpacking.0 == file);
        let Some(entry) = self.entries.get_mut(&file) else { return };
        let (since, is_reported) = entry.failing.get_or_insert((self.clock.elapsed, false));
        if entry.is_packed {
            *since = entry.changed_at.max(*since);
        }
        if !*is_reported && *since + RETRY <= self.clock.elapsed {
            *is_reported = true;
            // A sibling that was never readable is nothing that the user asked for.
            if entry.is_matched || entry.trail.is_some() || entry.absent_at.is_some() {
                self.lost.push(Lost { name: entry.name.clone(), line: 0, loss: Loss::Unreadable(why) });
            }
        }
        // Damaged data stays damaged until its file changes.
        if !(*is_reported && entry.is_packed) {
            self.turns.sleep(file, self.clock.elapsed + RETRY, !*is_reported);
        }
    }

    /// `NotFound` if the file is no longer where it was seen.
    pub(super) fn open(&mut self, file: Identity) -> io::Result<Arc<File>> {
        let held = self.handles.iter().position(|(held, _)| *held == file).and_then(|at| self.handles.remove(at));
        let handle = match held {
            Some((_, handle)) => handle,
            None => {
                let path = self.entries.get(&file).and_then(|entry| entry.paths.first()).ok_or(ErrorKind::NotFound)?;
                // Something else may have taken the name, and opening a named pipe would block.
                let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
                let handle = File::from(rustix::fs::open(&**path, flags, Mode::empty())?);
                if Identity::of(&handle.metadata()?) != file {
                    return Err(ErrorKind::NotFound.into());
                }
                Arc::new(handle)
            }
        };
        if self.handles.len() >= MOST_HANDLES {
            let named = self.handles.iter().position(|(held, _)| !self.unnamed.contains(held));
            self.handles.remove(named.unwrap_or(0));
        }
        self.handles.push_back((file, handle.clone()));
        Ok(handle)
    }

    /// Opens a file, and brings its length up to date.
    pub(super) fn open_afresh(&mut self, file: Identity) -> io::Result<Arc<File>> {
        let handle = self.open(file)?;
        if let Some(entry) = self.entries.get_mut(&file) {
            entry.update(&handle.metadata()?, self.clock.elapsed);
        }
        Ok(handle)
    }

    /// Sees to it that a file which may have changed is looked into.
    pub(super) fn rouse(&mut self, file: Identity) {
        let Some(entry) = self.entries.get_mut(&file) else { return };
        if !self.turns.is_pending(file) {
            entry.absent_at = self.seen_until;
        }
        match &entry.trail {
            None => self.turns.arrive(file, entry),
            Some(trail) if entry.is_packed => self.turns.join_backlog(file, entry, trail.family),
            Some(_) => self.turns.join(file),
        }
    }

    pub(super) fn attach(&mut self, file: Identity, trail: Trail) {
        let Some(entry) = self.entries.get_mut(&file) else { return };
        self.openings.insert((trail.fingerprint.opening(), trail.family, file));
        if let Some(original) = entry.copy_of.take() {
            self.copies.remove(&(original, file));
        }
        entry.trail = Some(trail);
    }

    /// Makes an orphan of the trail that a file no longer holds. The file starts afresh.
    pub(super) fn disown(&mut self, file: Identity) {
        let Some(entry) = self.entries.get_mut(&file) else { return };
        if let Some(trail) = &entry.trail {
            entry.disowned.drain(..entry.disowned.len().saturating_sub(MOST_DISOWNED - 1));
            entry.disowned.push(trail.id);
            let why = "it was truncated or overwritten, and no copy was found of what may have been unread";
            let gap = (!trail.is_rotated || entry.has_unread && !entry.is_packed).then(|| why.into());
            self.orphan(file, |trail| Orphan { trail, file: None, is_drained: false, is_restored: false, gap });
        }
        if let Some(entry) = self.entries.get(&file) {
            self.turns.arrive(file, entry);
        }
        self.looking.is_urgent = true;
    }

    pub(super) fn orphan(&mut self, file: Identity, orphan: impl FnOnce(Trail) -> Orphan) {
        self.turns.leave(file);
        self.turns.cancel_alarm(file);
        self.unpacking.take_if(|unpacking| unpacking.0 == file);
        let Some(trail) = self.entries.get_mut(&file).and_then(|entry| entry.trail.take()) else { return };
        self.openings.remove(&(trail.fingerprint.opening(), trail.family, file));
        self.framings.remove(&trail.id);
        let copies = self.copies.range((trail.id, Identity::default())..).take_while(|copy| copy.0 == trail.id);
        copies.map(|copy| copy.1).collect::<Vec<_>>().into_iter().for_each(|copy| self.rouse(copy));
        self.orphans.add(orphan(trail), self.clock.elapsed);
    }

    /// How long a file has been as it is. If following began less long ago, its own time tells.
    pub(super) fn quiet(&self, entry: &Entry) -> Duration {
        let by_its_time = self.clock.now.map_or(Duration::ZERO, |now| between(Timestamp(entry.modified), now));
        let is_as_found = entry.changed_at.is_zero() && entry.absent_at.is_none();
        (self.clock.elapsed - entry.changed_at).max(if is_as_found { by_its_time } else { Duration::ZERO })
    }

    /// Whether a file is a log's earlier one, rather than one that merely has a number in its name.
    pub(super) fn is_rotated(&self, entry: &Entry) -> bool {
        let live = || Rotation::live(entry.paths.first()?);
        !entry.is_matched || live().is_some_and(|live| self.names.contains_key(&*live))
    }

    pub(super) fn pending(&self) -> Vec<Pending> {
        let pending = |(file, is_held)| {
            let entry = self.entries.get(&file)?;
            Some(Pending { trail: entry.trail.as_ref().map(|trail| trail.id), absent_at: entry.absent_at, is_held })
        };
        self.turns.pending().filter_map(pending).collect()
    }

    pub(super) fn position(&self) -> Position {
        let orphans =
            self.orphans.iter().map(|it| Saved { trail: it.trail.clone(), file: None, is_owed: it.gap.is_some() });
        let held = self.entries.iter().filter_map(|(&file, entry)| {
            let trail = entry.trail.clone()?;
            Some(Saved { is_owed: entry.has_unread || !trail.is_rotated, file: Some(file), trail })
        });
        Position::new(orphans.chain(held).collect())
    }
}
