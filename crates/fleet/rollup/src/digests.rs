use headwater_overlay::Id;
use serde::Serialize;

const BUCKETS: usize = 64;

/// Sums up a set of records in 64 parts, by the leading bits of their ids, so that two members find where they differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Digests([u64; BUCKETS]);

/// One record's digest. Members compare these, so it is part of the protocol.
pub(crate) fn digest(record: &impl Serialize) -> u64 {
    Id::of(postcard::to_stdvec(record).expect("postcard represents a record")).0 as u64
}

fn bucket(id: Id) -> usize {
    (id.0 >> (u128::BITS - BUCKETS.ilog2())) as usize
}

/// Whether `id` lies in one of the buckets whose bits are set.
pub(crate) fn is_among(id: Id, buckets: u64) -> bool {
    buckets >> bucket(id) & 1 == 1
}

impl Default for Digests {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

impl Digests {
    /// Adds a record, or takes away one that was added.
    pub(crate) fn toggle(&mut self, id: Id, digest: u64) {
        self.0[bucket(id)] ^= digest;
    }

    pub(crate) fn whole(&self) -> u64 {
        self.0.iter().fold(0, |all, bucket| all ^ bucket)
    }

    pub(crate) fn to_vec(&self) -> Vec<u64> {
        self.0.to_vec()
    }

    /// A bit for each bucket in which a peer differs.
    pub(crate) fn differing(&self, theirs: &[u64]) -> u64 {
        (0..BUCKETS).filter(|&bucket| theirs.get(bucket) != self.0.get(bucket)).map(|bucket| 1 << bucket).sum()
    }
}
