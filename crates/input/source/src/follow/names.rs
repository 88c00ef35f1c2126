//! Which file is at which path, and what becomes of one that is at none.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, Identity, Kin};
use super::files::Files;
use super::orphans::Orphan;
use crate::Framing;
use crate::find::is_absence;

/// How long the writer of a deleted file, and of one that was moved away, may pause before the file is let go.
const DELETED_LINGER: Duration = Duration::from_secs(5);
const MOVED_LINGER: Duration = Duration::from_secs(60);
/// A deleted file takes up disk for as long as it is open, so it is never held for longer.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

impl<F: Framing> Files<F> {
    /// Finds out what is at a path now. If it `is_stirred`, it may have changed though its length and time have not.
    pub(super) fn examine(&mut self, path: &Path, is_stirred: bool) {
        let metadata = match fs::symlink_metadata(path) {
            Ok(metadata) => Some(metadata),
            Err(error) if is_absence(&error) => None,
            // It stays as it was known, and reading it reports the trouble.
            Err(_) => return,
        };
        self.looking.needs_survey |= is_stirred && metadata.as_ref().is_some_and(Metadata::is_symlink);
        let found = metadata.filter(Metadata::is_file).map(|metadata| (Identity::of(&metadata), metadata));
        let known = self.names.get(path).copied();
        if let Some(former) = known.filter(|&known| found.as_ref().is_none_or(|found| found.0 != known)) {
            self.names.remove(path);
            if let Some(entry) = self.entries.get_mut(&former) {
                entry.paths.retain(|own| **own != *path);
                self.looking.bereft.extend(entry.paths.is_empty().then_some(former));
            }
        }
        let Some((file, metadata)) = found else { return };
        let is_new_name = known != Some(file);
        if is_new_name && !self.name(file, path) {
            return;
        }
        let Some(entry) = self.entries.get_mut(&file) else { return };
        let was_unsettled = entry.is_unsettled && self.finder.is_polling;
        let may_have_changed =
            entry.update(&metadata, self.clock.elapsed) || is_stirred || is_new_name || was_unsettled;
        if may_have_changed || std::mem::take(&mut entry.is_unwatched) {
            self.rouse(file);
        }
        if is_new_name {
            self.put_in_backlog(file);
        }
    }

    /// What a file holds once it has left its name comes before what the next file of that name holds.
    fn put_in_backlog(&mut self, file: Identity) {
        let Some(entry) = self.entries.get_mut(&file) else { return };
        if let Some(trail) = entry.trail.as_ref().filter(|trail| trail.home != entry.kin.home || entry.paths.is_empty())
        {
            entry.due = entry.length;
            self.turns.join_backlog(file, entry, trail.family);
        }
    }

    /// Gives a file a name, and says whether the file is of interest.
    fn name(&mut self, file: Identity, path: &Path) -> bool {
        let naming = self.finder.naming(path);
        if naming.is_none() && !self.entries.contains_key(&file) {
            return false;
        }
        let (entry, path): (&mut Entry, Arc<Path>) = (self.entries.entry(file).or_default(), path.into());
        // The names that it had may be stale, and a hard link changes nothing.
        let is_linked = |own: &Arc<Path>| fs::symlink_metadata(own).is_ok_and(|it| Identity::of(&it) == file);
        if !entry.is_matched || !entry.paths.iter().any(is_linked) {
            (entry.kin, entry.is_matched) = (Kin::of(&path), naming.as_ref().is_some_and(|naming| naming.is_matched));
            entry.name = naming.map_or_else(|| path.to_string_lossy().into(), |naming| naming.shown.into());
        }
        entry.paths.insert(0, path.clone());
        self.names.insert(path, file);
        self.unnamed.remove(&file);
        true
    }

    pub(super) fn settle_the_bereft(&mut self) {
        for file in std::mem::take(&mut self.looking.bereft) {
            if let Some(entry) = self.entries.get_mut(&file).filter(|entry| entry.paths.is_empty()) {
                (entry.unnamed_at, entry.is_matched) = (self.clock.elapsed, false);
                self.unnamed.insert(file);
                // One without a handle is let go next.
                self.open_afresh(file).ok();
                self.rouse(file);
                self.put_in_backlog(file);
            }
        }
    }

    /// Deleted files are drained through their handles, and then let go.
    pub(super) fn tend_the_unnamed(&mut self) {
        let elapsed = self.clock.elapsed;
        for file in self.unnamed.iter().copied().collect::<Vec<_>>() {
            let handle = self.handles.iter().find(|(held, _)| *held == file);
            let metadata = handle.and_then(|(_, handle)| handle.metadata().ok());
            let Some(entry) = self.entries.get_mut(&file) else { continue };
            let Some(metadata) = metadata else {
                let is_live = entry.trail.as_ref().is_some_and(|trail| !trail.is_rotated);
                let is_unsure = is_live && (entry.is_unwatched || self.finder.is_polling);
                let why = "it was deleted or moved away before it was read to its end";
                let gap = (entry.has_unread || is_unsure).then(|| why.into());
                self.let_go(file, false, gap);
                continue;
            };
            let has_changed = entry.update(&metadata, elapsed);
            let (is_deleted, quiet) = (metadata.nlink() == 0, elapsed - entry.changed_at.max(entry.unnamed_at));
            let linger = if is_deleted { DELETED_LINGER } else { MOVED_LINGER };
            if !self.turns.is_pending(file) && quiet >= linger {
                let is_drained = entry.failing.is_none();
                self.let_go(file, is_drained, None);
            } else if is_deleted && elapsed - entry.unnamed_at >= LONGEST_HOLD {
                let offset = entry.trail.as_ref().map_or(0, |trail| trail.cursor.offset);
                let gap = match entry.length.saturating_sub(offset) {
                    0 => "it was deleted, and was let go while it was still being written".into(),
                    unread => format!("it was deleted, and was let go with {unread} bytes unread"),
                };
                self.let_go(file, false, Some(gap));
            } else if has_changed {
                self.rouse(file);
            }
        }
    }

    fn let_go(&mut self, file: Identity, is_drained: bool, gap: Option<String>) {
        let Some(entry) = self.entries.get(&file) else { return };
        let is_unread = entry.trail.is_none() && entry.copy_of.is_none() && entry.kin.generation == 0;
        if let Some(why) = gap.clone().filter(|_| is_unread) {
            self.orphans.add_unseen(entry.name.clone(), entry.kin.family, why, self.clock.elapsed);
        }
        self.orphan(file, |trail| Orphan { trail, file: Some(file), is_drained, is_restored: false, gap });
        if let Some(original) = self.entries.remove(&file).and_then(|entry| entry.copy_of) {
            self.copies.remove(&(original, file));
        }
        self.unnamed.remove(&file);
        self.handles.retain(|(held, _)| *held != file);
    }
}
