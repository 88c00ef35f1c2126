//! Jobs on hosts that get more rows than they can run, beside the same jobs on hosts that have all the time they need.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use headwater_model::Failure;
use headwater_node::{CpuOptions, Policy, Ranking};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::fleet::Fleet;
use crate::logs::{EPOCH, LATENESS, Log, Row, SECOND};
use crate::processor::ROW;
use crate::seconds;
use crate::viewer::Frame;

const CPU: CpuOptions =
    CpuOptions { cores: 0.05, policy: Policy::Utility, ranking: Ranking::ByUtility, scan_rate: None };
/// In seconds. Before and after it, the load is a fifth of the capacity.
const SPIKE: Range<i64> = 10..40;
const END: i64 = 55;

const LOSS: &str = "latency_utility = '12s: 1, 20s: 0', loss_utility = '100%: 1, 0%: 0'";
const BY_ITEM: &str = "value_column = 'item', value_utility = '0: 0.1, 2: 1'";
const TUMBLING: &str = "SELECT item, sum(bit), count(*) FROM s [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY item";
const SLIDING: &str = "SELECT item, sum(bit) AS total FROM s [RANGE 2 SECONDS SLIDE 1 SECOND] GROUP BY item";
const FILTER: &str = "SELECT host, item, bit FROM s WHERE bit > 1000";

/// Hosts whose loads in the spike are these multiples of their capacity, and their jobs `j0`, `j1` and so on.
fn start(seed: u64, loads: &[f64], cpu: Option<CpuOptions>, jobs: &[(&str, &str)]) -> Fleet {
    let (mut fleet, mut random) = (Fleet::empty(seed, 2), Xoshiro256PlusPlus::seed_from_u64(seed));
    for (host, &load) in loads.iter().enumerate() {
        let count = |second| (if SPIKE.contains(&second) { load } else { 0.2 }) * CPU.cores / ROW.as_secs_f64();
        let rows = (SPIKE.start - 3..END).flat_map(|second| vec![second; count(second) as usize]).map(|second| {
            let time = EPOCH + second * SECOND + random.random_range(0..SECOND);
            let written = time + random.random_range(0..LATENESS / 8);
            Row { time, written, bit: random.random_range(0..1 << 40), item: random.random_range(0..3) }
        });
        let log = Arc::new(Log::of(host, rows.collect()));
        fleet.add(0.0, |machine| (machine.log, machine.cpu) = (log, cpu));
    }
    fleet.run_for(seconds(3.0));
    for (number, (options, sql)) in jobs.iter().enumerate() {
        fleet.ask(0, &format!("CREATE JOB j{number} WITH ({options}) AS {sql}")).unwrap();
        fleet.follow(0, &format!("SELECT * FROM j{number}"));
    }
    fleet
}

/// The last word on each second of the traffic, for each job.
fn finish(fleet: &mut Fleet) -> Vec<BTreeMap<i64, Frame>> {
    let frames = |fleet: &Fleet, job: usize| -> BTreeMap<i64, Frame> {
        let settled =
            fleet.viewers[job].seen.iter().map(|(_, frame)| frame).filter(|it| it.header.hosts.missing.is_empty());
        settled.map(|frame| ((frame.time() - EPOCH) / SECOND, frame.clone())).collect()
    };
    let has_all = |frames: BTreeMap<i64, Frame>| (SPIKE.start..END + 3).all(|second| frames.contains_key(&second));
    let jobs = 0..fleet.viewers.len();
    while !jobs.clone().all(|job| has_all(frames(fleet, job))) {
        assert!(fleet.now() < EPOCH + 400 * SECOND, "a job never caught up");
        fleet.run_for(seconds(5.0));
    }
    jobs.map(|job| frames(fleet, job).split_off(&SPIKE.start)).collect()
}

fn exact(seed: u64, loads: &[f64], sql: &str) -> BTreeMap<i64, Frame> {
    finish(&mut start(seed, loads, None, &[("deadline = '5s'", sql)])).remove(0)
}

/// Gives the seconds whose frames lack something, and checks that each says so.
fn assert_subset(given: &BTreeMap<i64, Frame>, exact: &BTreeMap<i64, Frame>) -> Vec<i64> {
    for (second, frame) in given.range(..END) {
        let (header, whole) = (&frame.header, &exact[second].rows);
        assert!(frame.rows.iter().all(|row| whole.contains(row)), "{} is not in {whole:?}", frame.brief());
        assert!(!header.complete || frame.rows == *whole, "{} is not all of {whole:?}", frame.brief());
        assert_eq!(header.complete, !header.shed && header.dropped.is_none(), "{}", frame.brief());
        assert!(!header.shed || frame.rows.is_empty(), "{}", frame.brief());
    }
    given.iter().filter(|(_, frame)| !frame.header.complete).map(|(&second, _)| second).collect()
}

fn longest_run(seconds: &[i64]) -> usize {
    seconds.chunk_by(|one, next| one + 1 == *next).map(<[_]>::len).max().unwrap_or(0)
}

