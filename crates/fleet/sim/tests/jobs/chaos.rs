//! Breaks a fleet at random, heals it, and holds it to the five promises.

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use headwater_sim::Links;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::fleet::Fleet;
use crate::logs::SECOND;
use crate::promises::{Kind, Model, SLIDING, TOP};
use crate::seconds;

const KINDS: [Kind; 10] = [
    SLIDING,
    Kind::Total,
    Kind::Window { range: 5, slide: 2 },
    Kind::Filter,
    Kind::Window { range: 2, slide: 2 },
    Kind::Reader,
    Kind::Window { range: 8, slide: 2 },
    Kind::Recent,
    Kind::Entering,
    Kind::Joined,
];
pub(crate) const HOST_JOINS: [Kind; 4] = [Kind::JoinedOnHosts, Kind::Unmatched, Kind::UnmatchedWindows, Kind::Pairs];
/// How far a wall clock can be from the network's, with its drift.
const SKEW: i64 = 2 * SECOND;

struct Chaos {
    fleet: Fleet,
    model: Model,
    /// The hosts that have left, and have not come back.
    away: Vec<(usize, i64)>,
    is_telling: bool,
}

impl Chaos {
    fn new(seed: u64, kinds: &[Kind]) -> Self {
        let kind = kinds[seed as usize % kinds.len()];
        let mut fleet = Fleet::empty(seed, 2 + seed as usize / kinds.len() % 2);
        let tardy = if kind == Kind::Reader { 0.0 } else { 0.05 };
        for host in 0..fleet.random.random_range(3..=6) {
            let skew = fleet.random.random_range(-SECOND..SECOND) * i64::from(host > 0);
            // A total revises only its newest frame, which a host that is two seconds behind never makes.
            let skew = if kind.is_total() { skew * 3 / 4 } else { skew };
            let declares_stream = host < 2 || fleet.random.random_bool(0.85);
            fleet.add(tardy, |machine| (machine.skew, machine.declares_stream) = (skew, declares_stream));
        }
        fleet.run_for(seconds(3.0));
        if kind == Kind::Reader {
            fleet.ask(0, TOP).unwrap();
        }
        fleet.ask(0, &kind.sql(1)).unwrap();
        fleet.run_for(seconds(0.3));
        (1..3).for_each(|via| _ = fleet.follow(via, "SELECT * FROM j"));
        let is_telling = std::env::var_os("SIM_SEEDS").is_some() && seeds(0).count() == 1;
        Self { model: Model::new(kind, &fleet), fleet, away: Vec::new(), is_telling }
    }

    fn strike(&mut self) {
        let (fleet, kind) = (&mut self.fleet, self.model.kind);
        let (hosts, succession, now) = (fleet.machines.len(), fleet.succession("j"), fleet.now());
        // The master and its heirs are struck more often than the others.
        let among = if fleet.random.random_bool(0.4) { 1 } else { succession.len() };
        let Some(&victim) = succession[..among.min(succession.len())].choose(&mut fleet.random) else {
            return self.revive_all();
        };
        let side: Vec<usize> = (0..hosts).filter(|&host| host == victim || fleet.random.random_bool(0.3)).collect();
        let is_window =
            matches!(kind, Kind::Window { .. } | Kind::Joined | Kind::JoinedOnHosts | Kind::UnmatchedWindows);
        let is_fixed = kind == Kind::Reader;
        let fault = match fleet.random.random_range(0..17) {
            0 | 1 => (fleet.kill(victim), "is killed").1,
            2..=4 => (self.revive_all(), "and all others run").1,
            5 => (fleet.network.partition(&side), "is parted").1,
            6 => (fleet.network.mute(&side), "is muted").1,
            7 => (fleet.network.heal(), "and all links are healed").1,
            8 => (fleet.network.pause(victim, seconds(fleet.random.random_range(0.5..9.0))), "is paused").1,
            9 => {
                let (loss, jitter) =
                    (fleet.random.random_range(0.0..0.3), seconds(fleet.random.random_range(0.0..0.1)));
                let (duplication, stray, stray_delay) = (0.2, 0.1, seconds(3.0));
                fleet.network.links = Links { loss, jitter, duplication, stray, stray_delay, ..fleet.network.links };
                "and all others have bad links"
            }
            10 => (fleet.network.set_clock_rate(victim, fleet.random.random_range(0.98..1.02)), "drifts").1,
            11 => {
                let trap = (*[".seal", ".checkpoint"].choose(&mut fleet.random).unwrap(), fleet.random.random());
                fleet.machines[victim].disk.state().trap = Some(trap);
                "will crash in a write"
            }
            12 => (fleet.machines[victim].disk.state().is_full = true, "has a full disk").1,
            13 if !matches!(kind, Kind::Total | Kind::Filter) => {
                fleet.kill(victim);
                for bytes in fleet.machines[victim].disk.state().files.values_mut() {
                    let place = fleet.random.random_range(0..bytes.len());
                    bytes[place] ^= fleet.random.random_range(0..3);
                }
                "is killed, and its files are damaged"
            }
            14 if !is_fixed && hosts < 8 => {
                self.model.excused.push((fleet.add(0.05, |_| {}), i64::MIN..i64::MAX));
                "has a new peer"
            }
            15 if !is_fixed => {
                fleet.ask_to_leave(victim);
                self.away.push((victim, now));
                "leaves"
            }
            16 if is_window && fleet.network.node(victim).node.jobs().count() > 0 => {
                (fleet.order(victim, &kind.sql(2)), "is asked to replace the job").1
            }
            _ => (succession.iter().for_each(|&host| fleet.kill(host)), "and all others are killed").1,
        };
        if self.is_telling {
            eprintln!(
                "{:.3}: host {victim} {fault}; side {side:?}, succession {succession:?}",
                self.fleet.network.now().since(Default::default()).as_secs_f64()
            );
        }
    }

