//! Windows that slide at the cost of a pane.

use super::kernel::{Kernel, Slots, State};
use super::{Finished, SlidingStates};
use crate::error::{Error, Result};

/// For states with an exact inverse: one state a group, and each pane's few bytes until they are subtracted.
pub(super) struct Subtracting<K: Kernel> {
    kernel: K,
    totals: Slots<K::State>,
    /// The encoded states that have entered, of which the first `left` bytes have left.
    entered: Vec<u8>,
    left: usize,
}

impl<K: Kernel> Subtracting<K> {
    pub(super) fn new(kernel: K) -> Self {
        Self { kernel, totals: Slots::default(), entered: Vec::new(), left: 0 }
    }
}

impl<K: Kernel> SlidingStates for Subtracting<K> {
    fn grow(&mut self, groups: usize) {
        self.totals.resize(groups);
    }

    fn size(&self) -> usize {
        self.totals.size() + self.entered.capacity()
    }

    fn enter(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        if self.left > self.entered.len() / 4 {
            self.entered.drain(..std::mem::take(&mut self.left));
        }
        for (&group, state) in groups.iter().zip(states) {
            let pane = K::State::read(state)?;
            pane.write(&mut self.entered);
            self.totals.edit(group, |total| total.merge(&pane));
        }
        Ok(())
    }

    fn leave(&mut self, groups: &[u32]) -> Result<()> {
        let subtract = K::State::SUBTRACT.expect("only states with an inverse slide this way");
        let mut held = &self.entered[self.left..];
        for &group in groups {
            let pane = K::State::read(&mut held)?;
            self.totals.edit(group, |total| subtract(total, &pane));
        }
        self.left = self.entered.len() - held.len();
        Ok(())
    }

    fn finish(&self, groups: &[u32]) -> Result<Finished> {
        self.kernel.finish(groups.iter().map(|&group| self.totals.get(group)))
    }
}

/// The end of a list of nodes.
const NONE: u32 = u32::MAX;

/// A group's panes, as a list of nodes from the oldest.
#[derive(Clone, Copy)]
struct Queue {
    oldest: u32,
    newest: u32,
    /// How many of the oldest nodes are the front stack. Each of them holds the merge of its pane and the later ones
    /// in that stack. The other nodes hold only their own pane.
    front: u32,
}

/// For any state: one a pane, and one more a group. All groups draw their nodes from one pool.
pub(super) struct TwoStacks<K: Kernel> {
    kernel: K,
    queues: Vec<Queue>,
    /// For each group, the merge of the panes that are not in its front stack.
    backs: Slots<K::State>,
    nodes: Slots<K::State>,
    /// For each node, the next in its queue or among the free nodes.
    next: Vec<u32>,
    free: u32,
    path: Vec<u32>,
}

impl<K: Kernel> TwoStacks<K> {
    pub(super) fn new(kernel: K) -> Self {
        let (backs, nodes) = (Slots::default(), Slots::default());
        Self { kernel, queues: Vec::new(), backs, nodes, next: Vec::new(), free: NONE, path: Vec::new() }
    }

    fn allocate(&mut self, pane: K::State) -> u32 {
        if self.free == NONE {
            self.nodes.push(pane);
            self.next.push(NONE);
            return u32::try_from(self.next.len() - 1).expect("memory runs out before 2^32 panes");
        }
        let node = self.free;
        self.free = std::mem::replace(&mut self.next[node as usize], NONE);
        self.nodes.edit(node, |state| *state = pane);
        node
    }

    /// Frees a node, and returns the one after it.
    fn release(&mut self, node: u32) -> u32 {
        self.nodes.edit(node, |state| *state = K::State::default());
        let next = std::mem::replace(&mut self.next[node as usize], self.free);
        self.free = node;
        next
    }

    /// Makes the whole of a queue its front stack, which was empty.
    fn turn_over(&mut self, group: u32) {
        let queue = &mut self.queues[group as usize];
        self.path.clear();
        let mut node = queue.oldest;
        while node != NONE {
            self.path.push(node);
            node = self.next[node as usize];
        }
        // The oldest is about to leave, so it needs no merge.
        for pair in self.path.windows(2).skip(1).rev() {
            self.nodes.merge_within(pair[0], pair[1]);
        }
        queue.front = self.path.len() as u32;
        self.backs.edit(group, |back| *back = K::State::default());
    }
}

impl<K: Kernel> SlidingStates for TwoStacks<K> {
    fn grow(&mut self, groups: usize) {
        self.queues.resize(groups, Queue { oldest: NONE, newest: NONE, front: 0 });
        self.backs.resize(groups);
    }

    fn size(&self) -> usize {
        let links = size_of::<u32>() * (self.next.capacity() + self.path.capacity());
        size_of::<Queue>() * self.queues.capacity() + self.backs.size() + self.nodes.size() + links
    }

    fn enter(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        for (&group, state) in groups.iter().zip(states) {
            let pane = K::State::read(state)?;
            self.backs.edit(group, |back| back.merge(&pane));
            let node = self.allocate(pane);
            let queue = &mut self.queues[group as usize];
            match queue.oldest {
                NONE => queue.oldest = node,
                _ => self.next[queue.newest as usize] = node,
            }
            queue.newest = node;
        }
        Ok(())
    }

    fn leave(&mut self, groups: &[u32]) -> Result<()> {
        for &group in groups {
            let Queue { oldest, front, .. } = self.queues[group as usize];
            if oldest == NONE {
                return Err(Error::Corrupt("a pane leaves a window that it never entered"));
            }
            if front == 0 {
                self.turn_over(group);
            }
            let next = self.release(oldest);
            let queue = &mut self.queues[group as usize];
            queue.oldest = next;
            queue.front -= 1;
        }
        Ok(())
    }

    fn finish(&self, groups: &[u32]) -> Result<Finished> {
        self.kernel.finish(groups.iter().map(|&group| {
            let queue = self.queues[group as usize];
            let mut window = self.backs.get(group).clone();
            if queue.front > 0 {
                window.merge(self.nodes.get(queue.oldest));
            }
            window
        }))
    }
}
