//! The pages that are on disk.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use super::pages::{Extent, FreePages, PAGE, pages_for, pieces};
use crate::host::lock;
use crate::{Disk, Error};

/// A disk, cut into pages. Its lock is not held while blocks are read or written.
pub(super) struct Spill {
    disk: Arc<dyn Disk>,
    cap: u64,
    space: Mutex<Space>,
}

#[derive(Default)]
struct Space {
    free: FreePages,
    end: u32,
}

/// Where a block lies on the disk, and what it must hash to.
#[derive(Clone)]
pub(super) struct Spilled {
    extents: Box<[Extent]>,
    checksum: u64,
}

impl Spilled {
    pub(super) fn check(&self, bytes: &[u8]) -> Result<(), Error> {
        if xxh3_64(bytes) == self.checksum { Ok(()) } else { Err(Error::Damaged("it changed in the spill file")) }
    }
}

fn offset(page: u32) -> u64 {
    u64::from(page) * PAGE as u64
}

impl Spill {
    pub(super) fn new(disk: Arc<dyn Disk>, cap: u64) -> Self {
        Self { disk, cap: cap.min(offset(u32::MAX)), space: Mutex::default() }
    }

    pub(super) fn bytes(&self) -> u64 {
        let space = lock(&self.space);
        offset(space.end - space.free.count())
    }

    pub(super) fn put(&self, bytes: &[u8]) -> Result<Spilled, Error> {
        let checksum = xxh3_64(bytes);
        let spilled = Spilled { extents: self.allocate(pages_for(bytes.len()))?, checksum };
        let mut rest = bytes;
        for extent in &spilled.extents {
            let (part, later) = rest.split_at(extent.bytes().min(rest.len()));
            self.disk.write_at(part, offset(extent.first)).inspect_err(|_| self.release(&spilled))?;
            rest = later;
        }
        Ok(spilled)
    }

    fn allocate(&self, count: u32) -> Result<Box<[Extent]>, Error> {
        let mut space = lock(&self.space);
        let more = Extent { first: space.end, count: count.saturating_sub(space.free.count()) };
        if offset(more.first) + offset(more.count) > self.cap {
            return Err(Error::DiskFull { cap: self.cap });
        }
        if more.count > 0 {
            space.free.add(more);
            space.end = more.end();
        }
        Ok(space.free.take(count))
    }

    /// Appends a part of a block to `out`.
    pub(super) fn read(&self, spilled: &Spilled, part: Range<usize>, out: &mut Vec<u8>) -> Result<(), Error> {
        for (extent, within) in pieces(&spilled.extents, part) {
            let at = out.len();
            out.resize(at + within.len(), 0);
            self.disk.read_at(&mut out[at..], offset(extent.first) + within.start as u64)?;
        }
        Ok(())
    }

    pub(super) fn release(&self, spilled: &Spilled) {
        let mut space = lock(&self.space);
        for &extent in &spilled.extents {
            let free = space.free.add(extent);
            // A file that cannot be shortened keeps its pages, and they are used again.
            if free.end() == space.end && self.disk.set_len(offset(free.first)).is_ok() {
                space.free.remove(free);
                space.end = free.first;
            }
        }
    }
}
