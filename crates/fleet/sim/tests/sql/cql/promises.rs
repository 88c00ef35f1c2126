//! Whatever lets an operator forget changes no answer: promises that are kept, and bounds on time.

use headwater_model::Problem;
use rand::{RngExt, SeedableRng};

use super::log_of;
use super::naive::{Row, SECOND};
use crate::logs::Log;
use crate::resumed::Resumed;
use crate::{Random, seeds};

fn sorted(logs: &[(&str, Log)], follows: bool, sql: &str) -> (Vec<Vec<String>>, u64) {
    let (mut rows, tally) = Resumed { logs, views: &[], follows }.run(sql).unwrap();
    rows.sort();
    (rows, tally.count(&Problem::BrokenPromise))
}

/// Orders have each key once, nearly in order. Most have parts, which lie together, and of which the last has `v` = 0.
fn orders_and_parts(random: &mut Random) -> [Vec<(i64, Row)>; 2] {
    let (mut orders, mut parts) = (Vec::new(), Vec::new());
    for number in 0..24 {
        orders.push((10 * number * SECOND, [Some(number ^ 1), Some(random.random_range(0..5))]));
        let count = random.random_range(0..4);
        parts.extend(
            (0..count).map(|part| ((10 * number + 4 * part - 3) * SECOND, [Some(number), Some(count - 1 - part)])),
        );
    }
    [orders, parts]
}

const QUERIES: [&str; 18] = [
    "SELECT k, count(*), sum(v) FROM parts GROUP BY k",
    "SELECT DISTINCT k FROM parts",
    "SELECT o.k, o.v, p.v FROM orders o JOIN parts p ON o.k = p.k",
    "SELECT o.k, max(p.v), count(*) FROM orders o JOIN parts p ON o.k = p.k WHERE o.v > 0 GROUP BY o.k",
    "SELECT o.k, count(p.v) FROM orders o LEFT JOIN parts p ON o.k = p.k AND p.v < o.v GROUP BY o.k",
    "SELECT o.k, p.k FROM orders o FULL JOIN parts p ON o.k = p.k AND p.v = 1",
    "SELECT k FROM orders o WHERE NOT EXISTS (SELECT 1 FROM parts p WHERE p.k = o.k)",
    "ISTREAM(SELECT ts, k FROM orders o WHERE NOT EXISTS (SELECT 1 FROM parts [RANGE 9 SECONDS] p WHERE p.k = o.k))",
    "DSTREAM(SELECT ts, k FROM orders o WHERE EXISTS (SELECT 1 FROM parts [RANGE 25 SECONDS] p WHERE p.k = o.k))",
    "RSTREAM(SELECT k, (SELECT count(*) FROM parts y WHERE y.k = x.k) FROM parts [RANGE 5 SECONDS SLIDE 5 SECONDS] x)",
    "ISTREAM(SELECT ts, n FROM parts [NOW] JOIN (SELECT k, count(*) AS n FROM parts GROUP BY k) USING (k))",
    "DSTREAM(SELECT k, sum(v) FROM parts GROUP BY k)",
    "RSTREAM(SELECT k, sum(v) FROM parts GROUP BY k)",
    "SELECT k FROM orders [RANGE 9 SECONDS SLIDE 9 SECONDS] UNION ALL SELECT count(*) FROM parts GROUP BY k",
    "SELECT _time, * FROM ISTREAM(SELECT k, count(*) FROM TUMBLE(ISTREAM(SELECT k FROM parts), '30s') GROUP BY k, window_end)",
    "DSTREAM(SELECT k FROM orders EXCEPT SELECT k FROM parts GROUP BY k HAVING count(*) = 1)",
    "SELECT p.k, count(*) FROM orders o JOIN parts [RANGE 25 SECONDS] p ON o.k = p.k GROUP BY p.k",
    "SELECT k, sum(v) FROM parts [PARTITION BY k ROWS 2] GROUP BY k",
];

#[test]
fn promises_that_are_kept_change_no_answer() {
    let promises = [
        ("PRIMARY KEY (k)", "CLUSTERED (k) WITHIN 0, FOREIGN KEY (k) REFERENCES orders (k) WITHIN 2"),
        ("ORDERED (k) WITHIN 1", "ORDERED (k) WITHIN 0"),
        ("PRIMARY KEY (k), ORDERED (k) WITHIN 3", "PUNCTUATE (k) WHEN v = 0"),
    ];
    for seed in seeds(3) {
        let [orders, parts] = orders_and_parts(&mut Random::seed_from_u64(seed)).map(|rows| log_of(&rows));
        let plain = [("orders", orders.clone()), ("parts", parts.clone())];
        let (of_orders, of_parts) = promises[seed as usize % promises.len()];
        let declared =
            |log: &Log, promises| log.clone().declared(&format!("CREATE STREAM s ({promises}) WITH (path = 's')"));
        let promised = [("orders", declared(&orders, of_orders)), ("parts", declared(&parts, of_parts))];
        for sql in QUERIES {
            let expected = sorted(&plain, false, sql);
            for follows in [false, true] {
                assert_eq!(sorted(&promised, follows, sql), expected, "seed {seed}, followed: {follows}: {sql}");
            }
        }
    }
}

