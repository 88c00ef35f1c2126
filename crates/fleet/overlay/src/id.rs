use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// A place on the ring of 2¹²⁸: a node, a key or a topic. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(#[serde(with = "postcard::fixint::be")] pub u128);

impl Id {
    /// The id of a name: its XXH3-128 hash.
    pub fn of(name: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128(name.as_ref()))
    }

    /// Orders ids by how near they lie to `key`, either way round the ring. No two ids tie.
    pub fn remoteness(self, key: Id) -> impl Ord + Copy {
        (self.clockwise_to(key).min(key.clockwise_to(self)), self)
    }

    pub(crate) fn is_nearer(self, key: Id, than: Id) -> bool {
        self.remoteness(key) < than.remoteness(key)
    }

    pub(crate) fn clockwise_to(self, other: Id) -> u128 {
        other.0.wrapping_sub(self.0)
    }

    /// How many leading hexadecimal digits the two have in common.
    pub(crate) fn shared_digits(self, other: Id) -> u32 {
        (self.0 ^ other.0).leading_zeros() / 4
    }

    /// The hexadecimal digit at `place`, from the left. Zero past the end.
    pub(crate) fn digit(self, place: u32) -> u8 {
        (self.0.checked_shl(4 * place).unwrap_or(0) >> 124) as u8
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One run of one node, and where it listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub id: Id,
    pub address: SocketAddr,
    /// Differs for each run under one id. A higher one replaces a lower at once, and a lower one replaces a higher
    /// when that has fallen silent.
    pub incarnation: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_part_of_the_protocol() {
        // The reference implementation's value for no input.
        assert_eq!(Id::of("").to_string(), "99aa06d3014798d86001c324468d497f");
    }

    #[test]
    fn nearness_wraps_round_the_ring_and_never_ties() {
        assert!(Id(u128::MAX).is_nearer(Id(1), Id(4)));
        assert!(Id(4).is_nearer(Id(5), Id(6)));
        assert!(!Id(6).is_nearer(Id(5), Id(4)));
    }

    #[test]
    fn digits_count_from_the_left() {
        let id = Id(0xab << 120 | 0xc);
        assert_eq!([0, 1, 2, 31, 32].map(|place| id.digit(place)), [0xa, 0xb, 0, 0xc, 0]);
        assert_eq!([Id(0), Id(0xa7 << 120), id].map(|other| id.shared_digits(other)), [0, 1, 32]);
    }
}