const FLEETS: [&[f64]; 2] = [&[4.0], &[4.0, 0.5, 2.0]];

#[test]
fn shed_windows_are_left_out_and_the_rest_are_exact() {
    let top = &format!("{SLIDING} ORDER BY total DESC LIMIT 2");
    let nested = "SELECT max(total), count(*) FROM
        (RSTREAM(SELECT item, sum(bit) AS total FROM s [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY item))
        [RANGE 2 SECONDS SLIDE 1 SECOND]";
    let cases = [(TUMBLING, None), (TUMBLING, Some(1)), (top, None), (SLIDING, Some(5)), (nested, Some(7))];
    for (seed, (sql, max_gap), loads) in (0..).zip(cases).flat_map(|(seed, case)| FLEETS.map(|it| (seed, case, it))) {
        let options = max_gap.map_or(LOSS.into(), |gap| format!("{LOSS}, max_gap = {gap}"));
        let given = finish(&mut start(seed, loads, Some(CPU), &[(&options, sql)])).remove(0);
        let shed = assert_subset(&given, &exact(seed, loads, sql));
        let kept = SPIKE.filter(|second| !shed.contains(second)).count();
        assert!(shed.len() >= 10 && kept >= 3, "{sql} {loads:?}: {shed:?}");
        assert!(max_gap.is_none_or(|gap| longest_run(&shed) <= gap), "{sql} {loads:?}: {shed:?}");
    }
}

#[test]
fn at_five_times_its_capacity_a_job_stays_fresh_and_stops_shedding_with_the_spike() {
    for (seed, loads) in [[5.0; 1].as_slice(), &[5.0, 3.0, 4.0]].into_iter().enumerate() {
        let mut fleet = start(seed as u64, loads, Some(CPU), &[(LOSS, TUMBLING)]);
        fleet.run_until(seconds(60.0), |fleet| fleet.now() >= EPOCH + SPIKE.end * SECOND);
        let row = fleet.ask(0, "SELECT utility, shed FROM system.jobs").unwrap().rows.remove(0);
        let [utility, shed] = [0, 1].map(|column| row[column].parse::<f64>().unwrap());
        assert!((0.6..0.9).contains(&shed) && (utility + shed - 1.0).abs() < 0.01, "{row:?}");
        let frames = finish(&mut fleet).remove(0);
        let (shed, kept): (Vec<_>, Vec<_>) = frames.iter().partition(|(_, frame)| frame.header.shed);
        assert!(kept.iter().all(|(_, frame)| frame.at - frame.time() < 12 * SECOND));
        assert!(kept.iter().filter(|(second, _)| (SPIKE.start + 2..SPIKE.end).contains(second)).count() >= 3);
        assert!(shed.iter().all(|&(&second, _)| second <= SPIKE.end + 5), "{:?}", shed.last());
    }
}

#[test]
fn the_groups_that_are_worth_least_go_first_and_the_rest_are_exact() {
    for (seed, (sql, loads)) in [(TUMBLING, &[1.6][..]), (SLIDING, &[1.6, 0.5, 1.3])].into_iter().enumerate() {
        let (seed, mut lost) = (seed as u64, [0; 3]);
        let given = finish(&mut start(seed, loads, Some(CPU), &[(BY_ITEM, sql)])).remove(0);
        let exact = exact(seed, loads, sql);
        for second in assert_subset(&given, &exact) {
            for row in exact[&second].rows.iter().filter(|row| !given[&second].rows.contains(row)) {
                let item: usize = row[0].parse().unwrap();
                assert!(Some([10, 55, 100][item]) < given[&second].header.dropped.unwrap().least_utility);
                lost[item] += 1;
            }
        }
        assert!(lost[0] > 15 && lost[0] > lost[1] && lost[2] == 0, "{lost:?}");
    }
}

#[test]
fn a_filter_drops_rows_and_counts_them() {
    let rows = |frames: &BTreeMap<i64, Frame>| frames.values().flat_map(|it| it.rows.clone()).collect::<BTreeSet<_>>();
    for (seed, (options, loads)) in [(LOSS, FLEETS[1]), (BY_ITEM, &[1.6])].into_iter().enumerate() {
        let mut fleet = start(seed as u64, loads, Some(CPU), &[(options, FILTER)]);
        let (given, whole) = (finish(&mut fleet).remove(0), rows(&exact(seed as u64, loads, FILTER)));
        let dropped: u64 = given.values().filter_map(|frame| Some(frame.header.dropped?.rows)).sum();
        let lost: Vec<_> = whole.difference(&rows(&given)).cloned().collect();
        assert!(rows(&given).is_subset(&whole) && lost.len() as u64 == dropped && dropped > 200, "{dropped}");
        assert_eq!(lost.iter().any(|row| row[1] == "2"), options == LOSS);
    }
}

#[test]
fn under_every_policy_a_job_with_no_loss_graph_falls_behind_and_loses_nothing() {
    let (loads, options) = (&[1.0], "latency_utility = '3s: 1, 8s: 0'");
    let exact = [TUMBLING, SLIDING].map(|sql| exact(0, loads, sql));
    for policy in Policy::ALL {
        let jobs = [(options, TUMBLING), ("deadline = '5s'", SLIDING)];
        let given = finish(&mut start(0, loads, Some(CpuOptions { policy, ..CPU }), &jobs));
        assert!(given.iter().zip(&exact).all(|(given, exact)| assert_subset(given, exact).is_empty()), "{policy}");
        assert!(given.iter().any(|given| given[&SPIKE.end].at > EPOCH + (SPIKE.end + 20) * SECOND), "{policy}");
    }
}

/// The spike begins in the middle of a window, when the reader has no pane to seal.
#[test]
fn a_job_that_is_behind_gives_each_window_as_it_gets_there() {
    let sql = "SELECT count(*) FROM s [RANGE 4 SECONDS SLIDE 4 SECONDS]";
    let mut fleet = start(0, &[2.0], Some(CPU), &[("deadline = '5m'", sql)]);
    fleet.run_until(seconds(60.0), |fleet| fleet.now() >= EPOCH + SPIKE.end * SECOND);
    let (_, latest) = fleet.viewers[0].seen.last().unwrap();
    assert!((20..=28).contains(&((latest.time() - EPOCH) / SECOND)), "{}", latest.brief());
}

#[test]
fn a_drop_goes_before_a_shared_scan_only_if_all_of_its_readers_agree() {
    let exact = exact(0, &[2.0], TUMBLING);
    for other in [LOSS, "deadline = '5s'"] {
        let mut fleet = start(0, &[2.0], Some(CPU), &[(LOSS, TUMBLING), (other, TUMBLING)]);
        let shed: Vec<_> = finish(&mut fleet).iter().map(|given| !assert_subset(given, &exact).is_empty()).collect();
        assert_eq!(shed, [true, other == LOSS]);
        let log = &fleet.machines[0].log;
        assert_eq!(log.skimmed.load(SeqCst) > 0, other == LOSS);
        assert!(log.scanned.load(SeqCst) < log.rows.len() * 11 / 10, "the jobs did not share");
    }
}

#[test]
fn the_road_map_takes_from_the_job_that_minds_least() {
    let jobs = [("loss_utility = '100%: 1, 0%: 0.9'", TUMBLING), (LOSS, TUMBLING)];
    let shed = |ranking| {
        let given = finish(&mut start(0, &[0.7], Some(CpuOptions { ranking, ..CPU }), &jobs));
        [0, 1].map(|job| given[job].values().filter(|frame| frame.header.shed).count())
    };
    let ([careless, careful], alike) = (shed(Ranking::ByUtility), shed(Ranking::Random));
    // Catching up with the spike's start may take more than all that the careless one has.
    assert!(careless >= 12 && careful <= 1 && alike.iter().all(|&count| count > 2), "{careless} {careful} {alike:?}");
}

#[test]
fn a_host_that_crashes_remembers_what_it_had_shed() {
    for seed in 0..4 {
        let mut fleet = start(seed, FLEETS[1], Some(CPU), &[(LOSS, TUMBLING)]);
        for _ in 0..4 {
            let pause = fleet.random.random_range(6.0..9.0);
            fleet.run_for(seconds(pause));
            fleet.kill(0);
            fleet.revive(0);
        }
        assert!(!assert_subset(&finish(&mut fleet)[0], &exact(seed, FLEETS[1], TUMBLING)).is_empty());
    }
}

#[test]
fn shedding_is_refused_where_it_could_change_a_result() {
    let mut fleet = Fleet::of(0, 1);
    let by = |column: &str| BY_ITEM.replace("'item'", &format!("'{column}'"));
    let running = "SELECT sum(total) FROM (RSTREAM(SELECT sum(bit) AS total FROM s [RANGE 1 SECOND SLIDE 1 SECOND]))";
    let cases = [
        (LOSS.into(), "SELECT item, count(*) FROM s GROUP BY item", "loss_utility: this query cannot shed"),
        (LOSS.into(), "SELECT sum(bit) FROM s [ROWS 10]", "cannot shed"),
        (LOSS.into(), "SELECT bit FROM s LIMIT 10", "cannot shed"),
        (LOSS.into(), running, "cannot shed"),
        (by("item"), &format!("{SLIDING} ORDER BY total LIMIT 1"), "dropping rows by item would change"),
        (by("total"), SLIDING, "dropping rows by total would change"),
        (by("iten"), SLIDING, "did you mean item?"),
        (by("ts"), "SELECT ts FROM s", "ts is not a number"),
        (format!("{LOSS}, max_gap = 1"), SLIDING, "max_gap: it must be at least 2"),
        (format!("{LOSS}, max_gap = 1"), FILTER, "max_gap: it counts windows"),
    ];
    for (options, sql, words) in cases {
        let answer = fleet.ask(0, &format!("CREATE JOB j WITH ({options}) AS {sql}"));
        assert!(matches!(&answer, Err(Failure::Mistake(why)) if why.contains(words)), "{sql}: {answer:?}");
    }
}
