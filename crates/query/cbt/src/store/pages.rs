//! Which pages of an address space are free. A block takes any pages, adjacent or not, so no hole is ever too small.

use std::collections::BTreeMap;
use std::ops::Range;

pub(super) const PAGE: usize = 512;

/// Adjacent pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub first: u32,
    pub count: u32,
}

impl Extent {
    pub(super) fn end(self) -> u32 {
        self.first + self.count
    }

    pub(super) fn bytes(self) -> usize {
        self.count as usize * PAGE
    }
}

pub(super) fn pages_for(bytes: usize) -> u32 {
    bytes.div_ceil(PAGE) as u32
}

/// Where the bytes `part` of a block are: for each of its extents that has any, the range within that extent.
pub(super) fn pieces(extents: &[Extent], part: Range<usize>) -> impl Iterator<Item = (Extent, Range<usize>)> {
    let mut start = 0;
    extents.iter().filter_map(move |&extent| {
        let within = part.start.saturating_sub(start)..part.end.saturating_sub(start).min(extent.bytes());
        start += extent.bytes();
        (!within.is_empty()).then_some((extent, within))
    })
}

/// Free extents, none adjacent to another. The lowest go first, so that the top of the space empties and is given back.
#[derive(Default)]
pub(super) struct FreePages {
    extents: BTreeMap<u32, u32>,
    count: u32,
}

impl FreePages {
    pub(super) fn count(&self) -> u32 {
        self.count
    }

    /// Whether `count` pages are free before page `end`, which no extent spans.
    pub(super) fn has_before(&self, count: u32, end: u32) -> bool {
        let mut found = 0;
        self.extents.range(..end).any(|(_, free)| {
            found += free;
            found >= count
        })
    }

    /// Takes the lowest `count` pages, in ascending order, or all there are.
    pub(super) fn take(&mut self, mut count: u32) -> Box<[Extent]> {
        let mut taken = Vec::new();
        while count > 0
            && let Some((first, free)) = self.extents.pop_first()
        {
            let extent = Extent { first, count: free.min(count) };
            if free > count {
                self.extents.insert(extent.end(), free - count);
            }
            count -= extent.count;
            self.count -= extent.count;
            taken.push(extent);
        }
        taken.as_slice().into()
    }

    /// Frees an extent, and returns the free extent that it is now part of.
    pub(super) fn add(&mut self, mut extent: Extent) -> Extent {
        self.count += extent.count;
        extent.count += self.extents.remove(&extent.end()).unwrap_or(0);
        if let Some((&first, &count)) = self.extents.range(..extent.first).next_back()
            && first + count == extent.first
        {
            extent = Extent { first, count: count + extent.count };
        }
        self.extents.insert(extent.first, extent.count);
        extent
    }

    /// Takes out of the space an extent that [`FreePages::add`] has just returned.
    pub(super) fn remove(&mut self, extent: Extent) {
        self.extents.remove(&extent.first);
        self.count -= extent.count;
    }
}
