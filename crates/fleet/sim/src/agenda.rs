use std::collections::BTreeMap;

use headwater_overlay::Instant;

/// What is still to happen, by time and then by order of entry.
#[derive(Debug)]
pub(crate) struct Agenda<T> {
    items: BTreeMap<u128, (Instant, T)>,
    entries: u64,
}

impl<T> Agenda<T> {
    pub(crate) fn new() -> Self {
        Self { items: BTreeMap::new(), entries: 0 }
    }

    pub(crate) fn push(&mut self, at: Instant, item: T) {
        self.entries += 1;
        // One integer, since tests run unoptimised and comparing keys is their inner loop.
        self.items.insert(at.since(Instant::ZERO).as_nanos() << 64 | u128::from(self.entries), (at, item));
    }

    /// The next item, unless it comes after `end`.
    pub(crate) fn pop(&mut self, end: Instant) -> Option<(Instant, T)> {
        Some(self.items.first_entry().filter(|first| first.get().0 <= end)?.remove())
    }
}
