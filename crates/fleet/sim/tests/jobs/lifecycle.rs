//! Creating, replacing, reading and dropping jobs.

use std::sync::atomic::Ordering::SeqCst;

use headwater_model::Failure;

use crate::fleet::Fleet;
use crate::logs::SECOND;
use crate::promises::{Kind, Model, SLIDING, TOP, counted};
use crate::{running, seconds};

#[test]
fn a_replacement_takes_over_at_one_edge() {
    for kind in [SLIDING, Kind::Window { range: 5, slide: 2 }, Kind::Filter] {
        let (mut fleet, model, _) = running(1, 4, kind);
        assert_eq!(fleet.ask(2, &kind.sql(2)).unwrap().rows, [["replaced the job j by version 2"]]);
        fleet.run_for(seconds(6.0));
        match kind {
            Kind::Filter => model.check_safety(&fleet, &fleet.viewers[0]),
            _ => model.check_convergence(&mut fleet, 0..1),
        }
        let frames: Vec<_> = fleet.viewers[0].frames().collect();
        assert!(frames.windows(2).all(|pair| pair[1].time() - pair[0].time() == kind.step()), "{kind:?}");
        assert_eq!((frames[0].version(), frames[frames.len() - 1].version()), (1, 2));
    }
}

#[test]
fn replacing_one_job_does_not_disturb_another() {
    let (mut fleet, model, _) = running(8, 4, SLIDING);
    let from = fleet.viewers[0].seen.len();
    for (via, kind) in [SLIDING, Kind::Window { range: 5, slide: 2 }, Kind::Total].into_iter().enumerate() {
        fleet.ask(via, &kind.sql(2).replace("JOB j", "JOB k")).unwrap();
        fleet.run_for(seconds(5.0));
    }
    assert_eq!(fleet.ask(3, "SELECT name, version FROM system.jobs").unwrap().rows, [["j", "1"], ["k", "3"]]);
    model.check_safety(&fleet, &fleet.viewers[0]);
    let frames: Vec<_> = fleet.viewers[0].frames().skip(from).collect();
    assert!(frames.len() >= 14 && frames.iter().all(|frame| frame.header.complete && frame.version() == 1));
    assert!(frames.windows(2).all(|pair| pair[1].time() - pair[0].time() == SECOND));
}

#[test]
fn every_host_has_a_change_by_the_time_that_it_is_confirmed() {
    let mut fleet = Fleet::of(5, 24);
    for (via, sql, version) in
        [(3, SLIDING.sql(1), Some(1)), (9, SLIDING.sql(2), Some(2)), (20, "DROP JOB j".into(), None)]
    {
        let began = fleet.now();
        fleet.stop_at_outcome(via, &sql).unwrap();
        assert!(fleet.now() - began < SECOND / 2, "{sql} waited for a timer");
        for (host, agent) in fleet.network.nodes() {
            assert_eq!(agent.node.jobs().next().map(|job| job.latest.number), version, "{host} after {sql}");
        }
    }
}

#[test]
fn a_host_that_has_just_died_holds_up_a_change_only_briefly() {
    let (mut fleet, ..) = running(1, 4, SLIDING);
    fleet.kill(3);
    let began = fleet.now();
    assert_eq!(fleet.ask(0, "DROP JOB j").unwrap().rows, [["dropped the job j"]]);
    assert!((SECOND..=5 * SECOND / 2).contains(&(fleet.now() - began)));
}

#[test]
fn since_reads_back_whole_windows() {
    let mut fleet = Fleet::of(2, 3);
    fleet.run_for(seconds(30.0));
    fleet.ask(0, &SLIDING.sql(1).replace("WITH (", "WITH (since = '20s', ")).unwrap();
    fleet.follow(0, "SELECT * FROM j");
    Model::new(SLIDING, &fleet).check_convergence(&mut fleet, 0..1);
    assert_eq!(fleet.viewers[0].best.keys().next(), Some(&(crate::logs::EPOCH + 13 * SECOND)));
}

#[test]
fn a_job_expects_only_the_hosts_that_can_have_rows_for_it() {
    let mut fleet = Fleet::of(3, 4);
    fleet.add(0.0, |machine| machine.declares_stream = false);
    fleet.run_for(seconds(2.0));
    let only_two = SLIDING.sql(1).replace("WHERE true", &format!("WHERE _host <> '{}'", fleet.machines[1].name));
    fleet.ask(0, &only_two).unwrap();
    [1, 4].into_iter().for_each(|host| fleet.kill(host));
    fleet.run_for(seconds(12.0));
    let header = fleet.ask(0, "SELECT * FROM j").unwrap().header;
    assert_eq!((header.complete, header.hosts.expected), (true, 3));
}

