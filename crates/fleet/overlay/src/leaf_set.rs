use crate::Id;

/// How many leaves a node keeps on each side.
pub(crate) const SIDE: usize = 8;

/// The nodes next to this one on the ring, nearest first on each side. In a small ring the sides overlap.
#[derive(Debug)]
pub(crate) struct LeafSet {
    me: Id,
    after: Vec<Id>,
    before: Vec<Id>,
}

impl LeafSet {
    pub(crate) fn new(me: Id) -> Self {
        Self { me, after: Vec::new(), before: Vec::new() }
    }

    /// Where `id` belongs on each side, if it belongs there and is not there yet.
    fn places(&self, id: Id) -> [Option<usize>; 2] {
        let after = self.after.binary_search_by_key(&self.me.clockwise_to(id), |&leaf| self.me.clockwise_to(leaf));
        let before = self.before.binary_search_by_key(&id.clockwise_to(self.me), |leaf| leaf.clockwise_to(self.me));
        [after, before].map(|found| found.err().filter(|&place| place < SIDE))
    }

    pub(crate) fn wants(&self, id: Id) -> bool {
        self.places(id) != [None, None]
    }

    /// Takes `id` if it is near enough, and says whether that changed anything.
    pub(crate) fn offer(&mut self, id: Id) -> bool {
        let places = self.places(id);
        for (side, place) in [&mut self.after, &mut self.before].into_iter().zip(places) {
            if let Some(place) = place {
                side.insert(place, id);
                side.truncate(SIDE);
            }
        }
        places != [None, None]
    }

    /// Says whether `id` was a leaf.
    pub(crate) fn remove(&mut self, id: Id) -> bool {
        let was_leaf = self.contains(id);
        self.after.retain(|&leaf| leaf != id);
        self.before.retain(|&leaf| leaf != id);
        was_leaf
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.after.contains(&id) || self.before.contains(&id)
    }

    /// Whether `key` lies between the farthest leaves, so that the node nearest to it is a leaf or this one.
    pub(crate) fn covers(&self, key: Id) -> bool {
        let me = self.me;
        self.after.get(SIDE - 1).is_none_or(|&last| me.clockwise_to(key) <= me.clockwise_to(last))
            || self.before.get(SIDE - 1).is_none_or(|&last| key.clockwise_to(me) <= last.clockwise_to(me))
    }

    /// The next node on each side: none, one or two nodes.
    pub(crate) fn adjacent(&self) -> impl Iterator<Item = Id> {
        let after = self.after.first();
        after.into_iter().chain(self.before.first().filter(|&before| Some(before) != after)).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        self.after.iter().chain(self.before.iter().filter(|leaf| !self.after.contains(leaf))).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn around(me: u128, others: impl Iterator<Item = u128>) -> LeafSet {
        let mut leaves = LeafSet::new(Id(me));
        for other in others.filter(|&other| other != me) {
            leaves.offer(Id(other));
        }
        leaves
    }

    #[test]
    fn keeps_the_nearest_on_each_side_across_zero() {
        let leaves = around(2, (0..40).map(|n| n * 7 % 40));
        let kept: Vec<u128> = leaves.iter().map(|id| id.0).collect();
        assert_eq!(kept, [3, 4, 5, 6, 7, 8, 9, 10, 1, 0, 39, 38, 37, 36, 35, 34]);
        assert_eq!([10, 11, 33, 34, u128::MAX].map(|key| leaves.covers(Id(key))), [true, false, false, true, true]);
    }

    #[test]
    fn a_small_ring_is_covered_whole_and_lists_each_leaf_once() {
        let leaves = around(0, 0..12);
        assert_eq!(leaves.iter().count(), 11);
        assert!((0..20).all(|key| leaves.covers(Id(key))));
        assert_eq!(around(0, 0..2).adjacent().collect::<Vec<_>>(), [Id(1)]);
    }
}
