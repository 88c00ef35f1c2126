//! What a query may do to its hosts, and what it leaves behind on them.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use headwater_model::Failure;

use crate::fleet::Fleet;
use crate::logs::Log;
use crate::memory::Room;
use crate::model::{Row, log_of};

fn numbered(count: i64, chunk_rows: usize) -> Log {
    let rows: Vec<Row> = (0..count).map(|n| Row { second: n, key: Some(format!("{n:0100}")), n: Some(n) }).collect();
    log_of(&rows, chunk_rows)
}

#[test]
fn a_query_ends_on_every_host_when_its_client_hangs_up() {
    const CHUNKS: usize = 3000;
    let log = numbered(CHUNKS as i64, 1);
    let logs: Vec<Log> = (0..7).map(|_| Log { chunks_read: Default::default(), ..log.clone() }).collect();
    let read = || logs.iter().map(|log| log.chunks_read.load(SeqCst));
    let mut fleet = Fleet::of(3, 2, &Room::ample(), logs.clone());
    let call = fleet.ask(4, "SELECT key, count(*) FROM s GROUP BY key").unwrap().unwrap();
    assert!(fleet.network.run_until(Duration::from_secs(5), |_| read().all(|chunks| chunks > 5)));
    assert!(fleet.network.nodes().all(|(_, agent)| agent.resources.budget.used() > 0));

    fleet.network.call(4, |agent| (agent.calls.remove(&call), agent.node.hang_up(call)));
    fleet.assert_at_rest();
    assert!(read().all(|chunks| chunks < CHUNKS / 2), "{:?}", read().collect::<Vec<_>>());
}

#[test]
fn a_query_that_outgrows_the_budget_fails_alone_and_gives_everything_back() {
    let mut fleet = Fleet::of(0, 2, &Room::tight(), [numbered(8000, 100)]);
    fleet.ask(0, "SELECT array_agg(key) FROM s").unwrap();
    fleet.ask(0, "SELECT count(*), sum(n) FROM s").unwrap();
    let [greedy, modest] = &fleet.replies()[..] else { panic!("each call has a reply") };
    let Err(Failure::Trouble(reason)) = greedy else { panic!("the list fitted") };
    assert!(reason.contains("out of memory: the values that an aggregate collects grew to"), "{reason}");
    assert_eq!(modest.as_ref().unwrap().rows, [["8000", "31996000"]]);
    fleet.assert_at_rest();
}

#[test]
fn a_fleet_query_cannot_name_a_path() {
    let mut fleet = Fleet::of(0, 2, &Room::ample(), [numbered(1, 1), numbered(1, 1)]);
    for script in [
        "SELECT * FROM 'other.log'",
        "DESCRIBE 'other.log'",
        "EXPLAIN SELECT * FROM TUMBLE('other.log', '1m')",
        "WITH w AS (SELECT * FROM 'other.log') SELECT * FROM (SELECT * FROM w) [RANGE 1 HOUR SLIDE 1 HOUR]",
        "CREATE VIEW v AS SELECT * FROM 'other.log'; SELECT * FROM v",
    ] {
        let Err(Failure::Mistake(reason)) = fleet.run(script) else { panic!("{script} was let through") };
        assert!(reason.starts_with("a fleet query cannot name a path"), "{reason}");
    }
}

#[test]
fn hosts_with_different_types_for_a_column_agree_on_a_wider_one() {
    let logs = ["x BIGINT | y BIGINT\n1 | 7", "x DOUBLE | y TEXT\n2.5 | seven", "z BOOLEAN\ntrue"];
    let mut fleet = Fleet::of(0, 2, &Room::ample(), logs.map(Log::parse));
    let mut columns = fleet.rows("DESCRIBE s");
    columns.sort();
    assert_eq!(columns, [["column", "x", "DOUBLE"], ["column", "y", "TEXT"], ["column", "z", "BOOLEAN"]]);
    assert_eq!(
        fleet.rows("SELECT sum(x), min(y), max(y), count(z), count(*) FROM s"),
        [["3.5", "7", "seven", "1", "3"]]
    );
}

#[test]
fn a_value_that_no_sample_held_widens_its_column_on_every_host() {
    let logs = ["code BIGINT\n200\n404", "code BIGINT\n200\n200\ntimeout", "code BIGINT\n404"];
    let mut fleet = Fleet::of(0, 2, &Room::ample(), logs.map(Log::parse));
    let rows = fleet.rows("SELECT code, count(*) FROM s GROUP BY code ORDER BY code");
    assert_eq!(rows, [["200", "3"], ["404", "2"], ["timeout", "1"]]);
}