#[test]
fn a_job_with_a_condition_on_a_label_runs_only_where_that_holds() {
    let mut fleet = Fleet::of(9, 4);
    fleet.ask(0, &SLIDING.sql(1).replace("WHERE true", "WHERE label('half') = '1'")).unwrap();
    fleet.follow(0, "SELECT * FROM j");
    fleet.run_for(seconds(10.0));
    let model = Model { excused: [0, 2].map(|host| (host, i64::MIN..i64::MAX)).into(), ..Model::new(SLIDING, &fleet) };
    model.check_convergence(&mut fleet, 0..1);
    for frame in fleet.viewers[0].best.values() {
        assert!(
            frame.header.hosts.expected == 2 && counted(frame).keys().all(|host| host % 2 == 1),
            "{}",
            frame.brief()
        );
    }
    let searches: Vec<_> = fleet.machines.iter().map(|machine| machine.log.searches.load(SeqCst)).collect();
    assert_eq!(searches, [0, 1, 0, 1]);
}

#[test]
fn sql_reads_a_jobs_results() {
    let (mut fleet, _, _) = running(4, 3, Kind::Window { range: 10, slide: 2 });
    let viewer = fleet.follow(1, "SELECT count(*) FROM j WHERE host > 0");
    fleet.run_for(seconds(4.0));
    for (time, frame) in &fleet.viewers[viewer].best {
        let whole = &fleet.viewers[0].best[time];
        assert_eq!(frame.rows, [[counted(whole).range(1..).count().to_string()]]);
        assert_eq!(frame.header, whole.header);
    }
    let latest = fleet.ask(2, "SELECT max(host) FROM j").unwrap();
    assert!(latest.rows == [["2"]] && latest.time() > fleet.now() - 5 * SECOND, "{}", latest.brief());
}

#[test]
fn the_system_tables_show_the_master_and_its_tree() {
    let (mut fleet, _, succession) = running(5, 7, SLIDING);
    let master = fleet.machines[succession[0]].name.clone();
    let jobs = fleet.ask(3, "SELECT name, version, master, state, expected, lag < 4 FROM system.jobs").unwrap();
    assert_eq!(jobs.rows, [["j", "1", &master, "running", "7", "true"]]);
    let tree = fleet.ask(3, "SELECT node, parent, depth FROM system.trees").unwrap().rows;
    let depth = |node: &str| tree.iter().find(|row| row[0] == node).unwrap()[2].parse::<u32>().unwrap();
    assert_eq!((tree.len(), depth(&master)), (7, 0));
    assert!(tree.iter().all(|row| row[0] == master || depth(&row[0]) == depth(&row[1]) + 1), "{tree:?}");
}

#[test]
fn a_sink_is_not_called_undeclared_before_a_host_could_have_taken_it_up() {
    let mut fleet = Fleet::of(7, 2);
    fleet.ask(0, &SLIDING.sql(1).replace("WITH (", "WITH (sink = 'pager', ")).unwrap();
    for delivery in ["starting", "no host that is up declares this sink"] {
        assert_eq!(fleet.ask(0, "SELECT delivery FROM system.jobs").unwrap().rows, [[delivery]]);
        fleet.run_for(seconds(10.0));
    }
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    let (mut fleet, _, _) = running(6, 2, Kind::Reader);
    let count = "SELECT count(*) AS n FROM s [RANGE 1 SECOND SLIDE 1 SECOND]";
    let mistakes = [
        (format!("CREATE JOB j AS {count}"), "exists"),
        (format!("CREATE JOB s AS {count}"), "another name"),
        ("CREATE JOB k AS SELECT 1".into(), "must read a stream"),
        ("CREATE JOB k AS SELECT nothing FROM s".into(), "nothing"),
        (format!("CREATE JOB k WITH (since = '30d') AS {count}"), "a job can hold 100000"),
        ("CREATE JOB k AS SELECT count(*) FROM s [RANGE 1 SECOND SLIDE 10 MILLISECONDS]".into(), "at least 100ms"),
        (format!("CREATE OR REPLACE JOB top AS {count}"), "its columns must stay"),
        (
            TOP.replace("CREATE", "CREATE OR REPLACE").replace("GROUP", "WHERE host IN (SELECT host FROM j) GROUP"),
            "come from top",
        ),
        ("DROP JOB top".into(), "drop that first"),
        ("DROP JOB tpo".into(), "did you mean top?"),
    ];
    for (sql, words) in mistakes {
        let answer = fleet.ask(0, &sql);
        assert!(matches!(&answer, Err(Failure::Mistake(why)) if why.contains(words)), "{sql}: {answer:?}");
    }
    assert_eq!(fleet.ask(1, "SELECT name, version FROM system.jobs").unwrap().rows, [["j", "1"], ["top", "1"]]);
}
