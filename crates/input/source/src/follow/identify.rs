//! Telling whether a file that has no trail continues an orphan, repeats another file, or is new.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::cut::Fault;
use super::entry::{Entry, Identity};
use super::files::{Files, MOST_HANDLES, RETRY};
use super::fingerprint::{Fingerprint, Likeness};
use super::head::Head;
use super::orphans::Orphan;
use super::position::{Cursor, Trail};
use super::read::HALF_LINE_WAIT;
use super::seam::Seam;
use crate::Framing;
use crate::rotation::Rotation;

/// How long a file that only repeats another must stay as it is, to count as a file of its own.
const COPY_WAIT: Duration = Duration::from_secs(1);
/// The same, under a rotated name of the other. logrotate syncs its copy to disk before it truncates.
const ROTATED_COPY_WAIT: Duration = Duration::from_secs(60);
/// Thousands of files may share a header, so only this many are compared from outside the family.
const MOST_STRANGERS: usize = 8;

/// A file that is being identified.
pub(super) struct Newcomer<'a> {
    pub file: Identity,
    pub handle: &'a File,
    pub head: &'a Head,
}

impl<F: Framing> Files<F> {
    pub(super) fn identify(&mut self, file: Identity) -> Result<(), Fault> {
        let Some(entry) = self.entries.get_mut(&file).filter(|entry| entry.trail.is_none()) else { return Ok(()) };
        if entry.length == 0 {
            entry.has_unread = false;
            // With a handle, what is written next can be read even if the file is deleted first.
            if entry.kin.generation == 0 && self.handles.len() < MOST_HANDLES {
                self.open(file).ok();
            }
            return Ok(());
        }
        let (handle, head) = self.head_of(file)?;
        let entry = &self.entries[&file];
        let quiet = self.quiet(entry);
        if head.is_cut && quiet < RETRY {
            self.turns.sleep(file, self.clock.elapsed + (RETRY - quiet), entry.copy_of.is_none());
            return Ok(());
        }
        let may_finish = head.is_packed || self.is_rotated(entry);
        let Some(fingerprint) = Fingerprint::of(&head, head.is_packed || may_finish && quiet >= HALF_LINE_WAIT) else {
            if head.is_cut {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            } else if may_finish && !head.bytes.is_empty() {
                self.turns.sleep(file, self.clock.elapsed + HALF_LINE_WAIT.saturating_sub(quiet), false);
            }
            return Ok(());
        };
        let newcomer = Newcomer { file, handle: &handle, head: &head };
        self.identify_sources(file)?;
        if self.entries.get(&file).is_none_or(|entry| entry.trail.is_some()) {
            return Ok(());
        }
        // This comes first because it makes orphans of the originals that have been truncated.
        let original = self.original_of(&newcomer, &fingerprint)?;
        if self.looking.is_urgent {
            // An original has just changed, so its copy may have grown since its head was read.
            self.turns.arrive(file, &self.entries[&file]);
            return Ok(());
        } else if let Some(orphan) = self.orphan_in(&newcomer, &fingerprint)? {
            self.adopt(&newcomer, orphan, fingerprint)?;
        } else if original.is_some_and(|original| self.waits_as_copy(file, original)) {
            return Ok(());
        } else if self.entries[&file].paths.iter().all(|path| self.finder.naming(path).is_none())
            && !self.unnamed.contains(&file)
            && !self.entries[&file].disowned.is_empty()
        {
            // Its inode has gone to a file that has nothing to do with the path.
            return Ok(());
        } else {
            self.begin_trail(file, fingerprint, Cursor::at_start(head.base));
        }
        self.enqueue(file);
        Ok(())
    }

    /// A rotated file may be a copy of what its log holds right now, or of its plain twin, so those come first.
    fn identify_sources(&mut self, file: Identity) -> Result<(), Fault> {
        let Some(path) = self.entries[&file].paths.first().cloned() else { return Ok(()) };
        for path in Rotation::live(&path).into_iter().chain(Rotation::unpacked(&path)) {
            self.examine(&path, false);
            let Some(source) = self.names.get(&*path).copied().filter(|&source| source != file) else { continue };
            let identified = self.verify(source).map_err(Fault::Io).and_then(|_| self.identify(source));
            identified.or_else(|fault| self.fail(source, fault))?;
        }
        Ok(())
    }

