//! Jobs under a spike of traffic, with and without shedding.

use std::ops::Range;

use headwater_schedule::Graph;

use crate::agent::{Agent, Follower, Seen};
use crate::plot::Plot;
use crate::traffic::{COSTLY_COUNT, Traffic, cost_of_a_row, now};
use crate::{Result, SIDE_BY_SIDE, p99, side_by_side};

const CORES: f64 = 0.1;
const LOADS: [f64; 4] = [1.0, 2.0, 5.0, 10.0];
/// The load before and after a spike.
const CALM: f64 = 0.3;
const LATENCY: &str = "8s: 1, 16s: 0";
/// One job minds little until it loses nine results in ten. The other minds every one.
const LOSSES: [&str; 2] = ["100%: 1, 10%: 0.8, 0%: 0", "100%: 1, 0%: 0"];

#[derive(Clone, Copy)]
struct Trial {
    name: &'static str,
    /// With `None`, the jobs have no loss graphs.
    shedding: Option<&'static str>,
    losses: &'static [&'static str],
    load: f64,
    spike: i64,
}

struct Outcome {
    latency: f64,
    delivered: f64,
    utility: f64,
    /// How long after the spike the last window that was shed ended.
    shed_after: i64,
    cores: f64,
    scheduling: f64,
}

pub(crate) fn run() -> Result {
    let cost = cost_of_a_row(CORES)?;
    let ways = [("no shedding", None), ("random", Some("random")), ("road map", Some("road-map"))];
    let trial = |(name, shedding), load| Trial { name, shedding, losses: &LOSSES, load, spike: 30 };
    let mut trials: Vec<Trial> = ways.iter().flat_map(|&way| LOADS.map(|load| trial(way, load))).collect();
    trials.push(Trial { name: "road map, one job", losses: &LOSSES[1..], ..trial(ways[2], 5.0) });
    let mut outcomes = Vec::new();
    for half in trials.chunks(SIDE_BY_SIDE) {
        outcomes.extend(side_by_side(half, |trial| measure(trial, cost))?);
    }
    println!("| | load | p99 latency (s) | delivered | utility | last shed after the spike (s) | cores | scheduling |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (Trial { name, load, .. }, outcome) in trials.iter().zip(&outcomes) {
        let Outcome { latency, delivered, utility, shed_after, cores, scheduling } = outcome;
        let (delivered, scheduling) = (100.0 * delivered, 100.0 * scheduling);
        println!(
            "| {name} | {load}× | {latency:.1} | {delivered:.0}% | {utility:.2} | {shed_after} | {cores:.3} | {scheduling:.1}% |"
        );
    }
    let plot = |y: &str, figure: fn(&Outcome) -> f64| {
        let points = |outcomes: &[Outcome]| LOADS.into_iter().zip(outcomes.iter().map(figure)).collect();
        let lines = ways.iter().zip(outcomes.chunks(LOADS.len())).map(|(way, its)| (way.0.to_owned(), points(its)));
        Plot { x: "load, as a multiple of capacity", y: y.into(), is_y_logarithmic: false, lines: lines.collect() }
    };
    plot("99th percentile of latency (s)", |outcome| outcome.latency).save("overload-latency")?;
    plot("utility", |outcome| outcome.utility).save("overload-utility")
}

fn measure(trial: &Trial, cost: f64) -> Result<Outcome> {
    const AFTERMATH: i64 = 12;
    let agent = Agent::start(&["--cpu", &CORES.to_string(), "--shedding", trial.shedding.unwrap_or("road-map")])?;
    let job = |(number, loss): (usize, &&str)| {
        let loss = trial.shedding.map(|_| format!(", loss_utility = '{loss}'")).unwrap_or_default();
        agent.job(&format!("job{number}"), &format!("latency_utility = '{LATENCY}'{loss}"), COSTLY_COUNT)
    };
    let jobs: Vec<Follower> = trial.losses.iter().enumerate().map(job).collect::<Result<_>>()?;
    let (mut traffic, capacity) = (Traffic::new(&agent)?, CORES / cost / jobs.len() as f64);
    let start = now() as i64 + 3;
    traffic.write(CALM * capacity, start)?;
    let before = (agent.cpu()?, agent.work("scheduling")?);
    traffic.write(trial.load * capacity, start + trial.spike)?;
    let (cpu, scheduling) = (agent.cpu()? - before.0, agent.work("scheduling")? - before.1);
    traffic.write(CALM * capacity, start + trial.spike + AFTERMATH)?;

    let ends = start + 1..start + trial.spike + 1;
    let (mut latencies, mut utility, mut last_shed) = (Vec::new(), 0.0, 0);
    for (job, loss) in jobs.iter().zip(trial.losses) {
        let delivered = delivered(job, &traffic, ends.clone())?;
        let share = delivered.len() as f64 / trial.spike as f64;
        utility += Graph::of_loss(loss)?.at(share) * mean_utility(LATENCY, &delivered)? / jobs.len() as f64;
        last_shed =
            job.frames().iter().filter(|(_, seen)| seen.is_shed).fold(last_shed, |last, (&end, _)| last.max(end));
        latencies.extend(delivered);
    }
    Ok(Outcome {
        delivered: latencies.len() as f64 / (trial.spike as f64 * jobs.len() as f64),
        latency: p99(latencies.into_iter()),
        utility,
        shed_after: (last_shed - start - trial.spike).max(0),
        cores: cpu / trial.spike as f64,
        scheduling: scheduling / cpu,
    })
}

/// The latencies of the windows that were not shed, each of which must be exact. For one that has yet to come, it is
/// how long it has been awaited.
pub(crate) fn delivered(job: &Follower, traffic: &Traffic, ends: Range<i64>) -> Result<Vec<f64>> {
    let (frames, mut latencies) = (job.frames(), Vec::new());
    for end in ends {
        match frames.get(&end) {
            Some(Seen { is_shed: true, .. }) => {}
            Some(seen) if seen.count == traffic.counts.get(&end).copied().unwrap_or(0) => latencies.push(seen.latency),
            Some(seen) => {
                return Err(format!("a window has {} rows of {:?}", seen.count, traffic.counts.get(&end)).into());
            }
            None => latencies.push(now() - end as f64),
        }
    }
    Ok(latencies)
}

pub(crate) fn mean_utility(graph: &str, latencies: &[f64]) -> Result<f64> {
    let graph = Graph::of_latency(graph)?;
    Ok(latencies.iter().map(|&latency| graph.at(latency)).sum::<f64>() / latencies.len().max(1) as f64)
}
