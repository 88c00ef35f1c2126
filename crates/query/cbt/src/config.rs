//! The sizes of a tree, and the memory that they imply.

use crate::Codec;
use crate::format::Encoder;
use crate::writer::BUNDLE;

/// The sizes of a tree. Start from [`Config::with_memory`].
///
/// A value outside its stated range counts as the nearest one inside it.
///
/// ```
/// use headwater_cbt::{Codec, Config};
///
/// let config = Config::with_memory(4 << 20);
/// assert!(config.working_memory() <= 4 << 20);
/// let thesis = Config { root_buffer: 30 << 20, node_buffer: 30 << 20, codec: Codec::Snappy, ..config };
/// assert!(thesis.working_memory() > 30 << 20);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// The bytes of each inserter's uncompressed buffer, with 32 a record for sorting. From 64 to 1 GiB.
    pub root_buffer: usize,
    /// The bytes, before compression but without shared prefixes, at which a node spills or a leaf splits. They are
    /// merged as a stream, so this costs no working memory. While the tree is small, a leaf that has outgrown the
    /// others splits sooner. At least 64.
    pub node_buffer: usize,
    /// The `a` of the (a,b)-tree: the fewest children of an inner node, and about as many as a split leaves it.
    /// From 2 to (b + 1) / 2.
    pub min_children: usize,
    /// The `b` of the (a,b)-tree: the most children of a node. From 3 to 1,024.
    pub max_children: usize,
    /// The most fragments that are merged at once. A node that has as many is full. From 2 to 1,024.
    pub fan_in: usize,
    /// The most bytes that are compressed together, as one section of a block, unless they are a single record. A
    /// block has up to 32 sections, and is at most about five times this long. From 16 to 1 MiB.
    pub block_size: usize,
    /// How blocks are compressed.
    pub codec: Codec,
}

/// What each input of a merge costs besides its block and its key.
pub(crate) const INPUT_OVERHEAD: usize = 512;

impl Config {
    /// The least that [`Config::with_memory`] can work in: 256 KiB.
    pub const MIN_MEMORY: usize = 256 << 10;

    /// Sizes whose [`Config::working_memory`] is at most `bytes`, or [`Config::MIN_MEMORY`] if that is more.
    pub fn with_memory(bytes: usize) -> Self {
        let bytes = bytes.clamp(Self::MIN_MEMORY, 1 << 30);
        let block_size = 1 << (bytes / 256).clamp(2 << 10, 16 << 10).ilog2();
        let fan_in = 1 << (bytes / 4 / block_size).min(bytes >> 15).min(128).ilog2();
        let max_children = fan_in.min(64);
        let mut config = Self {
            root_buffer: 0,
            node_buffer: bytes.saturating_mul(32),
            min_children: max_children / 4,
            max_children,
            fan_in,
            block_size,
            codec: Codec::default(),
        };
        config.root_buffer = (bytes - config.spilling_memory()).min(bytes / 5 * 4);
        config
    }

    /// The most memory that one inserter holds outside the [`Store`](crate::Store) at any moment: its root buffer, and
    /// the buffers and tables for sorting, merging and compressing, on its own thread or an executor's.
    ///
    /// A record must be whole in memory to be merged. So records longer than half of `block_size` add up to twelve
    /// times the longest of them.
    pub fn working_memory(&self) -> usize {
        let config = self.clamped();
        // While the root buffer grows, which is never while it spills, its previous quarter is there too.
        config.root_buffer + config.spilling_memory().max(config.root_buffer / 4)
    }

    /// The most memory that a cursor over a [`Snapshot`](crate::Snapshot) holds, long records aside.
    pub fn cursor_memory(&self) -> usize {
        let config = self.clamped();
        config.merge_inputs_memory() + 3 * config.block_size + config.codec.unpacking_memory() + 1024
    }

    /// The most memory that a [`RunWriter`](crate::RunWriter) holds, with the same proviso for long records.
    pub fn writer_memory(&self) -> usize {
        let config = self.clamped();
        Encoder::memory(config.codec, config.block_size) + (BUNDLE + 3) * config.block_size + 1024
    }

    /// The most memory that merging one node takes. It is all that finalizing needs, and part of the working memory.
    pub fn spilling_memory(&self) -> usize {
        self.cursor_memory() + self.writer_memory() + self.clamped().max_children * 256
    }

    /// What the inputs of one merge may take together. Fragments with long keys or records count for more than one.
    pub(crate) fn merge_inputs_memory(&self) -> usize {
        self.fan_in.max(3) * (self.block_size + self.block_size / 8 + INPUT_OVERHEAD)
    }

    pub(crate) fn clamped(&self) -> Self {
        let max_children = self.max_children.clamp(3, 1024);
        Self {
            root_buffer: self.root_buffer.clamp(64, 1 << 30),
            node_buffer: self.node_buffer.max(64),
            min_children: self.min_children.clamp(2, max_children.div_ceil(2)),
            max_children,
            fan_in: self.fan_in.clamp(2, 1024),
            block_size: self.block_size.clamp(16, 1 << 20),
            codec: self.codec,
        }
    }
}

impl Default for Config {
    /// Sizes for 12 MiB of working memory.
    fn default() -> Self {
        Self::with_memory(12 << 20)
    }
}