    /// Opens a file that has a trail, if it still holds that trail. If not, the trail becomes an orphan.
    fn verify(&mut self, file: Identity) -> io::Result<Option<(Arc<File>, Head)>> {
        let Some(trail) = self.entries.get(&file).and_then(|entry| entry.trail.clone()) else { return Ok(None) };
        let (handle, head) = self.head_of(file)?;
        let is_whole = head.is_packed || trail.cursor.seam.is_in(&handle, trail.cursor.offset)?;
        if trail.fingerprint.compare(&head) == Likeness::Same && is_whole {
            return Ok(Some((handle, head)));
        }
        self.disown(file);
        Ok(None)
    }

    pub(super) fn head_of(&mut self, file: Identity) -> io::Result<(Arc<File>, Head)> {
        let handle = self.open_afresh(file)?;
        let entry = self.entries.get_mut(&file).ok_or(io::ErrorKind::NotFound)?;
        let head = Head::of(&handle, entry.length).or_else(|_| {
            // It may have been truncated since its length was taken.
            entry.update(&handle.metadata()?, self.clock.elapsed);
            Head::of(&handle, entry.length)
        })?;
        entry.is_packed = head.is_packed;
        Ok((handle, head))
    }

    pub(super) fn begin_trail(&mut self, file: Identity, fingerprint: Fingerprint, cursor: Cursor) {
        let entry = &self.entries[&file];
        let is_packed = entry.is_packed;
        if entry.kin.generation > 0 {
            self.orphans.excuse(entry.kin.family);
        }
        let (name, home, family, is_rotated) =
            (entry.name.clone(), entry.kin.home, entry.kin.family, self.is_rotated(entry));
        self.attach(
            file,
            Trail { id: self.next_trail, name, home, family, fingerprint, cursor, is_rotated, is_packed, spent: None },
        );
        self.next_trail += 1;
    }

    /// Gives a file that has just got its trail a turn.
    pub(super) fn enqueue(&mut self, file: Identity) {
        self.turns.cancel_alarm(file);
        let Some(entry) = self.entries.get_mut(&file) else { return };
        entry.due = entry.length;
        match &entry.trail {
            Some(trail) if trail.is_rotated || trail.home != entry.kin.home || entry.is_packed => {
                self.turns.join_backlog(file, entry, trail.family)
            }
            _ => self.turns.join(file),
        }
    }

