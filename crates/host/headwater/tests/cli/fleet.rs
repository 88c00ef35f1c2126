//! Queries that end, across real agents.

use rustix::process::Signal;
use serde_json::json;

use crate::agents::{Fleet, deal};
use crate::program::{Scratch, headwater, lines, project, query, run};

#[test]
fn a_fleet_gives_the_rows_that_one_process_does() {
    let sample = project().join("examples/access.log");
    let fleet = Fleet::start(&deal(&std::fs::read_to_string(&sample).unwrap(), 5), &["--fan-in", "2"]);
    for sql in [
        "SELECT window_end, path, count(*) AS n FROM s [RANGE 1 HOUR SLIDE 10 MINUTES] GROUP BY path ORDER BY n DESC, path LIMIT 10",
        "SELECT status, count(DISTINCT client), median(bytes), approx_percentile_cont(bytes, 0.99), avg(bytes) FROM s GROUP BY status",
        "CREATE VIEW failed AS SELECT * FROM s WHERE status >= 500; SELECT * FROM failed ORDER BY ts",
    ] {
        let alone = query(&format!("CREATE STREAM s WITH (path = '{}'); {sql}", sample.display()), &[]).clean_rows();
        assert!(alone.len() >= 4);
        assert_eq!(query(sql, &fleet.door(3)).clean_rows(), alone, "{sql}");
    }
    let format = json!({"about": "stream", "name": "format", "value": "access"});
    assert!(fleet.query("DESCRIBE s", &[]).clean_rows().contains(&format));
    let frame = fleet.query("SELECT count(*) FROM s", &["--output", "frames"]).clean_rows().remove(0);
    assert_eq!(frame["hosts"], json!({"expected": 5, "reported": 5, "missing": []}));
}

#[test]
fn what_a_host_could_not_read_is_reported_with_its_name() {
    let good = lines(vec![json!({"n": 1}); 20]);
    let fleet = Fleet::start(&[good.clone(), good.clone() + "{\n", good], &[]);
    assert_eq!(
        fleet.query("SELECT sum(n) AS n FROM s", &[]).says(0, &["on host-1", "host-1:21"]).rows(),
        [json!({"n": 60})]
    );
    std::fs::remove_file(fleet.files.path("host-2")).unwrap();
    assert_eq!(fleet.query("SELECT sum(n) AS n FROM s", &[]).says(3, &["on host-2"]).rows(), [json!({"n": 40})]);
}

#[test]
fn many_clients_at_once_each_get_their_own_answer() {
    let fleet = Fleet::start(&deal(&lines((1..=10).map(|n| json!({"n": n}))), 2), &[]);
    let ask = |times: u64| {
        let rows = query(&format!("SELECT sum(n) * {times} AS n FROM s"), &fleet.door(times as usize % 2)).clean_rows();
        assert_eq!(rows, [json!({"n": 55 * times})]);
    };
    std::thread::scope(|scope| {
        for client in 0..8 {
            scope.spawn(move || (0..10).for_each(|call| ask(10 * client + call)));
        }
    });
}

#[test]
fn a_dead_host_is_named_and_not_waited_for() {
    let fleet = Fleet::start(&deal(&lines((0..30).map(|n| json!({"n": n}))), 3), &[]);
    fleet.agents[2].signal(Signal::KILL);
    assert_eq!(
        fleet.query("SELECT count(*) AS n FROM s", &[]).says(3, &["lacks 1 of 3 hosts: host-2"]).rows(),
        [json!({"n": 20})]
    );
}

#[test]
fn a_fleet_answers_only_its_own_keys_and_only_about_its_streams() {
    let fleet = Fleet::start(&[lines([json!({"n": 1})])], &[]);
    let [_, agent, ..] = fleet.door(0);
    let with = |key: &str| query("SELECT n FROM s", &["--agent", agent, "--key-file", key]);
    let (stranger, client) = (fleet.files.path("stranger.key"), fleet.files.path("ann.key"));
    run(headwater(&["keygen", &stranger]), "").says(0, &[]);
    assert_eq!(with(&stranger).says(1, &["refused"]).out, "");
    run(headwater(&["keygen", &client, "--client", "ann", "--key-file", &fleet.key]), "").says(0, &[]);
    assert_eq!(with(&client).clean_rows(), [json!({"n": 1})]);
    assert!(fleet.agents[0].says("\"ann\"").contains("SELECT n FROM s"));
    run(headwater(&["agent", "--listen", "127.0.0.1:0", "--key-file", &client]), "").says(2, &["client's credential"]);

    let private = fleet.files.append("private", "secret\n");
    for (sql, words) in [
        (format!("SELECT * FROM '{private}'"), "cannot name a path"),
        (format!("CREATE VIEW v AS SELECT * FROM '{private}'; SELECT * FROM v"), "cannot name a path"),
        (format!("CREATE STREAM p WITH (path = '{private}'); SELECT * FROM p"), "cannot declare a stream"),
        ("CREATE SINK out WITH (path = 'out')".into(), "CREATE SINK"),
        ("SELECT * FROM stdin".into(), "no stream or view stdin"),
        ("SELECT * FROM ss".into(), "did you mean s?"),
    ] {
        assert_eq!(fleet.query(&sql, &[]).says(2, &[words]).out, "");
    }
}

#[test]
fn an_agent_refuses_a_bad_start_and_stops_on_sigterm() {
    let files = Scratch::new();
    let check = |name, sql| run(headwater(&["agent", "--check", "--streams", &files.append(name, sql)]), "");
    check("good.sql", "CREATE STREAM s WITH (path = 'not/there/yet'); CREATE VIEW v AS SELECT * FROM s").says(0, &[]);
    check("option.sql", "CREATE STREAM s WITH (path = 'x', format = 'jsno')").says(2, &["option.sql", "jsno"]);
    check("query.sql", "SELECT 1").says(2, &["only CREATE STREAM, CREATE TABLE, CREATE VIEW and CREATE SINK"]);

    let mut fleet = Fleet::start(&[String::new()], &[]);
    let agent = |flags: &[&str]| run(headwater(&[&["agent", "--key-file", &fleet.key], flags].concat()), "");
    agent(&["--listen", "127.0.0.1:0", "--data-dir", &fleet.files.path("data-0")]).says(1, &["another agent is using"]);
    agent(&["--listen", fleet.door(0)[1]]).says(1, &["cannot listen"]);
    agent(&["--listen", "127.0.0.1:0", "--join", "web-1"]).says(2, &["--join", "with a port"]);
    agent(&["--listen", "127.0.0.1:0", "--data-limit", "100MiB"]).says(2, &["--data-limit 100MiB cannot hold"]);
    run(headwater(&["keygen", &fleet.key]), "").says(1, &["already exists"]);
    fleet.agents[0].signal(Signal::TERM);
    assert_eq!(fleet.agents[0].status(), Some(0));
}