    fn revive_all(&mut self) {
        (0..self.fleet.machines.len()).for_each(|host| self.fleet.revive(host));
    }

    fn heal(&mut self) {
        self.fleet.network.heal();
        self.fleet.network.links = Links::default();
        for machine in &self.fleet.machines {
            let mut disk = machine.disk.state();
            (disk.is_full, disk.trap) = (false, None);
        }
        self.fleet.run_until(seconds(6.0), |fleet| !fleet.is_leaving());
        self.fleet.run_for(seconds(0.1));
        self.revive_all();
        // A host is a member again once it has heard from the others, which a pause can put off.
        let back = self.fleet.now() + 12 * SECOND;
        self.model.excused.extend(self.away.iter().map(|&(host, left)| (host, left - SKEW - 2 * SECOND..back)));
        self.model.excused.iter_mut().for_each(|(_, times)| times.end = back);
    }
}

fn run(seed: u64, kinds: &[Kind]) -> u64 {
    let mut chaos = Chaos::new(seed, kinds);
    for _ in 0..10 {
        let pause = chaos.fleet.random.random_range(0.0..4.0);
        chaos.fleet.run_for(seconds(pause));
        chaos.strike();
    }
    chaos.fleet.run_for(seconds(2.0));
    chaos.heal();
    chaos.model.check_convergence(&mut chaos.fleet, 0..2);
    chaos.fleet.network.traffic().history
}

fn seeds(usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var("SIM_SEEDS") else { return 0..usual };
    let number = |text: &str| text.parse::<u64>().expect("SIM_SEEDS is a seed, or a range such as 0..10000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(first, end)| number(first)..number(end))
}

#[test]
fn the_five_promises_hold_under_every_fault() {
    run_all(seeds(200), &KINDS);
}

#[test]
fn the_promises_hold_for_joins_on_the_hosts() {
    run_all(seeds(60), &HOST_JOINS);
}

fn run_all(seeds: Range<u64>, kinds: &[Kind]) {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let next = AtomicU64::new(seeds.start);
    let failing = || {
        let share = std::iter::repeat_with(|| next.fetch_add(1, SeqCst)).take_while(|seed| seeds.contains(seed));
        share.filter(|&seed| catch_unwind(|| run(seed, kinds)).is_err()).take(10).collect::<Vec<_>>()
    };
    let failed: Vec<u64> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(failing)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "these seeds fail; replay one with SIM_SEEDS: {failed:?}");
}

/// The piece of a master that came back overlaps one that its successor had committed.
#[test]
fn a_committed_slice_outlasts_one_that_overlaps_it() {
    [1801, 2671].into_iter().for_each(|seed| _ = run(seed, &KINDS));
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(run(0, &KINDS), run(0, &KINDS));
}

#[test]
fn without_the_coverage_check_rows_are_counted_twice() {
    headwater_jobs::ignore_coverage();
    let counts_twice = |seed| {
        let complaint = catch_unwind(|| run(seed, &KINDS)).err().and_then(|panic| panic.downcast::<String>().ok());
        complaint.is_some_and(|words| words.contains("a row is counted twice"))
    };
    assert!((0..20).any(counts_twice));
}