/// Rows of a second, `k` and `v`.
fn promising(promise: &str, rows: &[[i64; 3]]) -> Log {
    let log = log_of(&rows.iter().map(|&[second, k, v]| (second * SECOND, [Some(k), Some(v)])).collect::<Vec<_>>());
    if promise.is_empty() { log } else { log.declared(&format!("CREATE STREAM s ({promise}) WITH (path = 's')")) }
}

#[test]
fn a_key_that_has_one_column_twice_closes_no_value_that_it_has_only_once() {
    let left = promising("PUNCTUATE (k, v) WHEN v = 5", &[[2, 1, 1], [3, 1, 5], [4, 1, 1]]);
    let logs = [("a", left), ("b", promising("ORDERED (k)", &[[0, 1, 0], [1, 7, 0]]))];
    let sql = "SELECT b.k, count(*) FROM a JOIN b ON a.k = b.k AND a.v = b.k GROUP BY b.k";
    assert_eq!(sorted(&logs, false, sql).0, [["1", "2"]]);
}

#[test]
fn copies_of_a_match_that_leave_after_their_key_is_closed_leave_the_rest_a_match() {
    let logs =
        [("a", promising("PRIMARY KEY (k)", &[[4, 1, 1], [7, 2, 1]])), ("b", promising("", &[[1, 1, 1], [3, 1, 1]]))];
    for (test, key) in [("EXISTS", "1"), ("NOT EXISTS", "2"), ("v = 0 OR EXISTS", "1")] {
        let sql = format!("SELECT k FROM a WHERE {test} (SELECT 1 FROM b [RANGE 5 SECONDS] WHERE a.k = b.k)");
        assert_eq!(sorted(&logs, false, &sql).0, [[key]], "{sql}");
    }
}

#[test]
fn a_row_that_breaks_a_promise_is_counted() {
    let keys = [1, 2, 3, 4, 1, 5];
    let rows: Vec<(i64, Row)> =
        keys.into_iter().zip(0..).map(|(k, second)| (second * SECOND, [Some(k), Some(0)])).collect();
    let cases = [
        ("PRIMARY KEY (k)", 1),
        ("CLUSTERED (k) WITHIN 2", 1),
        ("CLUSTERED (k) WITHIN 3", 0),
        ("ORDERED (k) WITHIN 2", 1),
        ("ORDERED (k) WITHIN 3", 0),
        ("PUNCTUATE (k) WHEN v = 0", 1),
        ("PUNCTUATE (k) WHEN k = 2", 0),
    ];
    for (promise, broken) in cases {
        let logs = [("s", log_of(&rows).declared(&format!("CREATE STREAM s ({promise}) WITH (path = 's')")))];
        assert_eq!(sorted(&logs, true, "SELECT k, count(*) FROM s GROUP BY k").1, broken, "{promise}");
    }
}

/// `date_trunc` changes no time here, but hides it from the planner, so that the join keeps every row.
#[test]
fn a_join_that_forgets_by_time_changes_no_answer() {
    let conditions = [
        "x.k = y.k AND Y BETWEEN X AND X + INTERVAL '3' SECOND",
        "X > Y - INTERVAL '2' SECOND AND X < Y + INTERVAL '1' SECOND AND x.v <> y.v",
        "X = Y",
        "x.k = y.k AND X >= Y",
    ];
    for seed in seeds(2) {
        let mut random = Random::seed_from_u64(seed);
        let logs = ["a", "b"].map(|name| (name, log_of(&super::random_rows(&mut random))));
        for (condition, kind) in
            conditions.into_iter().flat_map(|it| ["INNER", "LEFT", "RIGHT", "FULL"].map(|kind| (it, kind)))
        {
            let sql = |x: &str, y: &str| {
                let on = condition.replace('X', x).replace('Y', y);
                format!("SELECT x.ts, y.ts, count(*) FROM a x {kind} JOIN b y ON {on} GROUP BY ALL")
            };
            let expected = sorted(&logs, false, &sql("date_trunc('second', x.ts)", "date_trunc('second', y.ts)"));
            for follows in [false, true] {
                assert_eq!(
                    sorted(&logs, follows, &sql("x.ts", "y.ts")),
                    expected,
                    "seed {seed}: {kind} JOIN ON {condition}"
                );
            }
        }
    }
}
