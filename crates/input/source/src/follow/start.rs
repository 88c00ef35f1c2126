//! Taking stock of the files that are there when following begins.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use headwater_model::Budget;

use super::entry::{Entry, Identity};
use super::files::Files;
use super::finder::Finder;
use super::fingerprint::Fingerprint;
use super::head::Head;
use super::identify::Newcomer;
use super::orphans::Orphan;
use super::position::{Cursor, Position, Saved, Trail};
use super::seam::Seam;
use super::text::{line_ends, read_fully};
use super::{Inspect, Outset};
use crate::rotation::Rotation;
use crate::{FindError, Framing, Input, Limits};

impl<F: Framing> Files<F> {
    pub(super) fn start(
        path: &str,
        outset: Outset<'_>,
        limits: Limits,
        budget: &Budget,
        inspect: Inspect<F>,
    ) -> Result<Self, FindError> {
        let mut files = Self::new(Finder::new(path)?, limits, budget, inspect);
        match outset {
            Outset::Inputs(inputs) => files.place(inputs),
            Outset::Saved(position) => files.restore(position),
        }
        Ok(files)
    }

    fn place(&mut self, inputs: &[Input]) {
        let starts: HashMap<_, _> = inputs.iter().filter_map(|it| Some((it.identity()?, it.part().start))).collect();
        self.survey();
        let mut arrivals: Vec<_> = std::iter::from_fn(|| self.turns.next_arrival()).collect();
        // Files that are being written come late, to keep their handles, and originals come before their twins.
        arrivals.sort_by_key(|file| self.entries.get(file).map(|entry| (self.has_twin(entry), entry.modified)));
        let mut later = Vec::new();
        for file in arrivals {
            let entry = &self.entries[&file];
            let is_old = self.is_rotated(entry);
            let start =
                starts.get(&(file.device, file.inode)).copied().unwrap_or(if is_old { entry.length } else { 0 });
            // A file that is being compressed, or cannot be read, is dealt with as one that comes later would be.
            if entry.length > 0 && !self.place_at(file, start).unwrap_or(false) {
                later.push(file);
            }
        }
        later.into_iter().for_each(|file| self.rouse(file));
    }

    /// Whether a compressed file stands beside a plain one of the same name.
    fn has_twin(&self, entry: &Entry) -> bool {
        entry.paths.iter().filter_map(|path| Rotation::unpacked(path)).any(|plain| self.names.contains_key(&*plain))
    }

    /// Says whether the file was given a trail.
    fn place_at(&mut self, file: Identity, start: u64) -> io::Result<bool> {
        let (handle, head) = self.head_of(file)?;
        let entry = &self.entries[&file];
        let (length, is_finished) = (entry.length, head.is_packed || self.is_rotated(entry));
        let Some(fingerprint) = Fingerprint::of(&head, is_finished) else { return Ok(false) };
        let newcomer = Newcomer { file, handle: &handle, head: &head };
        if self.has_twin(entry) && (head.is_cut || self.original_of(&newcomer, &fingerprint)?.is_some()) {
            return Ok(false);
        }
        let cursor = match start {
            // A file that has shrunk since its length was taken holds only what is new.
            _ if head.is_packed || start <= head.base || start > length => Cursor::at_start(head.base),
            _ if is_finished && start == length => cursor_at(&handle, &head, length)?,
            _ => cursor_at(&handle, &head, line_start(&handle, head.base, start, self.limits)?)?,
        };
        self.begin_trail(file, fingerprint, cursor);
        let Some(entry) = self.entries.get_mut(&file) else { return Ok(false) };
        if let Some(trail) = entry.trail.as_mut().filter(|_| head.is_packed && start > 0) {
            trail.spent = Some(start);
        }
        entry.has_unread = if head.is_packed { start < length } else { cursor.offset < length };
        if entry.has_unread {
            self.enqueue(file);
        }
        Ok(true)
    }

    fn restore(&mut self, position: &Position) {
        let held = || position.trails.iter().filter_map(|saved| saved.file);
        self.entries.extend(held().map(|file| (file, Entry::default())));
        // A file that is renamed during one survey may be seen under neither name.
        self.survey();
        self.survey();
        self.settle_the_bereft();
        for Saved { trail, file, is_owed } in position.trails.iter().cloned() {
            let trail = Trail { id: self.next_trail, ..trail };
            self.next_trail += 1;
            match file.and_then(|file| Some((file, self.entries.get_mut(&file)?))) {
                Some((file, entry)) if !entry.paths.is_empty() => {
                    (entry.has_unread, entry.is_packed) = (is_owed, trail.is_packed);
                    self.attach(file, trail);
                    self.enqueue(file);
                }
                _ => {
                    file.iter().for_each(|file| drop(self.entries.remove(file)));
                    let why = "it was gone when following resumed, and may have had lines that were not read";
                    let (gap, is_restored) = (is_owed.then(|| why.into()), file.is_some());
                    self.orphans.add(Orphan { trail, file, is_drained: false, is_restored, gap }, self.clock.elapsed);
                }
            }
        }
    }
}

fn cursor_at(file: &File, head: &Head, offset: u64) -> io::Result<Cursor> {
    Ok(Cursor { offset, seam: Seam::at(file, offset)?, lines: head.before(offset).map(line_ends), is_skipping: false })
}

/// The start of the line that `offset` lies in, so that a line that was half written is read whole.
fn line_start(file: &File, base: u64, offset: u64, limits: Limits) -> io::Result<u64> {
    let floor = base.max(offset.saturating_sub(limits.record as u64 + 1));
    let (mut block, mut end) = ([0; 4 << 10], offset);
    while end > floor {
        let start = floor.max(end.saturating_sub(block.len() as u64));
        let read = read_fully(file, &mut block[..(end - start) as usize], start)?;
        if let Some(line_end) = memchr::memrchr(b'\n', &block[..read]) {
            return Ok(start + line_end as u64 + 1);
        }
        end = start;
    }
    Ok(floor)
}
