//! Standing jobs, across real agents.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::Signal;
use serde_json::json;

use crate::agents::Fleet;
use crate::program::{eventually, lines};

const STREAM: &str = "CREATE STREAM s (ts TIMESTAMP, n BIGINT) WITH (path = '{log}', format = 'json')";

/// Some rows that were stamped so many seconds ago.
fn rows(count: usize, age: u64) -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - age;
    lines((0..count).map(|n| json!({"ts": time, "n": n})))
}

fn total(fleet: &Fleet, wanted: u64) {
    eventually("the total", || {
        let answer = fleet.query("SELECT * FROM ever", &["--output", "frames"]).rows();
        answer.iter().any(|frame| frame["complete"] == true && frame["rows"] == json!([{"n": wanted}])).then_some(())
    });
}

#[test]
fn a_total_counts_each_row_once_through_restarts_of_either_kind() {
    let mut fleet = Fleet::declaring(STREAM, &[rows(3, 30), rows(4, 30), rows(5, 600)], &[]);
    fleet.query("CREATE JOB ever WITH (since = '5m') AS SELECT count(*) AS n FROM s", &[]).says(0, &[]);
    total(&fleet, 7);
    for host in 0..3 {
        fleet.files.append(&format!("host-{host}"), &rows(10, 0));
        fleet.restart(host);
    }
    total(&fleet, 37);
    fleet.agents[1].signal(Signal::TERM);
    eventually("a clean exit", || fleet.agents[1].status().filter(|&status| status == 0));
    fleet.files.append("host-1", &rows(100, 0));
    fleet.restart(1);
    total(&fleet, 137);
}

#[test]
fn windows_are_read_back_kept_and_followed_until_the_job_is_dropped() {
    let fleet = Fleet::declaring(STREAM, &[rows(3, 20), rows(4, 20)], &[]);
    let job = "CREATE JOB hits WITH (since = '1m') AS SELECT count(*) AS n FROM s [RANGE 2 SECONDS SLIDE 1 SECOND]";
    fleet.query(job, &[]).says(0, &[]);
    fleet.query(job, &[]).says(2, &["exists"]);
    fleet.query(&job.replace("hits", "other").replace("since", "sinse"), &[]).says(2, &["did you mean since?"]);
    eventually("every row in two windows", || {
        let kept = fleet.query("SELECT n FROM hits WHERE n > 0", &["--since", "start"]).rows();
        (kept.iter().map(|row| row["n"].as_u64().unwrap()).sum::<u64>() == 14).then_some(())
    });
    let follower = fleet.follow("SELECT * FROM hits", &["--output", "frames"]);
    follower.row("a frame", |frame| frame["job"] == "hits" && frame["hosts"]["expected"] == 2);
    fleet.query("DROP JOB hits", &[]).says(0, &[]);
    follower.says("the job hits was dropped");
    assert!(fleet.query("SHOW JOBS", &[]).rows().is_empty());
}

#[test]
fn a_join_on_the_hosts_gives_each_pair_once_to_a_job_and_to_a_follower() {
    const PAIRS: &str = "SELECT count(*) AS n FROM s a JOIN s b
        ON a._host = b._host AND a.n = b.n AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE";
    let mut fleet = Fleet::declaring(STREAM, &[rows(3, 30), rows(4, 30)], &[]);
    let plan = fleet.query(&format!("EXPLAIN {PAIRS}"), &["--follow"]).rows();
    assert!(plan.iter().any(|line| line["operator"] == "join" && line["half"] == "worker"), "{plan:?}");
    let follower = fleet.follow(PAIRS, &["--since", "5m"]);
    fleet.query(&format!("CREATE JOB ever WITH (since = '5m') AS {PAIRS}"), &[]).says(0, &[]);
    follower.row("the pairs", |row| row["n"] == 7);
    total(&fleet, 7);
    fleet.restart(1);
    // Each of these meets itself, and a row from before the restart.
    fleet.files.append("host-1", &rows(2, 0));
    total(&fleet, 11);
}