    /// A file with a trail that holds all that the newcomer does.
    pub(super) fn original_of(
        &mut self,
        newcomer: &Newcomer<'_>,
        fingerprint: &Fingerprint,
    ) -> io::Result<Option<Identity>> {
        let kin = self.entries[&newcomer.file].kin;
        let everyone = Identity::default()..=Identity::first(u64::MAX);
        for other in alike(&self.openings, fingerprint.opening(), kin.family, everyone).collect::<Vec<_>>() {
            let Some(trail) = self.entries.get(&other).and_then(|entry| entry.trail.clone()) else { continue };
            if trail.fingerprint.compare(newcomer.head) == Likeness::Different {
                continue;
            }
            let (handle, head) = match self.verify(other) {
                Ok(Some(opened)) => opened,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    self.look_again(other);
                    continue;
                }
                Ok(None) | Err(_) => continue,
            };
            let (length, is_kin) = (self.entries[&newcomer.file].length, trail.family == kin.family);
            let is_repeat = head.bytes.starts_with(&newcomer.head.bytes)
                && (kin.home != trail.home || newcomer.head.is_packed)
                && match (newcomer.head.is_packed, head.is_packed) {
                    (false, false) => Seam::at(newcomer.handle, length)?.is_in(&handle, length)?,
                    (false, true) => is_kin || head.is_full(),
                    // An earlier file of a log can begin as the live one does, and end there.
                    (true, _) => {
                        let is_equal = head.bytes.len() == newcomer.head.bytes.len();
                        let other = self.entries[&other].kin;
                        let is_rotated = other.generation > 0 || other.home != trail.home;
                        newcomer.head.is_full() || is_kin && (is_equal || is_rotated || newcomer.head.is_cut)
                    }
                };
            if is_repeat {
                return Ok(Some(other));
            }
            // It may have been truncated while the two were compared.
            self.verify(other).ok();
        }
        Ok(None)
    }

    /// Holds a file back as a copy, unless it has waited long enough to be taken for a file of its own.
    fn waits_as_copy(&mut self, file: Identity, original: Identity) -> bool {
        let Some((trail, family, is_packed)) = self
            .entries
            .get(&original)
            .and_then(|it| it.trail.as_ref().map(|trail| (trail.id, trail.family, it.is_packed)))
        else {
            return false;
        };
        let Some(entry) = self.entries.get_mut(&file) else { return false };
        if entry.is_matched && !entry.is_packed && !is_packed {
            let is_rotated = entry.kin.family == family && entry.kin.generation > 0;
            let until = entry.changed_at + if is_rotated { ROTATED_COPY_WAIT } else { COPY_WAIT };
            if until <= self.clock.elapsed {
                return false;
            }
            self.turns.sleep(file, until, !is_rotated);
        } else {
            self.turns.cancel_alarm(file);
        }
        if let Some(former) = entry.copy_of.replace(trail) {
            self.copies.remove(&(former, file));
        }
        self.copies.insert((trail, file));
        true
    }

    /// Takes the orphan that the newcomer continues: of several, the one that it has most in common with.
    fn orphan_in(&mut self, newcomer: &Newcomer<'_>, fingerprint: &Fingerprint) -> io::Result<Option<Orphan>> {
        let entry = &self.entries[&newcomer.file];
        let (mut best, is_one_line) = (None, fingerprint.is_one_line());
        for orphan in self.orphans.alike(fingerprint.opening(), entry.kin.family) {
            let Trail { id, fingerprint, cursor, spent, .. } = &orphan.trail;
            let likeness = fingerprint.compare(newcomer.head);
            // A header alone proves no copy.
            if likeness == Likeness::Different
                || likeness == Likeness::Shorter && is_one_line
                || !may_continue(newcomer.file, entry, orphan)
            {
                continue;
            }
            let fits = match (newcomer.head.before(cursor.offset), text_length(entry, newcomer.head)) {
                _ if spent.is_some() => likeness == Likeness::Same,
                // The original may have been read past where it was copied.
                (_, Some(length)) if length < cursor.offset => orphan.file.is_none() || newcomer.head.is_packed,
                _ if !entry.is_packed => cursor.seam.is_in(newcomer.handle, cursor.offset)?,
                (Some(before), _) => {
                    before.len().checked_sub(cursor.seam.length()).is_none_or(|at| cursor.seam.is(&before[at..]))
                }
                // The seam is checked once unpacking comes to it.
                (None, _) => true,
            };
            if fits {
                best = best.max(Some((likeness == Likeness::Same, cursor.offset, *id)));
            }
        }
        Ok(best.and_then(|(_, _, trail)| self.orphans.take(trail)))
    }

    fn adopt(&mut self, newcomer: &Newcomer<'_>, orphan: Orphan, fingerprint: Fingerprint) -> io::Result<()> {
        let (entry, mut trail) = (&self.entries[&newcomer.file], orphan.trail);
        let is_read =
            trail.spent.is_some() || text_length(entry, newcomer.head).is_some_and(|it| it < trail.cursor.offset);
        trail.spent = None;
        if entry.is_packed && (is_read || orphan.is_drained) {
            trail.spent = Some(entry.length);
        } else if is_read {
            trail.cursor =
                Cursor { offset: entry.length, seam: Seam::at(newcomer.handle, entry.length)?, ..Cursor::default() };
        }
        trail.is_rotated |= trail.home != entry.kin.home;
        self.attach(newcomer.file, Trail { fingerprint, is_packed: entry.is_packed, ..trail });
        Ok(())
    }
}

/// Whether more than chance speaks for a file that begins as an orphan does.
fn may_continue(file: Identity, entry: &Entry, orphan: &Orphan) -> bool {
    let trail = &orphan.trail;
    let is_elsewhere = entry.kin.home != trail.home;
    !entry.disowned.contains(&trail.id)
        && (entry.copy_of == Some(trail.id)
            || orphan.file == Some(file) && !orphan.is_drained && is_elsewhere
            || entry.kin.family == trail.family && entry.kin.generation > 0 && (is_elsewhere || trail.is_rotated)
            || trail.fingerprint.is_full() && (is_elsewhere || orphan.is_restored)
            || orphan.is_restored && orphan.file.is_some_and(|it| it.inode == file.inode && it.device != file.device))
}

/// `None` for a packed file that is longer than its head.
fn text_length(entry: &Entry, head: &Head) -> Option<u64> {
    if head.is_packed { (!head.is_full()).then(|| head.end()) } else { Some(entry.length) }
}

/// The members of an index by first line and family that have this first line: the family's, and a few others.
pub(super) fn alike<T: Copy + Ord>(
    index: &BTreeSet<(u32, u64, T)>,
    opening: u32,
    family: u64,
    all: RangeInclusive<T>,
) -> impl Iterator<Item = T> {
    let (least, greatest) = all.into_inner();
    let kin = index.range((opening, family, least)..=(opening, family, greatest));
    let others = index.range((opening, 0, least)..=(opening, u64::MAX, greatest)).filter(move |it| it.1 != family);
    kin.chain(others.take(MOST_STRANGERS)).map(|it| it.2)
}
