//! Random CQL queries agree with an evaluator that works out every relation anew at every instant.

mod hosts;
mod naive;
mod promises;
mod query;
mod stores;

use std::collections::BTreeMap;

use headwater_model::{ColumnType, Timestamp};
use rand::{RngExt, SeedableRng};

use self::naive::{Bag, Inputs, Row, SECOND};
use self::query::Relation;
use crate::fleet::{EMIT_CHANGES, Fleet};
use crate::logs::Log;
use crate::memory::Room;
use crate::resumed::Resumed;
use crate::{Random, seeds};

const STREAMS: [&str; 3] = ["a", "b", "c"];

fn log_of(rows: &[(i64, Row)]) -> Log {
    let log = Log::new(&[("ts", ColumnType::Timestamp), ("k", ColumnType::Integer), ("v", ColumnType::Integer)]);
    let cells = |(time, row): &(i64, Row)| {
        [Some(Timestamp(*time).to_string())].into_iter().chain(row.map(|cell| cell.map(|it| it.to_string()))).collect()
    };
    Log { rows: rows.iter().map(cells).collect(), chunk_rows: 5, ..log }
}

/// Few values, so that rows meet, repeat and share instants. They are in no order of time.
fn random_rows(random: &mut Random) -> Vec<(i64, Row)> {
    let mut cell = |values| random.random_bool(0.9).then(|| random.random_range(0..values));
    let rows: Vec<Row> = (0..14).map(|_| [cell(3), cell(5)]).collect();
    rows.into_iter().take(random.random_range(1..=14)).map(|row| (random.random_range(1..16) * SECOND, row)).collect()
}

fn row_of(cells: &[String]) -> Row {
    [0, 1].map(|column| cells[column].parse().ok())
}

fn bag_of(rows: &[Vec<String>]) -> Bag {
    let mut bag: Bag = rows.iter().map(|cells| row_of(cells)).collect();
    bag.sort();
    bag
}

/// By instant and row, up to an instant.
fn changes_of(rows: &[Vec<String>], last: i64) -> BTreeMap<(i64, Row), i64> {
    let mut changes = BTreeMap::new();
    for cells in rows {
        let (time, diff) = (Log::time_of(&cells[0]).0, cells[1].parse::<i64>().unwrap());
        let count: &mut i64 = changes.entry((time, row_of(&cells[2..]))).or_default();
        assert!(*count * diff >= 0, "an insert and a delete did not cancel in {rows:?}");
        *count += diff;
    }
    changes.retain(|&(time, _), _| time <= last);
    changes
}

#[test]
fn random_queries_agree_with_the_naive_evaluator() {
    for seed in seeds(6) {
        let mut random = Random::seed_from_u64(seed);
        let rows = STREAMS.map(|_| random_rows(&mut random));
        let logs: Vec<(&str, Log)> = STREAMS.into_iter().zip(rows.iter().map(|rows| log_of(rows))).collect();
        let share = |host| logs.iter().map(|(name, log)| (*name, log.part(host, 3))).collect();
        let mut fleet = Fleet::new(seed, 2, &Room::ample(), (0..3).map(share).collect());
        let resumed = |follows, sql: &str| Resumed { logs: &logs, views: &[], follows }.run(sql).unwrap().0;
        for _ in 0..20 {
            let query = Relation::random(&mut random, 3, true);
            let (sql, inputs) = (query.sql(), Inputs::of(&query, &rows));
            let changes = format!("{EMIT_CHANGES}\n{sql}");
            let (expected, last) = (inputs.changes(&query), inputs.last());
            assert_eq!(changes_of(&fleet.rows(&changes), last), expected, "seed {seed}, on a fleet: {sql}");
            assert_eq!(
                changes_of(&resumed(true, &changes), last),
                expected,
                "seed {seed}, followed and resumed: {sql}"
            );
            if !query.slides() {
                let expected = inputs.relation(&query).pop().unwrap();
                assert_eq!(bag_of(&fleet.rows(&sql)), expected, "seed {seed}, at the end on a fleet: {sql}");
                assert_eq!(bag_of(&resumed(false, &sql)), expected, "seed {seed}, at the end and resumed: {sql}");
                assert_eq!(bag_of(&resumed(true, &sql)), expected, "seed {seed}, at the end and followed: {sql}");
            }
        }
        fleet.assert_at_rest();
    }
}

/// A fleet whose streams `a` and `b` have the same row at each of these seconds.
fn with_equal_rows_at(a: &[i64], b: &[i64]) -> Fleet {
    let log = |seconds: &[i64]| log_of(&seconds.iter().map(|it| (it * SECOND, [Some(1); 2])).collect::<Vec<_>>());
    Fleet::new(0, 2, &Room::ample(), vec![vec![("a", log(a)), ("b", log(b))]])
}

#[test]
fn copies_of_a_match_that_leave_after_the_other_side_has_ended_leave_the_rest_a_match() {
    const WINDOW: &str = "[RANGE 5 SECONDS SLIDE 2 SECONDS]";
    let mut fleet = with_equal_rows_at(&[7], &[5, 7]);
    for (test, windows) in [("EXISTS", 3), ("NOT EXISTS", 0), ("v = 0 OR EXISTS", 3)] {
        let sql = format!("SELECT k FROM a {WINDOW} WHERE {test} (SELECT 1 FROM b {WINDOW} WHERE a.k = b.k)");
        assert_eq!(fleet.rows(&sql).len(), windows, "{sql}");
    }
}

#[test]
fn time_goes_on_to_the_last_row_of_an_input_that_the_hosts_aggregate_or_sort() {
    let mut fleet = with_equal_rows_at(&[1, 9], &[5]);
    for early in ["SELECT k FROM a GROUP BY k", "SELECT max(k) AS k FROM a", "SELECT k FROM a ORDER BY v LIMIT 1"] {
        for (window, matches) in [("[NOW]", 0), ("[RANGE 4 SECONDS]", 0), ("[RANGE 5 SECONDS]", 1)] {
            let sql = format!("SELECT x.k FROM ({early}) x JOIN b {window} ON x.k = b.k");
            assert_eq!(fleet.rows(&sql).len(), matches, "{sql}");
        }
    }
}

#[test]
fn time_goes_on_to_the_last_row_of_every_input_that_is_read_even_if_none_of_its_rows_is_kept() {
    let mut fleet = with_equal_rows_at(&[1, 9], &[5]);
    let mut rows_beside = |seconds: u8, other: &str| {
        fleet.rows(&format!("SELECT k FROM b [RANGE {seconds} SECONDS] UNION ALL SELECT k FROM ({other}) x")).len()
    };
    for empty in ["SELECT k FROM a WHERE false", "SELECT k FROM a LIMIT 0", "SELECT k FROM a GROUP BY k HAVING false"] {
        assert_eq!([4, 5].map(|seconds| rows_beside(seconds, empty)), [0, 1], "{empty}");
    }
    assert_eq!(rows_beside(4, "SELECT 1 AS k, (SELECT max(v) FROM a) AS unused"), 2);
}
