use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// How the virtual network carries things. Nodes lie at random on a square, and a link's latency grows with its length.
#[derive(Clone, Copy, Debug)]
pub struct Links {
    /// The latency of the shortest link.
    pub floor: Duration,
    /// What crossing the square adds.
    pub span: Duration,
    /// The most that chance adds to one message, which is what reorders them.
    pub jitter: Duration,
    /// What a parcel takes on top.
    pub transfer: Duration,
    /// The share of messages and parcels that are lost.
    pub loss: f64,
}

impl Default for Links {
    /// From 1 to 10 ms each way, without loss.
    fn default() -> Self {
        let [floor, span, jitter] = [1, 5, 2].map(Duration::from_millis);
        Self { floor, span, jitter, transfer: Duration::ZERO, loss: 0.0 }
    }
}

/// Where the nodes lie, and the network's luck.
#[derive(Debug)]
pub(crate) struct Terrain {
    random: Xoshiro256PlusPlus,
    places: Vec<(f64, f64)>,
}

impl Terrain {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), places: Vec::new() }
    }

    pub(crate) fn place_node(&mut self) {
        self.places.push(self.random.random());
    }

    pub(crate) fn latency(&mut self, links: &Links, from: usize, to: usize) -> Duration {
        let (from, to) = (self.places[from], self.places.get(to).copied().unwrap_or_default());
        let length = ((from.0 - to.0).powi(2) + (from.1 - to.1).powi(2)).sqrt();
        links.floor + links.span.mul_f64(length) + links.jitter.mul_f64(self.random.random())
    }

    pub(crate) fn loses(&mut self, links: &Links) -> bool {
        links.loss > 0.0 && self.random.random_bool(links.loss)
    }
}
