//! The rules by which an operator comes before another.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::{Graph, Operator};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// The oldest input first, all the way through its pipeline.
    Fifo,
    /// Each in turn.
    RoundRobin,
    /// Aurora's: upstream first and in long trains, so that each operator is called least often.
    MinCost,
    /// Aurora's: whatever makes a row of output most cheaply.
    MinLatency,
    /// Aurora's, and STREAM's greedy: whatever frees memory fastest by itself.
    MinMemory,
    /// STREAM's: whatever frees memory fastest together with the operators that it feeds.
    Chain,
    /// Whatever is losing latency utility fastest, else whatever will begin to soonest, else each in turn.
    #[default]
    Utility,
}

impl Policy {
    pub const ALL: [Self; 7] =
        [Self::Fifo, Self::RoundRobin, Self::MinCost, Self::MinLatency, Self::MinMemory, Self::Chain, Self::Utility];
    const NAMES: [&str; 7] = ["fifo", "round-robin", "min-cost", "min-latency", "min-memory", "chain", "utility"];

    /// The CPU after which a piece of work gives way, and that one train should take.
    pub fn quantum(self) -> Duration {
        Duration::from_millis(if self == Self::MinCost { 8 } else { 2 })
    }

    /// What the operator at `place` is worth running, as far as that follows from its pipeline. The greatest is first.
    pub(crate) fn priority(self, pipeline: &[Operator], place: usize) -> f64 {
        match self {
            Self::Fifo | Self::RoundRobin | Self::Utility => 0.0,
            Self::MinCost => -(place as f64),
            Self::MinLatency => -output_cost(pipeline.get(place..).unwrap_or_default()),
            Self::MinMemory => match progress_chart(pipeline).get(place..) {
                Some([from, to, ..]) => descent(*from, *to),
                _ => 0.0,
            },
            Self::Chain => envelope_descent(&progress_chart(pipeline), place),
        }
    }
}

/// Stands in for a cost or a selectivity of nothing, which would be divided by.
const TINY: f64 = 1e-12;

/// The CPU that it takes to get one row out of the end of a pipeline.
fn output_cost(pipeline: &[Operator]) -> f64 {
    pipeline.iter().fold(0.0, |so_far, operator| (so_far + operator.cost) / operator.selectivity.max(TINY))
}

/// For one row of input: the CPU spent on it and the bytes left of it, before each operator and after the last.
fn progress_chart(pipeline: &[Operator]) -> Vec<(f64, f64)> {
    let (mut chart, mut spent, mut rows) = (Vec::with_capacity(pipeline.len() + 1), 0.0, 1.0);
    for operator in pipeline {
        chart.push((spent, rows * operator.width));
        (spent, rows) = (spent + rows * operator.cost, rows * operator.selectivity.max(TINY));
    }
    chart.push((spent, 0.0));
    chart
}

/// Bytes freed a second.
fn descent(from: (f64, f64), to: (f64, f64)) -> f64 {
    (from.1 - to.1) / (to.0 - from.0).max(TINY)
}

/// That of the segment of the chart's lower envelope in which an operator lies.
fn envelope_descent(chart: &[(f64, f64)], place: usize) -> f64 {
    let mut start = 0;
    loop {
        let onward = (start + 1..chart.len()).map(|end| (descent(chart[start], chart[end]), end));
        match onward.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, end)) if end <= place => start = end,
            steepest => return steepest.map_or(0.0, |(descent, _)| descent),
        }
    }
}

/// Positive while utility is being lost, by how fast. Otherwise minus the seconds until it will be.
pub(crate) fn urgency(graph: Option<&Graph>, latency: Duration) -> f64 {
    match graph.and_then(|graph| graph.next_fall(latency.as_secs_f64())) {
        Some((slack, _)) if slack > 0.0 => -slack,
        Some((_, slope)) => slope,
        None => f64::NEG_INFINITY,
    }
}

impl FromStr for Policy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|policy| Self::NAMES[*policy as usize].eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("{name:?} is not one of {}", Self::NAMES.join(", ")))
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}
