//! Hosts that leave, die, come back or clash.

use rustix::process::Signal;
use serde_json::json;

use crate::agents::Fleet;
use crate::program::{Running, eventually, headwater, lines, query, run};

const COUNT: &str = "SELECT count(*) AS n FROM s";

fn fleet_of(hosts: usize, flags: &[&str]) -> Fleet {
    Fleet::start(&vec![lines([json!({"n": 1})]); hosts], flags)
}

#[test]
fn a_host_that_is_stopped_is_not_missed_and_one_that_is_killed_is_until_it_is_dropped() {
    let mut fleet = fleet_of(4, &[]);
    fleet.agents[3].signal(Signal::TERM);
    assert_eq!(fleet.agents[3].status(), Some(0));
    fleet.agents[0].says("state=\"left\"");
    assert_eq!(fleet.query(COUNT, &[]).clean_rows(), [json!({"n": 3})]);

    fleet.query("DROP NODE 'host-0'", &[]).says(2, &["it is up"]);
    fleet.query("DROP NODE 'nobody'", &[]).says(2, &["no such host"]);
    fleet.agents[2].signal(Signal::KILL);
    let dropped = std::thread::scope(|scope| {
        let asked = scope.spawn(|| fleet.query(COUNT, &[]));
        fleet.agents[1].says(&format!("asked client=\"owner\" through=\"host-0\" sql=\"{COUNT}\""));
        let dropped = query("DROP NODE 'host-2'", &fleet.door(1));
        assert_eq!(asked.join().unwrap().says(3, &["host-2"]).rows(), [json!({"n": 2})]);
        dropped
    });
    dropped.says(0, &[]);
    fleet.agents[0].says("state=\"dropped\"");
    assert_eq!(fleet.query(COUNT, &[]).clean_rows(), [json!({"n": 2})]);
}

#[test]
fn a_host_is_missed_across_a_restart_of_the_others_and_then_forgotten() {
    let mut fleet = fleet_of(2, &["--forget-after", "2s"]);
    let kept = || std::fs::read(fleet.files.path("data-0/roster")).ok();
    eventually("a roster on disk", || kept().filter(|bytes| bytes.windows(6).any(|name| name == b"host-1")));
    fleet.agents[1].signal(Signal::KILL);
    fleet.restart(0);
    assert_eq!(fleet.query(COUNT, &[]).says(3, &["host-1"]).rows(), [json!({"n": 1})]);
    fleet.agents[0].says("state=\"timed out\"");
    assert_eq!(fleet.query(COUNT, &[]).clean_rows(), [json!({"n": 1})]);
}

#[test]
fn a_damaged_file_in_the_data_folder_is_reported_and_replaced() {
    let mut fleet = fleet_of(2, &[]);
    fleet.agents[1].signal(Signal::KILL);
    fleet.agents[1].status();
    let path = fleet.files.append("data-1/roster", "!");
    fleet.restart(1);
    assert!(fleet.agents[1].says("it is damaged").contains(&path));
    eventually("a whole answer", || (fleet.query(COUNT, &[]).rows() == [json!({"n": 2})]).then_some(()));
}

#[test]
fn a_name_and_a_data_folder_serve_one_agent_each() {
    let mut fleet = fleet_of(2, &[]);
    let agent = |fleet: &Fleet, flags: &[&str]| {
        let joining = ["agent", "--key-file", &fleet.key, "--listen", "127.0.0.1:0", "--join", fleet.door(0)[1]];
        headwater(&[&joining, flags].concat())
    };
    for holder in 0..2 {
        let mut second = Running::start(agent(&fleet, &["--name", &format!("host-{holder}")]));
        second.says(&format!("the agent at {} already has the name host-{holder}", fleet.door(holder)[1]));
        assert_eq!(second.status(), Some(1));
        assert_eq!(fleet.query(COUNT, &[]).clean_rows(), [json!({"n": 2})]);
    }
    fleet.agents[1].signal(Signal::TERM);
    fleet.agents[1].status();
    let heir = agent(&fleet, &["--name", "heir", "--data-dir", &fleet.files.path("data-1")]);
    run(heir, "").says(1, &["belongs to the host \"host-1\""]);
}

