//! Noticing what has changed on disk.
//!
//! inotify names the files that changed. A survey, which lists every folder and asks after every file, finds what
//! inotify cannot tell of. The more files there are, the rarer surveys are, so that their cost stays the same.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use headwater_model::Timestamp;

use super::Lost;
use super::entry::{Identity, Kin};
use super::files::Files;
use super::watch::{Change, Notice};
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

#[derive(Default)]
pub(super) struct Looking {
    /// Nothing is to be read before the next look.
    pub is_urgent: bool,
    pub began_at: Option<Timestamp>,
    pub needs_survey: bool,
    /// Paths that turned out not to be what they seemed.
    doubted: Vec<Arc<Path>>,
    /// Entries that have lost their last name since the last look ended.
    pub bereft: Vec<Identity>,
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
