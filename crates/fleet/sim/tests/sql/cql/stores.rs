//! The queries of one process hold the rows of their windows once between them.

use headwater_engine::Resources;
use headwater_model::{Budget, Timestamp};

use super::log_of;
use super::naive::SECOND;
use crate::logs::Log;
use crate::replay::Followed;

const ROWS: i64 = 20_000;
const NOW: Timestamp = Timestamp(60 * SECOND);

/// The minute before [`NOW`], in which so many rows share each instant.
fn hosts(ties: i64) -> [Vec<(&'static str, Log)>; 1] {
    let row = |number: i64| (number / ties * ties * (NOW.0 / ROWS), [Some(number % 7), Some(number)]);
    [vec![("a", Log { chunk_rows: 4000, ..log_of(&(0..ROWS).map(row).collect::<Vec<_>>()) })]]
}

fn run(sql: &str, ties: i64, resources: &Resources) -> Followed {
    let mut followed = Followed::start(sql, NOW, &hosts(ties), resources);
    (0..8).for_each(|_| followed.round().unwrap());
    followed
}

/// They begin at different times, and keep different columns.
fn queries() -> impl Iterator<Item = String> {
    let columns = ["sum(k), sum(v)", "sum(v)", "count(*)", "sum(k)"].into_iter().cycle();
    (1..=10)
        .rev()
        .zip(columns)
        .map(|(tenths, columns)| format!("SELECT {columns} FROM a [RANGE {} SECONDS]", 6 * tenths))
}

#[test]
fn ten_queries_hold_little_more_than_the_longest_and_each_has_its_own_answer() {
    for ties in [1, 1000] {
        let (resources, mut running, mut sizes) = (Resources::unbounded(), Vec::new(), Vec::new());
        for sql in queries() {
            running.push(run(&sql, ties, &resources));
            sizes.push(resources.strips.size());
            assert_eq!(running[running.len() - 1].rows, run(&sql, ties, &Resources::unbounded()).rows, "{sql}");
        }
        assert!(sizes[0] > 16 * 18_000 && sizes[9] < sizes[0] * 12 / 10, "{sizes:?}");
        running.remove(0);
        assert!((sizes[0] / 2..sizes[9]).contains(&resources.strips.size()));
        running.clear();
        assert_eq!((resources.strips.size(), resources.budget.used()), (0, 0));
    }
}

#[test]
fn a_window_that_outgrows_the_budget_stops_and_leaves_the_others_their_rows() {
    let resources = Resources { budget: Budget::new(900 << 10), ..Resources::unbounded() };
    let small = run("SELECT count(*) FROM a [RANGE 6 SECONDS]", 1, &resources);
    let held = resources.strips.size();
    let greedy = "SELECT count(t) FROM (SELECT repeat(v::TEXT, 20) AS t FROM a) [RANGE 1 MINUTE]";
    let mut greedy = Followed::start(greedy, NOW, &hosts(1), &resources);
    let failure = (0..8).find_map(|_| greedy.round().err()).unwrap().to_string();
    assert!(failure.contains("out of memory"), "{failure}");
    drop(greedy);
    assert_eq!((resources.strips.size(), &small.rows[0][0]), (held, &"1666".to_owned()));
}
