//! The (a,b)-tree itself: which nodes there are and what they hold. Nothing here reads a block, so all of it is quick.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::cursor::{Fragment, Segment};
use crate::key::{Key, Span};
use crate::node::{Goal, Node};
use crate::{Config, Run};

/// A leaf splits into pieces of this share of a node's buffer. Halves would have every record rewritten twice as
/// the tree grows; with quarters it is a third more than once.
const LEAF_PIECES: u64 = 4;

/// The nodes below the root, level by level from the leaves up, each level in order of key.
///
/// A node's children are the nodes of the level below within its span, and the root's are the whole top level. Nodes
/// only ever split, so a level and a span name the same keys whatever other threads do meanwhile.
pub(crate) struct Shape {
    /// The tree's sizes, with the `node_buffer` that is in force so far.
    config: Config,
    full_node_buffer: usize,
    /// The unpacked bytes that the root has spilled.
    spilled: u64,
    pub levels: Vec<Vec<Node>>,
    goal: Goal,
    /// Nodes that may need emptying, by level and first key. The lowest go first, to make room for what is above.
    due: BTreeSet<(usize, Key)>,
    /// The level and first key of each merge under way.
    merging: Vec<(usize, Key)>,
}

/// The emptying of one node, to be done with the tree unlocked.
pub(crate) struct Job {
    pub level: usize,
    pub input: Arc<Segment>,
    /// The spans to cut the output by: the children's, or a leaf's own.
    pub outputs: Vec<Span>,
    /// Whether it takes all that the node had.
    whole: bool,
    /// Whether it is needed only if the leaf turns out to be mostly repeats.
    pub optional: bool,
}

impl Shape {
    pub(crate) fn new(config: Config) -> Self {
        let levels = vec![vec![Node::default()]];
        let full_node_buffer = config.node_buffer;
        let config = Config { node_buffer: full_node_buffer.min(2 * config.root_buffer), ..config };
        Self {
            config,
            full_node_buffer,
            spilled: 0,
            levels,
            goal: Goal::Room,
            due: BTreeSet::new(),
            merging: Vec::new(),
        }
    }

    /// The nodes of a level that have keys of `span`.
    pub(crate) fn overlapping(&self, level: usize, span: &Span) -> Range<usize> {
        self.find(level, &span.from)..self.levels[level].partition_point(|node| span.ends_after(&node.span.from))
    }

    fn find(&self, level: usize, key: &[u8]) -> usize {
        self.levels[level].partition_point(|node| *node.span.from <= *key) - 1
    }

    fn spans(&self, level: usize, span: &Span) -> Vec<Span> {
        self.levels[level][self.overlapping(level, span)].iter().map(|node| node.span.clone()).collect()
    }

    pub(crate) fn spans_below_root(&self) -> Vec<Span> {
        self.spans(self.levels.len() - 1, &Span::default())
    }

    pub(crate) fn add_below_root(&mut self, parts: &[(Span, Run)]) {
        // Leaves that grow evenly may grow large, for that rewrites least. One with four times its share splits, or
        // merging it would take one thread long, and would hold much of the tree twice.
        self.spilled += parts.iter().map(|(_, run)| run.unpacked_bytes()).sum::<u64>();
        let lopsided = usize::try_from(4 * self.spilled / self.config.min_children as u64).unwrap_or(usize::MAX);
        self.config.node_buffer = lopsided.clamp(self.config.node_buffer, self.full_node_buffer);
        match parts {
            [(span, run)] if self.is_root_to_split(run) && matches!(&*self.levels[0], [leaf] if leaf.is_idle()) => {
                self.split_leaf(span, run, self.config.min_children as u64);
            }
            _ => self.add(self.levels.len() - 1, parts),
        }
    }

    /// A lone leaf is the root, and splits as soon as each child gets a block. That is free while it is one run, and
    /// spares the rewriting of a large leaf later.
    fn is_root_to_split(&self, run: &Run) -> bool {
        self.levels[0].len() == 1 && run.entries().len() >= self.config.min_children
    }

    fn add(&mut self, level: usize, parts: &[(Span, Run)]) {
        for (span, run) in parts {
            let nodes = self.overlapping(level, span);
            for node in &mut self.levels[level][nodes] {
                node.receive(run, Some(span));
            }
            self.review(level, span);
        }
    }

    fn review(&mut self, level: usize, span: &Span) {
        for node in &self.levels[level][self.overlapping(level, span)] {
            if !node.busy && node.is_due(level == 0, self.goal, &self.config) {
                self.due.insert((level, node.span.from.clone()));
            }
        }
    }

    pub(crate) fn aim_for(&mut self, goal: Goal) {
        if std::mem::replace(&mut self.goal, goal) < goal {
            (0..self.levels.len()).for_each(|level| self.review(level, &Span::default()));
        }
    }

    pub(crate) fn is_merging(&self) -> bool {
        !self.merging.is_empty()
    }

    pub(crate) fn is_swamped(&self) -> bool {
        self.merging.iter().any(|(level, key)| self.levels[*level][self.find(*level, key)].is_swamped(&self.config))
    }

