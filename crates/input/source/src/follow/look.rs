//! Noticing what has changed on disk.
//!
//! inotify names the files that changed. A survey, which lists every folder and asks after every file, finds what
//! inotify cannot tell of. The more files there are, the rarer surveys are, so that their cost stays the same.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use headwater_model::Timestamp;

use super::Lost;
use super::entry::{Entry, Identity, Kin};
use super::files::Files;
use super::orphans::Orphan;
use super::watch::{Change, Notice};
use crate::find::is_absence;
use crate::{Framing, Loss};

/// The time between surveys for each file, with inotify and without. Asking after a file takes about 4 µs.
const WATCHED_PAUSE: Duration = Duration::from_millis(2);
const POLLED_PAUSE: Duration = Duration::from_micros(500);
const SHORTEST_WATCHED_PAUSE: Duration = Duration::from_secs(1);
/// Up to this many files are surveyed at every look.
const FEW: u32 = 64;
/// Listing this many names costs as much as asking after one file.
const NAMES_TO_A_FILE: usize = 8;
/// How often a wait asks the kernel for news, and how far apart polls get on quiet files.
const BEAT: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// How long the writer of a deleted file, and of one that was moved away, may pause before the file is let go.
const DELETED_LINGER: Duration = Duration::from_secs(5);
const MOVED_LINGER: Duration = Duration::from_secs(60);
/// A deleted file takes up disk for as long as it is open, so it is never held for longer.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Looking {
    /// Nothing is to be read before the next look.
    pub is_urgent: bool,
    pub began_at: Option<Timestamp>,
    needs_survey: bool,
    /// Paths that turned out not to be what they seemed.
    doubted: Vec<Arc<Path>>,
    /// Entries that have lost their last name since the last look ended.
    bereft: Vec<Identity>,
    /// By the follower's clock.
    surveyed_at: Duration,
    polled_at: Duration,
    stirred_at: Duration,
    /// What the last survey cost, in files.
    cost: u32,
    unlistable: HashSet<PathBuf>,
}

/// What one batch of notices says of a name.
#[derive(Default)]
struct News {
    has_changed_hands: bool,
    is_created: bool,
    is_written: bool,
}

impl<F: Framing> Files<F> {
    pub(super) fn look(&mut self) {
        let (elapsed, is_polling) = (self.clock.elapsed, self.finder.is_polling);
        let is_urgent = std::mem::take(&mut self.looking.is_urgent);
        let is_polls_turn =
            is_polling && (is_urgent || self.turns.is_idle() || self.looking.polled_at + BEAT <= elapsed);
        self.looking.began_at = self.looking.began_at.or(self.clock.now);
        self.hear();
        std::mem::take(&mut self.looking.doubted).iter().for_each(|path| self.examine(path, true));
        if is_polls_turn {
            self.looking.polled_at = elapsed;
            let open = self.handles.iter().filter_map(|(file, _)| self.entries.get(file)?.paths.first().cloned());
            if self.looking.cost > FEW {
                open.collect::<Vec<_>>().iter().for_each(|path| self.examine(path, false));
            }
            self.looking.needs_survey |= is_urgent || self.looking.cost <= FEW || !self.looking.bereft.is_empty();
        }
        let is_surveyed = self.looking.needs_survey
            || self.looking.cost > FEW * u32::from(is_polling) && self.next_survey() <= elapsed;
        if is_surveyed {
            self.survey();
        }
        // A file that was renamed during the look has been seen under neither name.
        if !self.looking.bereft.is_empty() {
            if is_polling { self.survey() } else { self.hear() }
        }
        self.settle_the_bereft();
        self.tend_the_unnamed();
        while let Some((_, file)) = self.turns.first_alarm().filter(|alarm| alarm.0 <= elapsed) {
            self.rouse(file);
            self.turns.cancel_alarm(file);
        }
        if is_surveyed || !is_polling {
            self.seen_until = self.clock.now;
        }
        if !self.turns.is_idle() {
            self.looking.stirred_at = elapsed;
        }
    }

    fn next_survey(&self) -> Duration {
        self.looking.surveyed_at
            + match self.finder.is_polling {
                true => POLLED_PAUSE * self.looking.cost,
                false => SHORTEST_WATCHED_PAUSE.max(WATCHED_PAUSE * self.looking.cost),
            }
    }

