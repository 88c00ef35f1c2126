//! A join on `_host` runs on the hosts, and gives what it would on the master.

use std::mem::discriminant;

use headwater_engine::Resources;
use headwater_model::Timestamp;
use rand::SeedableRng;

use super::naive::SECOND;
use super::{STREAMS, log_of, random_rows};
use crate::fleet::Fleet;
use crate::logs::Log;
use crate::memory::Room;
use crate::replay::Followed;
use crate::{Random, seeds};

const SOON: &str = "b.ts BETWEEN a.ts - INTERVAL '2' SECOND AND a.ts + INTERVAL '3' SECOND";
const SLIDE: &str = "[RANGE 5 SECONDS slide 2 SECONDS]";

/// These run on the hosts whether or not they are followed.
const ALWAYS: [&str; 18] = [
    "SELECT a.k, count(*), sum(b.v) FROM a JOIN b ON a._host = b.HOST AND a.k = b.k GROUP BY a.k",
    "SELECT count(DISTINCT c.v) FROM a, b, c WHERE a._host = b.HOST AND b._host = c.HOST AND a.k = c.k",
    "SELECT a._host, count(*) FROM a JOIN b ON a._host = b.HOST AND SOON GROUP BY a._host",
    "SELECT a.ts, a.v, b.v FROM a FULL JOIN b ON a._host = b.HOST AND a.k = b.k AND SOON",
    "SELECT a.ts, a.v FROM a ANTI JOIN b ON a._host = b.HOST AND SOON",
    "SELECT a.ts, a.v FROM a SEMI JOIN b ON a._host = b.HOST AND SOON",
    "SELECT window_start, count(*) FROM TUMBLE((SELECT a.k FROM a JOIN b ON a._host = b.HOST), '4s') GROUP BY ALL",
    "SELECT window_start, k FROM TUMBLE((SELECT a.ts, a.k FROM a JOIN b ON a._host = b.HOST), DESCRIPTOR(ts), '4s')",
    "SELECT window_end, count(*) FROM HOP((SELECT a.ts FROM a JOIN b ON a._host = b.HOST), DESCRIPTOR(ts), '2s', '4s')
        GROUP BY ALL",
    "SELECT window_end, k, count(v) FROM HOP((SELECT a.ts, a.k, b.v FROM a LEFT JOIN b ON a._host = b.HOST AND SOON),
        DESCRIPTOR(ts), '2s', '6s') GROUP BY ALL",
    "SELECT window_end, count(*) FROM (SELECT a.k FROM a JOIN b ON a._host = b.HOST AND SOON) SLIDE",
    "SELECT window_start, count(*), max(b.v) FROM a SLIDE JOIN b SLIDE ON a._host = b.HOST AND a.k = b.k",
    "SELECT window_end, a.k, count(b.v) AS n FROM a SLIDE LEFT JOIN b [RANGE 2 SECONDS slide 2 SECONDS]
        ON a._host = b.HOST GROUP BY a.k ORDER BY n DESC LIMIT 2",
    "SELECT window_start, count(*) FROM a [RANGE 1 SECOND slide 2 SECONDS] RIGHT JOIN b SLIDE ON a._host = b.HOST",
    "SELECT window_end, a.v, b.v FROM a SLIDE JOIN b SLIDE ON a._host = b.HOST AND a.k = b.k",
    "SELECT window_end, count(*) FROM a SLIDE WHERE NOT EXISTS (SELECT 1 FROM b SLIDE WHERE a._host = b.HOST)",
    "SELECT a.window_start, sum(b.v) FROM TUMBLE(a, '4s') a JOIN TUMBLE(b, '4s') b
        ON a._host = b.HOST AND a.window_start = b.window_start GROUP BY ALL",
    "SELECT count(*) FROM HOP(a, '2s', '4s') a JOIN HOP(b, '2s', '4s') b
        ON a._host = b.HOST AND a.window_end = b.window_end",
];
/// The rows of these can leave, until the input ends.
const WHEN_FINISHED: [&str; 2] = [
    "SELECT a.v, b.v FROM a FULL JOIN b ON a._host = b.HOST AND a.k = b.k",
    "SELECT count(*) FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a._host = b.HOST AND b.v > a.v)",
];
/// What these give for one host depends on the times of the others' rows.
const NEVER: [&str; 3] = [
    "SELECT count(*) FROM a [RANGE 3 SECONDS] JOIN b [ROWS 2] ON a._host = b.HOST",
    "SELECT count(*) FROM a LEFT JOIN b SLIDE ON a._host = b.HOST",
    "SELECT count(*) FROM a SLIDE FULL JOIN b SLIDE ON a._host = b.HOST",
];