    /// Claims a node that needs emptying. The job must end in [`Shape::complete`] or [`Shape::abandon`].
    pub(crate) fn next_job(&mut self) -> Option<Job> {
        while let Some((level, key)) = self.due.pop_first() {
            let index = self.find(level, &key);
            let node = &mut self.levels[level][index];
            if node.busy || !node.is_due(level == 0, self.goal, &self.config) {
                continue;
            }
            let optional = level == 0 && self.goal == Goal::Room && !node.is_full(&self.config);
            let fragments = node.claim(level == 0, self.goal, &self.config).to_vec();
            let (span, whole) = (node.span.clone(), fragments.len() == node.fragments.len());
            let outputs = self.spans(level.saturating_sub(1), &span);
            self.merging.push((level, span.from.clone()));
            return Some(Job { level, input: Arc::new(Segment { span, fragments }), outputs, whole, optional });
        }
        None
    }

    fn release(&mut self, job: &Job, replaced: bool) {
        let span = &job.input.span;
        self.merging.retain(|(level, key)| (*level, key) != (job.level, &span.from));
        let nodes = self.overlapping(job.level, span);
        self.levels[job.level][nodes].iter_mut().for_each(|node| node.release(replaced));
    }

    pub(crate) fn abandon(&mut self, job: &Job) {
        self.release(job, false);
        self.review(job.level, &job.input.span);
    }

    /// Replaces a job's input with its output, in one step.
    pub(crate) fn complete(&mut self, job: &Job, parts: &[(Span, Run)]) {
        self.release(job, true);
        match parts {
            [(span, run)] if job.level == 0 => {
                let pieces = run.unpacked_bytes() * LEAF_PIECES / self.config.node_buffer as u64;
                if job.whole && self.is_root_to_split(run) {
                    self.split_leaf(span, run, pieces.max(self.config.min_children as u64));
                } else if job.whole && pieces >= 2 {
                    self.split_leaf(span, run, pieces);
                } else {
                    self.add(0, parts);
                    let index = self.find(0, &span.from);
                    self.levels[0][index].sampled_at = self.levels[0][index].unpacked_bytes();
                }
            }
            _ => self.add(job.level.saturating_sub(1), parts),
        }
        self.review(job.level, &job.input.span);
    }

    /// Cuts a leaf's merged run between blocks, into a leaf for each piece.
    fn split_leaf(&mut self, span: &Span, run: &Run, pieces: u64) {
        let piece = run.unpacked_bytes() / pieces;
        let entries = run.entries();
        let (mut starts, mut before) = (vec![0], 0);
        for (index, entry) in entries.iter().enumerate() {
            let size = u64::from(entry.summary.unpacked);
            if index > 0 && before + size / 2 >= piece * starts.len() as u64 {
                starts.push(index);
            }
            before += size;
        }
        let index = self.find(0, &span.from);
        let whole = self.levels[0][index].span.clone();
        self.split(0, index, starts[1..].iter().map(|&start| entries[start].from.clone()).collect());
        starts.push(entries.len());
        for (leaf, ends) in self.levels[0][index..].iter_mut().zip(starts.windows(2)) {
            leaf.fragments.push(Fragment { run: Run::new(entries[ends[0]..ends[1]].into()), exact: true });
        }
        self.review(0, &whole);
        self.split_ancestors(&span.from);
    }

    fn split(&mut self, level: usize, index: usize, pivots: Vec<Key>) {
        let node = std::mem::take(&mut self.levels[level][index]);
        let froms = [node.span.from.clone()].into_iter().chain(pivots.iter().cloned());
        let untils = pivots.iter().cloned().map(Some).chain([node.span.until.clone()]);
        let parts = froms.zip(untils).map(|(from, until)| node.part(Span { from, until }));
        self.levels[level].splice(index..=index, parts);
        self.review(level, &node.span);
    }

    /// Splits each node above `key` that has too many children, and last of all the root.
    fn split_ancestors(&mut self, key: &[u8]) {
        for level in 1.. {
            if level == self.levels.len() {
                if self.levels[level - 1].len() <= self.config.max_children {
                    return;
                }
                self.levels.push(vec![Node::default()]);
            }
            let index = self.find(level, key);
            let children = &self.levels[level - 1][self.overlapping(level - 1, &self.levels[level][index].span)];
            if children.len() <= self.config.max_children {
                return;
            }
            let parts = children.len() / self.config.min_children;
            let pivots = (1..parts).map(|part| children[part * children.len() / parts].span.from.clone()).collect();
            self.split(level, index, pivots);
        }
    }

    /// The leaves that hold anything.
    pub(crate) fn leaves(&self) -> Vec<Arc<Segment>> {
        let leaves = self.levels[0].iter().filter(|leaf| !leaf.fragments.is_empty());
        leaves.map(|leaf| Arc::new(Segment { span: leaf.span.clone(), fragments: leaf.fragments.clone() })).collect()
    }
}
