//! Whether merging a leaf early would free enough to be worth it.
//!
//! Merging only when a leaf is full is fastest, but a key that keeps coming would then be held a hundred times over.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::cursor::Segment;
use crate::{Cursor, Error};

const SAMPLE: usize = 1024;

/// Reads the first records of a leaf, and says whether at least two fifths of its records repeat a key.
pub(crate) fn is_mostly_repeats(leaf: &Arc<Segment>) -> Result<bool, Error> {
    let repeats = Arc::new(AtomicUsize::new(0));
    let counter = repeats.clone();
    let count = move |_: &mut Vec<u8>, _: &[u8]| {
        counter.fetch_add(1, Relaxed);
        Ok(())
    };
    let mut cursor = Cursor::new(vec![leaf.clone()], &[], Some(Arc::new(count)));
    let mut keys = 0;
    while keys + repeats.load(Relaxed) < SAMPLE && cursor.next()?.is_some() {
        keys += 1;
    }
    Ok(3 * repeats.load(Relaxed) >= 2 * keys)
}
