//! SQL on real nodes, alone and in simulated fleets.

mod agent;
mod answer;
mod cql;
mod definitions;
mod fleet;
mod frames;
mod limits;
mod logs;
mod memory;
mod model;
mod replay;
mod resumed;
mod scripts;
mod sessions;
mod splits;

type Random = rand::rngs::Xoshiro256PlusPlus;

/// The seeds of a test that runs `count` by default. `SIM_EFFORT=100` runs a hundred times as many.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SIM_EFFORT").map_or(1, |effort| effort.parse().expect("SIM_EFFORT is a whole number"))
}