#[test]
fn a_client_turns_to_another_agent() {
    let mut fleet = fleet_of(3, &[]);
    // It hears of the others from the one that it is given, which dies while the first round waits for host-2.
    fleet.agents[2].signal(Signal::STOP);
    let mut client = Running::start(headwater(&[&["query", COUNT][..], &fleet.door(0)].concat()));
    // If host-2 is the root of the query's tree, no other host is asked until it has been given up for dead.
    fleet.agents[0].says(COUNT);
    fleet.agents[0].signal(Signal::TERM);
    fleet.agents[0].status();
    fleet.agents[2].signal(Signal::CONT);
    assert_eq!(client.row("the answer", |_| true), json!({"n": 2}));
    assert_eq!(client.status(), Some(0));

    let agents = format!("{},{}", fleet.door(0)[1], fleet.door(1)[1]);
    assert_eq!(query(COUNT, &["--agent", &agents, "--key-file", &fleet.key]).clean_rows(), [json!({"n": 2})]);
}

#[test]
fn a_followed_query_takes_back_a_host_for_the_windows_that_begin_after_its_return() {
    const THEN: u64 = 1_772_445_600;
    let streams = "CREATE STREAM s WITH (path = '{log}', clock = 'data', lateness = '1s')";
    let line = |second| lines([json!({"ts": THEN + second})]);
    let mut fleet = Fleet::declaring(streams, &[line(0), line(0)], &[]);
    let mut follower =
        fleet.follow(&format!("{COUNT} [RANGE 4 SECONDS SLIDE 1 SECOND]"), &["--since", "start", "--output", "frames"]);
    let mut second = 0;
    // Both hosts log one line a second of event time, until the last frame is or is not complete.
    let mut write_until = |fleet: &Fleet, is_complete: bool| {
        eventually("a change in the frames", || {
            second += 1;
            (0..2).for_each(|host| drop(fleet.files.append(&format!("host-{host}"), &line(second))));
            std::thread::sleep(std::time::Duration::from_millis(100));
            follower.rows().last().filter(|frame| second > 10 && frame["complete"] == is_complete).map(drop)
        })
    };
    write_until(&fleet, true);
    fleet.restart(1);
    follower.says("lacks 1 of 2 hosts: host-1");
    write_until(&fleet, false);
    write_until(&fleet, true);
    for frame in follower.rows().iter().skip(3) {
        let count = frame["rows"][0]["n"].as_u64().unwrap();
        assert!(if frame["complete"] == true { count == 8 } else { (4..=8).contains(&count) }, "{frame}");
    }
    follower.signal(Signal::INT);
    assert_eq!(follower.status(), Some(3));
}

#[test]
fn a_followed_job_outlives_the_agents_of_its_client_with_no_window_lost_or_repeated() {
    let streams = "CREATE STREAM s (ts TIMESTAMP) WITH (path = '{log}', format = 'json', lateness = '1s')";
    let fleet = Fleet::declaring(streams, &vec![String::new(); 4], &[]);
    let job = "CREATE JOB total WITH (deadline = '1s') AS
        SELECT window_end, count(*) FROM TUMBLE(s, INTERVAL '1 second') GROUP BY window_end";
    fleet.query(job, &[]).says(0, &[]);
    let follower = fleet.follow("SELECT * FROM total", &["--output", "frames"]);
    let second_of =
        |frame: &serde_json::Value| frame["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let await_a_new_window = || {
        let now = jiff::Timestamp::now().as_second();
        follower.row("a window from after now", |frame| second_of(frame) > now);
    };
    await_a_new_window();
    fleet.agents[0].signal(Signal::KILL);
    await_a_new_window();
    let stand_in = fleet.agents[1..].iter().find(|agent| agent.times_said("FROM total") > 0);
    stand_in.unwrap().signal(Signal::TERM);
    await_a_new_window();

    let mut shown = std::collections::BTreeMap::new();
    for frame in follower.rows() {
        let (second, rank) = (second_of(&frame), (frame["complete"] == true, frame["revision"].as_u64()));
        let next = shown.last_key_value().map_or(second, |(latest, _)| latest + 1);
        assert!(shown.insert(second, rank).map_or(second == next, |before| before < rank), "{frame}");
    }
}
