//! The pages that are in memory.

use std::ops::Range;

use super::pages::{Extent, FreePages, PAGE, pages_for, pieces};
use crate::Memory;

/// The unit in which memory is taken from the host and from the allocator.
pub(super) const SLAB: usize = 256 << 10;

const STRIDE: u32 = (SLAB / PAGE) as u32;

/// A slab lacks its last page. That leaves room for the allocator's header, and keeps extents from spanning slabs.
const USABLE: u32 = STRIDE - 1;

/// Allocations of one size, cut into pages. Blocks of any sizes can come and go without fragmenting the heap.
#[derive(Default)]
pub(super) struct Slabs {
    slabs: Vec<Vec<u8>>,
    free: FreePages,
    bytes: usize,
}

fn locate(extent: Extent) -> (usize, usize) {
    ((extent.first / STRIDE) as usize, (extent.first % STRIDE) as usize * PAGE)
}

impl Slabs {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Copies `bytes` in, if there is room or the host grants more.
    pub(super) fn put(&mut self, bytes: &[u8], memory: &dyn Memory) -> Option<Box<[Extent]>> {
        let lacking = pages_for(bytes.len()).saturating_sub(self.free.count()).div_ceil(USABLE) as usize;
        if lacking > 0 && !memory.take(lacking * SLAB) {
            return None;
        }
        for _ in 0..lacking {
            let index = self.slabs.iter().position(Vec::is_empty).unwrap_or(self.slabs.len());
            self.slabs.resize(self.slabs.len().max(index + 1), Vec::new());
            self.slabs[index] = vec![0; USABLE as usize * PAGE];
            self.free.add(Extent { first: index as u32 * STRIDE, count: USABLE });
            self.bytes += SLAB;
        }
        Some(self.fill(bytes))
    }

    /// Copies `bytes` in, if they fit in the slabs before the one that holds `page`.
    pub(super) fn put_below(&mut self, bytes: &[u8], page: u32) -> Option<Box<[Extent]>> {
        self.free.has_before(pages_for(bytes.len()), page - page % STRIDE).then(|| self.fill(bytes))
    }

    fn fill(&mut self, mut bytes: &[u8]) -> Box<[Extent]> {
        let extents = self.free.take(pages_for(bytes.len()));
        for &extent in &extents {
            let (slab, at) = locate(extent);
            let (part, rest) = bytes.split_at(extent.bytes().min(bytes.len()));
            self.slabs[slab][at..at + part.len()].copy_from_slice(part);
            bytes = rest;
        }
        extents
    }

    /// Appends a part of a block to `out`.
    pub(super) fn read(&self, extents: &[Extent], part: Range<usize>, out: &mut Vec<u8>) {
        for (extent, within) in pieces(extents, part) {
            let (slab, at) = locate(extent);
            out.extend_from_slice(&self.slabs[slab][at..][within]);
        }
    }

    pub(super) fn release(&mut self, extents: &[Extent], memory: &dyn Memory) {
        for &extent in extents {
            let free = self.free.add(extent);
            if free.count == USABLE {
                self.free.remove(free);
                self.slabs[locate(free).0] = Vec::new();
                self.bytes -= SLAB;
                memory.give_back(SLAB);
            }
        }
    }
}
