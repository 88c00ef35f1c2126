//! Generated keys. The same arguments always give the same keys.

use xxhash_rust::xxh3::xxh3_64;

/// Keys in the order of their insertion, end to end in one buffer.
#[derive(Default)]
pub(crate) struct Keys {
    pub name: &'static str,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    fn new(name: &'static str, count: u64, key: impl Fn(u64) -> String) -> Self {
        let mut keys = Self { name, ..Self::default() };
        for place in 0..count {
            keys.bytes.extend_from_slice(key(place).as_bytes());
            keys.ends.push(keys.bytes.len());
        }
        keys
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.bytes[std::mem::replace(start, end)..end]))
    }

    /// Paths, each drawn evenly from as many as there are draws.
    pub(crate) fn uniform(count: u64) -> Self {
        Self::new("uniform", count, |place| path(random(place) % count))
    }

    /// Paths, drawn by Zipf's law from a hundred times as many as there are draws.
    pub(crate) fn zipf(count: u64) -> Self {
        Self::new("Zipf", count, |place| path(random(zipf(place, 100 * count)) % (100 * count)))
    }

    /// Words drawn by Zipf's law from half a million. Some letters are commoner, and common words are short.
    pub(crate) fn words(count: u64) -> Self {
        const LETTERS: &[u8] = b"eeeeeeeettttttaaaaaoooooiiiinnnnsssshhhhrrrrdddllcumwfgypbvkjxqz";
        Self::new("words", count, |place| {
            let rank = zipf(place, 500_000);
            let len = 2 + u64::from(rank.ilog2()) / 4 + random(rank) % 4;
            (0..len).map(|at| char::from(LETTERS[(random(!rank) >> (6 * at)) as usize % LETTERS.len()])).collect()
        })
    }

    /// Digests of 64 hexadecimal digits, all different.
    pub(crate) fn digests(count: u64) -> Self {
        Self::new("digests", count, |place| (0..4).map(|part| format!("{:016x}", random(4 * place + part))).collect())
    }

    /// Keys that ascend, after 70 bytes that they all share.
    pub(crate) fn sorted(count: u64) -> Self {
        Self::new("sorted", count, |place| format!("{}{place:010}", "prefix/".repeat(10)))
    }

    /// Random keys, after 70 bytes that they all share.
    pub(crate) fn prefixed(count: u64) -> Self {
        Self::new("long prefix", count, |place| format!("{}{:010}", "prefix/".repeat(10), random(place) % count))
    }

    /// Each key after its hash, which is the order of the original design.
    pub(crate) fn in_hash_order(&self) -> Self {
        let mut keys = Self { name: self.name, ..Self::default() };
        for key in self.iter() {
            keys.bytes.extend_from_slice(&(xxh3_64(key) as u32).to_be_bytes());
            keys.bytes.extend_from_slice(key);
            keys.ends.push(keys.bytes.len());
        }
        keys
    }
}

fn random(seed: u64) -> u64 {
    xxh3_64(&seed.to_le_bytes())
}

/// A rank from 1 to `ranks`, with a chance close to inversely proportional to it.
fn zipf(seed: u64, ranks: u64) -> u64 {
    (ranks as f64).powf(random(seed) as f64 / u64::MAX as f64) as u64
}

fn path(id: u64) -> String {
    format!("/users/{}/orders/{id}", id % 89)
}
