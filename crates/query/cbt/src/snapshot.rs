//! The contents of a tree at one moment, with the last merge left to the reader.

use std::sync::Arc;

use crate::cursor::Segment;
use crate::run::Entry;
use crate::writer::BlockWriter;
use crate::{Config, Cursor, Error, Merge, Run, Store};

/// The leaves of a tree, from [`Tree::snapshot`](crate::Tree::snapshot) or [`Tree::drain`](crate::Tree::drain).
///
/// It reads like a [`Run`], but each cursor merges the fragments of a leaf as it comes to them, within
/// [`Config::cursor_memory`]. For records that are read once, that saves compressing and unpacking them all again.
/// Clones share the blocks.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) leaves: Vec<Arc<Segment>>,
    pub(crate) config: Config,
    pub(crate) store: Store,
    pub(crate) merge: Arc<dyn Merge>,
}

impl Snapshot {
    /// Reads every record.
    pub fn cursor(&self) -> Cursor {
        self.cursor_from(&[])
    }

    /// Reads the records whose keys are at least `key`.
    pub fn cursor_from(&self, key: &[u8]) -> Cursor {
        let first = self.leaves.partition_point(|leaf| !leaf.span.ends_after(key));
        Cursor::new(self.leaves[first..].to_vec(), key, Some(self.merge.clone()))
    }

    /// Reads every record, and lets go of each leaf once it is read.
    pub fn into_cursor(self) -> Cursor {
        Cursor::new(self.leaves, &[], Some(self.merge))
    }

    /// Cuts the keys into at most `count` consecutive ranges of similar size, for as many threads to read.
    pub fn split(mut self, count: usize) -> Vec<Self> {
        let size = |leaf: &Segment| leaf.fragments.iter().map(|fragment| fragment.run.len()).sum::<u64>();
        let leaves = std::mem::take(&mut self.leaves);
        let share = leaves.iter().map(|leaf| size(leaf)).sum::<u64>().div_ceil(count.max(1) as u64);
        let (mut parts, mut before) = (Vec::<Self>::new(), 0);
        for leaf in leaves {
            let (size, full) = (size(&leaf), share * parts.len() as u64);
            match parts.last_mut() {
                Some(part) if before + size / 2 < full => part.leaves.push(leaf),
                _ => parts.push(Self { leaves: vec![leaf], ..self.clone() }),
            }
            before += size;
        }
        parts
    }

    /// Merges each leaf and lets go of it, within [`Config::spilling_memory`]. A merged one keeps its blocks.
    pub fn into_run(self) -> Result<Run, Error> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut writer = BlockWriter::new(&self.config, self.store);
        for leaf in self.leaves {
            let from = leaf.span.from.clone();
            let run = match leaf.fragments.as_slice() {
                [only] if only.exact => only.run.clone(),
                _ => {
                    let cursor = Cursor::new(vec![leaf], &[], Some(self.merge.clone()));
                    cursor.copy_to(|shared, key, value| writer.push(shared, key, value))?;
                    writer.finish()?
                }
            };
            // The bound of a leaf's first block need not have exceeded the keys of the leaf before.
            let raised = |entry: &Entry| Entry { from: (&entry.from).max(&from).clone(), ..entry.clone() };
            entries.extend(run.entries().iter().map(raised));
        }
        Ok(Run::new(entries.into()))
    }
}
