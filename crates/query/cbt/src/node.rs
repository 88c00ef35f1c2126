//! A node below the root: a span of keys, and a buffer of compressed fragments.

use crate::cursor::Fragment;
use crate::key::Span;
use crate::{Config, Run};

/// How far the nodes must be emptied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Goal {
    /// No node is full.
    #[default]
    Room,
    /// Besides, every record is in a leaf.
    InLeaves,
    /// Besides, every leaf is one run of its own.
    Merged,
}

#[derive(Default)]
pub(crate) struct Node {
    pub span: Span,
    /// The `claimed` ones come first.
    pub fragments: Vec<Fragment>,
    /// How many fragments a thread is merging. They stay until it is done, so a failure loses nothing.
    pub claimed: usize,
    /// Whether a thread is merging. After a split it may have no fragment left in this half.
    pub busy: bool,
    /// The size of a leaf when it was last merged or sampled.
    pub sampled_at: u64,
}

impl Node {
    pub(crate) fn unpacked_bytes(&self) -> u64 {
        self.fragments.iter().map(|fragment| fragment.run.unpacked_bytes()).sum()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.fragments.is_empty() && !self.busy
    }

    /// Takes the part of a run that is in this node's span. All its keys are in `span`, if that is given.
    pub(crate) fn receive(&mut self, run: &Run, span: Option<&Span>) {
        let exact = span.is_some_and(|span| self.span.covers(span));
        let run = if exact { run.clone() } else { run.slice(&self.span) };
        if !run.is_empty() {
            self.fragments.push(Fragment { run, exact });
        }
    }

    /// The node for a part of this one's span. Nothing is rewritten: a block on the border is shared.
    pub(crate) fn part(&self, span: Span) -> Self {
        let mut part = Self { span, busy: self.busy, ..Self::default() };
        for (index, fragment) in self.fragments.iter().enumerate() {
            part.receive(&fragment.run, None);
            if index < self.claimed {
                part.claimed = part.fragments.len();
            }
        }
        part
    }

    /// How many of the first fragments one merge can read. Two are always allowed, or nothing would progress.
    fn mergeable(&self, config: &Config) -> usize {
        let mut memory = 0;
        let fitting = self.fragments.iter().take(config.fan_in).take_while(|fragment| {
            memory += fragment.run.reading_memory();
            memory <= config.merge_inputs_memory()
        });
        fitting.count().max(2).min(self.fragments.len())
    }

    fn is_over_size(&self, config: &Config) -> bool {
        self.unpacked_bytes() >= config.node_buffer as u64
    }

    pub(crate) fn is_full(&self, config: &Config) -> bool {
        let count = self.fragments.len();
        count >= config.fan_in || self.mergeable(config) < count || self.is_over_size(config)
    }

    /// Whether the node needs emptying to meet `goal`, or is a leaf that has doubled and may be mostly repeats.
    pub(crate) fn is_due(&self, is_leaf: bool, goal: Goal, config: &Config) -> bool {
        let doubled = || self.fragments.len() >= 4 && self.unpacked_bytes() >= 2 * self.sampled_at;
        match self.fragments.as_slice() {
            [] => false,
            _ if !is_leaf => goal > Goal::Room || self.is_full(config),
            [only] if only.exact => only.run.entries().len() > 1 && self.is_over_size(config),
            _ => goal == Goal::Merged || self.is_full(config) || goal == Goal::Room && doubled(),
        }
    }

    /// Whether fragments have come so much faster than they are merged that inserters must wait.
    pub(crate) fn is_swamped(&self, config: &Config) -> bool {
        self.fragments.len() > 2 * config.fan_in || self.unpacked_bytes() / 2 > config.node_buffer as u64
    }

    /// Chooses the fragments to merge next.
    pub(crate) fn claim(&mut self, is_leaf: bool, goal: Goal, config: &Config) -> &[Fragment] {
        self.fragments.sort_by_key(|fragment| fragment.run.unpacked_bytes());
        self.busy = true;
        self.sampled_at = self.unpacked_bytes();
        self.claimed = self.mergeable(config);
        if is_leaf && goal < Goal::Merged && self.is_full(config) && !self.is_over_size(config) {
            // The leaf has only too many fragments. Rewriting a large one for the sake of a few small ones would make
            // the cost of an insert grow with the leaf, so it joins in only when they come to four times its size.
            let mut total = 0;
            let least = (self.claimed / 2).max(2);
            let sizes = self.fragments[..self.claimed].iter().map(|fragment| fragment.run.unpacked_bytes());
            let joining = sizes.enumerate().take_while(|&(index, size)| {
                let joins = index < least || 4 * size <= total;
                total += size;
                joins
            });
            self.claimed = joining.count();
        }
        &self.fragments[..self.claimed]
    }

    /// Ends a merge, and drops its inputs if it has replaced them.
    pub(crate) fn release(&mut self, replaced: bool) {
        self.fragments.drain(..if replaced { self.claimed } else { 0 });
        self.claimed = 0;
        self.busy = false;
    }
}