/// The query as it is meant, and with a condition that the planner does not see through.
fn both_ways(query: &str) -> [String; 2] {
    ["_host", "_host || ''"].map(|host| query.replace("SOON", SOON).replace("SLIDE", SLIDE).replace("HOST", host))
}

fn hosts(seed: u64) -> Vec<Vec<(&'static str, Log)>> {
    let mut random = Random::seed_from_u64(seed);
    let logs = STREAMS.map(|name| (name, Log { chunk_rows: 1, ..log_of(&random_rows(&mut random)) }));
    (0..3).map(|host| logs.iter().map(|(name, log)| (*name, log.part(host, 3))).collect()).collect()
}

#[test]
fn a_join_on_the_host_runs_there_and_agrees_with_the_master() {
    for seed in seeds(3) {
        let mut fleet = Fleet::new(seed, 2, &Room::ample(), hosts(seed));
        for query in ALWAYS.iter().chain(&WHEN_FINISHED).chain(&NEVER) {
            let [there, gathered] = both_ways(query).map(|sql| {
                let lines = fleet.rows(&format!("EXPLAIN {sql}"));
                let is_on_hosts = lines.iter().all(|line| !line[1].ends_with("join") || line[0] == "worker");
                let mut rows = fleet.rows(&sql);
                rows.sort();
                // On the master, windows over a join go on for as long as its input does.
                while query.ends_with(") SLIDE") && rows.pop_if(|row| row[1] == "0").is_some() {}
                (is_on_hosts, rows)
            });
            assert_eq!((there.0, gathered.0), (!NEVER.contains(query), false), "{query}");
            assert_eq!(there.1, gathered.1, "seed {seed}: {query}");
        }
        fleet.assert_at_rest();
    }
}

#[test]
fn so_does_one_that_is_followed() {
    for (seed, now) in seeds(3).flat_map(|seed| [(seed, 0), (seed, 9)]) {
        for query in ALWAYS.iter().chain(&WHEN_FINISHED).chain(&NEVER) {
            let [there, gathered] = both_ways(query).map(|sql| {
                let mut followed =
                    Followed::start(&sql, Timestamp(now * SECOND), &hosts(seed), &Resources::unbounded());
                (0..16).for_each(|_| followed.round().unwrap());
                followed.rows.sort();
                // On the master, windows start only once some input has come.
                followed
                    .rows
                    .drain(..followed.rows.iter().take_while(|row| row.get(1).is_some_and(|n| n == "0")).count());
                followed
            });
            let plans = [&there, &gathered].map(|followed| followed.master.plan());
            assert_eq!(plans.map(|plan| plan.local().is_some()), [ALWAYS.contains(query), false], "{query}");
            // Windows start with the last that has ended, and rows with the present.
            if now == 0 || discriminant(&plans[0].manner()) == discriminant(&plans[1].manner()) {
                assert_eq!(there.rows, gathered.rows, "seed {seed}, from {now}: {query}");
            }
        }
    }
}

#[test]
fn a_followed_row_is_not_called_unmatched_for_a_match_before_the_start() {
    let logs = [("a", 7), ("b", 5)].map(|(name, second)| (name, log_of(&[(second * SECOND, [Some(1); 2])])));
    for sql in both_ways("SELECT a.v FROM a ANTI JOIN b ON a._host = b.HOST AND SOON") {
        let mut followed = Followed::start(&sql, Timestamp(9 * SECOND), &[logs.to_vec()], &Resources::unbounded());
        (0..3).for_each(|_| followed.round().unwrap());
        assert!(followed.rows.is_empty(), "{sql}");
    }
}