    pub(super) fn look_again(&mut self, file: Identity) {
        self.looking.doubted.extend(self.entries.get(&file).into_iter().flat_map(|entry| entry.paths.clone()));
        self.looking.is_urgent = true;
    }

    fn hear(&mut self) {
        let mut heard = BTreeMap::<PathBuf, News>::new();
        for notice in self.finder.watcher.as_ref().map_or(Vec::new(), |watcher| watcher.drain()) {
            let Notice::File { watch, name, change } = notice else {
                self.looking.needs_survey |= !matches!(notice, Notice::Subfolder) || self.finder.has_wild_folders();
                if matches!(notice, Notice::Missed) {
                    self.entries.values_mut().for_each(|entry| entry.is_unwatched = true);
                }
                continue;
            };
            let Some(path) = self.finder.path_of(watch, &name) else { continue };
            let news = heard.entry(path.clone()).or_default();
            match change {
                Change::Touched => {}
                Change::Written if news.has_changed_hands => news.is_written = true,
                Change::Written => {
                    if let Some(entry) = self.names.get(&*path).and_then(|file| self.entries.get_mut(file)) {
                        entry.has_unread = true;
                    }
                }
                Change::Deleted if news.is_created && news.is_written && Kin::of(&path).generation == 0 => {
                    *news = News { has_changed_hands: true, ..News::default() };
                    if let Some(naming) = self.finder.naming(&path) {
                        let why = "it was made, written and deleted between two looks".into();
                        self.orphans.add_unseen(naming.shown.into(), Kin::of(&path).family, why, self.clock.elapsed);
                    }
                }
                _ => *news = News { has_changed_hands: true, is_created: change == Change::Created, is_written: false },
            }
        }
        for (path, news) in heard {
            if news.has_changed_hands || self.names.contains_key(&*path) {
                self.examine(&path, true);
            }
        }
    }

    pub(super) fn survey(&mut self) {
        let entries = &self.entries;
        let is_known = |inode| entries.range(Identity::first(inode)..).next().is_some_and(|it| it.0.inode == inode);
        let listing = self.finder.walk(is_known);
        let new: Vec<_> = listing.paths.iter().filter(|path| !self.names.contains_key(path.as_path())).collect();
        self.names.keys().cloned().collect::<Vec<_>>().iter().for_each(|path| self.examine(path, false));
        new.into_iter().for_each(|path| self.examine(path, false));
        for (folder, error) in listing.failures {
            let (name, loss) = (folder.to_string_lossy().into(), Loss::Unreadable(error.to_string()));
            self.lost.extend(self.looking.unlistable.insert(folder).then_some(Lost { name, line: 0, loss }));
        }
        let cost = 1 + self.names.len() + listing.others / NAMES_TO_A_FILE;
        self.looking.cost = cost.try_into().unwrap_or(u32::MAX);
        (self.looking.surveyed_at, self.looking.needs_survey) = (self.clock.elapsed, false);
    }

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
    fn tend_the_unnamed(&mut self) {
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

    pub(super) fn wait(&mut self, at_most: Duration) {
        if !self.turns.is_idle() || self.looking.is_urgent || self.looking.needs_survey {
            return;
        }
        let elapsed = self.clock.elapsed;
        let poll = (self.finder.is_polling || !self.unnamed.is_empty())
            .then(|| elapsed + ((elapsed - self.looking.stirred_at) / 20).clamp(BEAT, LONGEST_POLL));
        let survey = (!self.finder.is_polling).then(|| self.next_survey());
        let alarms = [poll, survey, self.turns.first_alarm().map(|alarm| alarm.0), self.orphans.next_report()];
        let pause = alarms.into_iter().flatten().map(|at| at.saturating_sub(elapsed)).fold(at_most, Duration::min);
        let start = Instant::now();
        // Asking at a beat, rather than waking for each write, gathers a busy log's lines into chunks.
        while let Some(left) = pause.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            thread::sleep(left.min(BEAT));
            if self.finder.watcher.as_ref().is_some_and(|watcher| watcher.has_news()) {
                break;
            }
        }
    }
}