#[test]
fn windows_whose_log_was_replaced_while_their_host_was_down_are_incomplete() {
    const WINDOW: &str = "[RANGE 1 SECOND SLIDE 1 SECOND]";
    let mut fleet = Fleet::declaring(STREAM, &[rows(3, 0)], &[]);
    let jobs = [("plain", String::new()), ("joined", format!("JOIN s {WINDOW} b ON a._host = b._host"))];
    for (name, join) in &jobs {
        fleet.query(&format!("CREATE JOB {name} AS SELECT count(*) AS n FROM s {WINDOW} a {join}"), &[]).says(0, &[]);
        fleet.query(&format!("SELECT * FROM {name}"), &[]).says(0, &[]);
    }
    fleet.agents[0].signal(Signal::KILL);
    let lost_at = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 1).unwrap().to_string();
    // Until that window would close as soon as the new file is read.
    std::thread::sleep(Duration::from_secs(4));
    std::fs::rename(fleet.files.append("new", &rows(1, 0)), fleet.files.path("host-0")).unwrap();
    fleet.restart(0);
    for (name, _) in jobs {
        let frame = eventually("the window", || {
            let frames = fleet.query(&format!("SELECT * FROM {name}"), &["--since", "start", "--output", "frames"]);
            frames.rows().into_iter().rfind(|frame| frame["time"] == lost_at && frame["hosts"]["reported"] == 1)
        });
        assert_eq!(frame["complete"], false, "{name}");
    }
}

#[test]
fn a_total_whose_log_was_replaced_while_its_host_was_down_is_never_again_complete() {
    let mut fleet = Fleet::declaring(STREAM, &[rows(3, 30)], &[]);
    fleet.query("CREATE JOB ever WITH (since = '5m') AS SELECT count(*) AS n FROM s", &[]).says(0, &[]);
    total(&fleet, 3);
    fleet.agents[0].signal(Signal::KILL);
    std::thread::sleep(Duration::from_secs(1));
    std::fs::rename(fleet.files.append("new", &rows(1, 0)), fleet.files.path("host-0")).unwrap();
    fleet.restart(0);
    let first = eventually("the new row", || {
        let frames = fleet.query("SELECT * FROM ever", &["--since", "start", "--output", "frames"]).rows();
        frames.into_iter().find(|frame| frame["rows"][0]["n"] == 4)
    });
    assert_eq!(first["complete"], false);
}

#[test]
fn a_window_that_met_an_unreadable_file_is_not_rebuilt_as_whole_once_that_has_gone() {
    let mut fleet = Fleet::declaring(&STREAM.replace("{log}", "{log}.*"), &[String::new()], &[]);
    fleet.files.append("host-0.log", &rows(3, 0));
    let damaged = fleet.files.path("host-0.log.gz");
    std::fs::write(&damaged, b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xff\xff\xff\xff").unwrap();
    let job = "CREATE JOB hits WITH (since = '10s') AS SELECT count(*) AS n FROM s [RANGE 1 SECOND SLIDE 1 SECOND]";
    fleet.query(job, &[]).says(0, &[]);
    let window = |fleet: &Fleet| {
        eventually("the window of the rows", || {
            let frames = fleet.query("SELECT * FROM hits", &["--since", "start", "--output", "frames"]).rows();
            // With two later frames, its pane is not in the last seal.
            frames.into_iter().rev().skip(2).find(|frame| frame["rows"][0]["n"] == 3)
        })
    };
    assert_eq!(window(&fleet)["complete"], false);
    fleet.agents[0].signal(Signal::KILL);
    assert_eq!(fleet.agents[0].status(), None);
    std::fs::remove_file(damaged).unwrap();
    // The last seal has the counts that rebuilt panes are compared with.
    let mut files = Vec::from_iter(std::fs::read_dir(fleet.files.path("data-0/jobs")).unwrap().flatten());
    files.retain(|file| file.path().extension().is_some());
    files.sort_by_key(|file| serial_of(&file.file_name().to_string_lossy()));
    files.pop();
    files.iter().for_each(|file| std::fs::remove_file(file.path()).unwrap());
    fleet.restart(0);
    assert_eq!(window(&fleet)["complete"], false);
}

fn serial_of(seal: &str) -> Option<u64> {
    seal.strip_suffix(".seal")?.split_once('-')?.1.parse().ok()
}

#[test]
fn an_agent_refuses_a_later_releases_file_and_leaves_it_alone() {
    let mut fleet = Fleet::declaring(STREAM, &[rows(3, 0)], &[]);
    let (path, mut later) = (fleet.files.path("data-0/jobs/beginning"), b"HWJB\x02\0\0\0anything".to_vec());
    later.extend(xxhash_rust::xxh3::xxh3_64(&later).to_le_bytes());
    std::fs::write(&path, &later).unwrap();
    fleet.agents[0].signal(Signal::KILL);
    assert_eq!(fleet.agents[0].status(), None);
    fleet.launch(0, "127.0.0.1:0").says("jobs/beginning in the data folder is from a later release: its format is 2");
    assert_eq!(std::fs::read(&path).unwrap(), later);
}
