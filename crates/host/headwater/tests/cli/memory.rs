//! State that does not fit in the budget.

use serde_json::json;

use crate::agents::{Fleet, deal};
use crate::program::{Scratch, headwater, query, run};

const KEYS: usize = 40_000;
const TOP: &str = "SELECT length(line) AS length, count(*) AS n FROM {} GROUP BY line ORDER BY n DESC LIMIT 1";

/// About 40 MB of keys that do not compress by half, and one that repeats.
fn keys() -> String {
    let mut state = 1u64;
    let mut word = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        format!("{:016x}", state ^ state >> 29)
    };
    (0..KEYS).map(|_| (0..64).map(&mut word).collect::<String>() + "\n").chain(vec!["hot\n".into(); 3]).collect()
}

#[test]
fn what_does_not_fit_goes_to_disk_and_leaves_nothing_there() {
    let (files, spill) = (Scratch::new(), Scratch::new());
    let log = format!("'{}'", files.append("keys", &keys()));
    let small = |sql: &str, flags: &[&str]| {
        let mut command = headwater(&[&["query", "--memory", "64MiB", &sql.replace("{}", &log)], flags].concat());
        command.env("TMPDIR", spill.path(""));
        run(command, "")
    };
    assert_eq!(small(TOP, &[]).clean_rows(), [json!({"length": 3, "n": 3})]);
    assert_eq!(small("SELECT count(DISTINCT line) AS n FROM {}", &[]).clean_rows(), [json!({"n": KEYS + 1})]);
    let sorted = small("SELECT line FROM {} ORDER BY line", &["--output", "raw"]).out;
    assert!(sorted.lines().count() == KEYS + 3 && sorted.lines().is_sorted());
    assert_eq!(std::fs::read_dir(spill.path("")).unwrap().count(), 0);
    small(TOP, &["--spill", "1MiB"]).says(1, &["groups", "spill"]);
    small("SELECT array_agg(line) FROM {}", &[]).says(1, &["out of memory", "the values that an aggregate collects"]);
}

#[test]
fn one_value_that_repeats_cannot_outrun_the_budget() {
    let files = Scratch::new();
    let sql = format!("SELECT array_agg(line) FROM '{}'", files.append("same", &"x\n".repeat(1_000_000)));
    query(&sql, &["--memory", "64MiB"]).says(1, &["the values that an aggregate collects grew to 51"]);
}

#[test]
fn an_agent_stops_only_the_query_that_outgrows_it() {
    let fleet = Fleet::start(&deal(&keys(), 2), &["--memory", "80MiB"]);
    fleet.query("SELECT array_agg(line) FROM s", &[]).says(1, &["on host-", "out of memory"]);
    assert_eq!(fleet.query(&TOP.replace("{}", "s"), &[]).clean_rows(), [json!({"length": 3, "n": 3})]);
}

#[test]
fn a_budget_too_small_to_run_in_is_refused() {
    query("SELECT 1", &["--memory", "20MiB"]).says(2, &["--memory 20MiB", "at least 64MiB"]);
}
