//! One fault at a time, with what must follow from it and how soon.

use std::sync::atomic::Ordering::SeqCst;

use headwater_rollup::Id;

use crate::fleet::Fleet;
use crate::logs::{LATENESS, SECOND};
use crate::promises::{Kind, SLIDING, counted};
use crate::{running, seconds};

#[test]
fn a_healthy_fleet_gives_each_frame_once_as_soon_as_it_closes() {
    let (mut fleet, model, _) = running(1, 12, SLIDING);
    let from = fleet.viewers[0].seen.len();
    fleet.run_for(seconds(20.0));
    model.check_safety(&fleet, &fleet.viewers[0]);
    let frames: Vec<_> = fleet.viewers[0].frames().skip(from).collect();
    assert!(frames.iter().all(|frame| frame.header.complete && frame.header.hosts.expected == 12));
    assert!(frames.windows(2).all(|pair| pair[1].time() - pair[0].time() == SECOND));
    let mut delays: Vec<_> = frames.iter().map(|frame| frame.at - frame.time() - LATENESS).collect();
    delays.sort();
    assert!(delays[delays.len() / 2] < SECOND / 10, "{delays:?}");
}

#[test]
fn a_dead_host_is_named_by_the_deadline_and_made_good_when_it_returns() {
    for place in 1..8 {
        let (mut fleet, model, succession) = running(place as u64, 8, SLIDING);
        let (victim, struck) = (succession[place], fleet.now());
        fleet.kill(victim);
        fleet.run_for(seconds(12.0));
        let (viewer, name) = (&fleet.viewers[0], &fleet.machines[victim].name);
        for frame in viewer.best.range(struck..).map(|(_, frame)| frame) {
            let first = viewer.frames().find(|first| first.time() == frame.time()).unwrap();
            assert!(first.at - frame.time() < LATENESS + 3 * SECOND / 2 || place == 7, "{}", first.brief());
            assert!(frame.header.hosts.missing == [name.clone()] || frame.time() == viewer.latest().time());
        }
        fleet.revive(victim);
        model.check_convergence(&mut fleet, 0..1);
    }
}

#[test]
fn frames_resume_within_five_seconds_of_a_masters_death() {
    for seed in 0..4 {
        let (mut fleet, model, succession) = running(seed, 6, SLIDING);
        let last = fleet.viewers[0].latest().time();
        fleet.kill(succession[0]);
        let struck = fleet.now();
        fleet.run_until(seconds(15.0), |fleet| fleet.viewers[0].latest().time() > last + SECOND);
        assert!(fleet.now() - struck <= 5 * SECOND, "seed {seed}: {}", fleet.viewers[0].latest().brief());
        fleet.revive(succession[0]);
        model.check_convergence(&mut fleet, 0..1);
    }
}

#[test]
fn a_nearer_host_that_joins_takes_over_without_any_log_being_read_again() {
    let (mut fleet, mut model, succession) = running(2, 4, Kind::Window { range: 30, slide: 1 });
    fleet.run_for(seconds(25.0));
    let remoteness = |name: &str| Id::of(name).remoteness(Id::of("j"));
    let mut names = (0..).map(|number| format!("newcomer-{number}"));
    let name = names.find(|name| remoteness(name) < remoteness(&fleet.machines[succession[0]].name)).unwrap();
    model.excused.push((fleet.add(0.0, |machine| machine.name.clone_from(&name)), i64::MIN..fleet.now() + 2 * SECOND));
    model.check_convergence(&mut fleet, 0..1);
    assert_eq!(fleet.ask(0, "SELECT master FROM system.jobs").unwrap().rows, [[name]]);
    assert!(fleet.machines.iter().all(|machine| machine.log.searches.load(SeqCst) == 1));
}

#[test]
fn the_rows_of_hosts_that_left_outlast_their_master() {
    for kind in [Kind::Window { range: 30, slide: 1 }, Kind::Total] {
        let (mut fleet, mut model, succession) = running(3, 5, kind);
        for &host in [succession[3], succession[0]].iter() {
            model.excused.push((host, fleet.now() - 2 * SECOND..i64::MAX));
            fleet.ask_to_leave(host);
            assert!(fleet.run_until(seconds(4.0), |fleet| !fleet.is_leaving()));
        }
        model.check_convergence(&mut fleet, 0..1);
        assert_eq!(counted(fleet.viewers[0].latest()).len(), 5);
    }
}

#[test]
fn a_total_gets_the_rows_of_a_host_that_came_back_unheard() {
    let (mut fleet, mut model, succession) = running(3, 4, Kind::Total);
    let (host, left) = (succession[3], fleet.now());
    fleet.ask_to_leave(host);
    fleet.run_for(seconds(6.0));
    fleet.network.partition(&[host]);
    fleet.revive(host);
    // Long enough for the master to replace those panes by a snapshot.
    fleet.run_for(seconds(32.0));
    fleet.network.heal();
    model.excused.push((host, left - 2 * SECOND..fleet.now() + 4 * SECOND));
    fleet.run_for(seconds(10.0));
    model.check_convergence(&mut fleet, 0..1);
    let (latest, rows) = (fleet.viewers[0].latest(), fleet.machines[host].log.rows.iter());
    let mut owed = rows.filter(|row| row.time >= model.created && row.written < latest.time());
    assert!(owed.all(|row| counted(latest)[&host] & row.bit != 0), "{}", latest.brief());
}

#[test]
fn a_job_that_rests_on_its_history_gets_the_rows_of_a_short_absence() {
    for kind in [Kind::Pairs, Kind::Entering] {
        let (mut fleet, mut model, succession) = running(3, 4, kind);
        let (host, left) = (succession[3], fleet.now());
        fleet.ask_to_leave(host);
        // Long enough for the master to want a snapshot.
        fleet.run_for(seconds(37.0));
        fleet.revive(host);
        model.excused.push((host, left - 2 * SECOND..fleet.now() + 4 * SECOND));
        fleet.run_for(seconds(10.0));
        model.check_convergence(&mut fleet, 0..1);
        let frames = fleet.viewers[0].best.values().filter_map(|frame| counted(frame).remove(&host));
        let (had, until) = (frames.fold(0, |all, bits| all | bits), fleet.viewers[0].latest().time());
        let rows = fleet.machines[host].log.rows.iter().filter(|row| !row.is_tardy());
        assert!(rows.filter(|row| (left..until).contains(&row.time)).all(|row| had & row.bit != 0), "{kind:?}");
    }
}

#[test]
fn final_rows_are_incomplete_until_a_host_that_left_can_no_longer_be_back_in_time() {
    let (mut fleet, mut model, succession) = running(3, 4, Kind::Entering);
    let (host, left) = (succession[2], fleet.now());
    fleet.ask_to_leave(host);
    fleet.run_for(seconds(20.0));
    let missing: Vec<_> =
        fleet.viewers[0].best.range(left + SECOND..).map(|(_, it)| &it.header.hosts.missing).collect();
    assert!(missing.len() > 10 && missing.iter().all(|&names| *names == [fleet.machines[host].name.clone()]));
    model.excused.push((host, left - 2 * SECOND..i64::MAX));
    model.check_convergence(&mut fleet, 0..1);
}

/// The first may come from a master that has yet to hear that the host is back.
#[test]
fn a_host_keeps_its_slices_until_a_second_commit() {
    let (mut fleet, _, succession) = running(3, 3, Kind::Total);
    let seals = |fleet: &Fleet| {
        let disk = fleet.machines[succession[2]].disk.state();
        disk.files.keys().filter(|name| name.ends_with(".seal")).count()
    };
    fleet.run_for(seconds(45.0));
    let counts: Vec<usize> = (0..45).map(|_| (fleet.run_for(seconds(1.0)), seals(&fleet)).1).collect();
    assert!(counts.iter().all(|count| (15..=45).contains(count)), "{counts:?}");
}

#[test]
fn a_replaced_job_names_a_host_that_left_within_its_first_windows() {
    let kind = Kind::Window { range: 12, slide: 1 };
    let (mut fleet, _, succession) = running(3, 4, kind);
    let host = succession[3];
    fleet.ask_to_leave(host);
    fleet.run_for(seconds(4.0));
    fleet.ask(succession[0], &kind.sql(2)).unwrap();
    fleet.run_for(seconds(20.0));
    let first = fleet.viewers[0].best.values().find(|frame| frame.version() == 2).unwrap();
    assert_eq!(first.header.hosts.missing, [fleet.machines[host].name.clone()]);
    assert!(fleet.viewers[0].latest().header.complete);
}

#[test]
fn dropping_a_host_affects_only_later_panes() {
    for kind in [SLIDING, Kind::Total] {
        let (mut fleet, _, succession) = running(4, 4, kind);
        let (victim, struck) = (succession[2], fleet.now());
        fleet.kill(victim);
        fleet.ask(succession[0], &format!("DROP NODE '{}'", fleet.machines[victim].name)).unwrap();
        assert!(fleet.run_until(seconds(15.0), |fleet| fleet.viewers[0].latest().header.complete));
        assert_eq!(fleet.viewers[0].latest().header.hosts.expected, 3);
        let (_, earlier) = fleet.viewers[0].best.range(struck + SECOND..).next().unwrap();
        assert_eq!(earlier.header.hosts.missing, [fleet.machines[victim].name.clone()]);
    }
}

#[test]
fn only_the_larger_side_of_a_partition_comes_to_be_complete_without_the_other() {
    let mut fleet = Fleet::empty(5, 2);
    fleet.forget_after = seconds(10.0);
    (0..5).for_each(|_| _ = fleet.add(0.0, |_| {}));
    fleet.run_for(seconds(3.0));
    fleet.ask(0, &SLIDING.sql(1)).unwrap();
    fleet.run_for(seconds(3.0));
    let [smaller, larger] = [0, 4].map(|via| fleet.follow(via, "SELECT * FROM j"));
    fleet.network.partition(&[0, 1]);
    fleet.run_for(seconds(40.0));
    let [smaller, larger] = [smaller, larger].map(|viewer| &fleet.viewers[viewer].latest().header);
    assert_eq!((smaller.complete, smaller.hosts.reported, smaller.hosts.expected), (false, 2, 5));
    assert_eq!((larger.complete, larger.hosts.reported, larger.hosts.expected), (true, 3, 3));
}

#[test]
fn a_master_whose_clock_is_hours_off_goes_by_its_peers() {
    for skew in [7200 * SECOND, -7200 * SECOND] {
        let (mut fleet, _, succession) = running(6, 5, SLIDING);
        let (master, struck) = (succession[0], fleet.now());
        fleet.kill(master);
        fleet.machines[master].skew = skew;
        fleet.revive(master);
        fleet.run_for(seconds(15.0));
        let (latest, name) = (fleet.viewers[0].best.values().nth_back(2).unwrap(), &fleet.machines[master].name);
        assert!((struck + 8 * SECOND..fleet.now()).contains(&latest.time()), "{}", latest.brief());
        assert!(latest.header.hosts.missing.iter().all(|missing| missing == name), "{}", latest.brief());
    }
}

#[test]
fn nothing_grows_while_a_host_stays_dead_for_longer_than_retain() {
    for kind in [SLIDING, Kind::Total] {
        let (mut fleet, _, succession) = running(7, 4, kind);
        fleet.kill(succession[1]);
        let [earlier, later] = [(); 2].map(|()| {
            fleet.run_for(seconds(160.0));
            let disks = fleet.machines.iter().map(|machine| machine.disk.state());
            disks.map(|disk| disk.files.values().map(|bytes| 100 + bytes.len()).sum::<usize>()).sum::<usize>()
        });
        assert!(later < earlier * 5 / 4, "{earlier} bytes have become {later}");
        let frames = fleet.follow(succession[0], "SELECT * FROM j");
        fleet.run_for(seconds(1.0));
        assert!((70..=82).contains(&fleet.viewers[frames].best.len()), "{}", fleet.viewers[frames].best.len());
        assert_eq!(fleet.viewers[frames].latest().header.hosts.missing, [fleet.machines[succession[1]].name.clone()]);
    }
}

#[test]
fn a_reader_gives_frames_while_what_it_reads_is_incomplete_and_then_revises_them() {
    let (mut fleet, model, succession) = running(8, 5, Kind::Reader);
    let (victim, struck) = (succession[3], fleet.now());
    fleet.kill(victim);
    fleet.run_for(seconds(15.0));
    let latest = fleet.viewers[0].latest();
    assert!(latest.time() > struck + 8 * SECOND && latest.header.hosts.reported == 4, "{}", latest.brief());
    fleet.revive(victim);
    model.check_convergence(&mut fleet, 0..1);
}

#[test]
fn a_follower_is_told_of_windows_that_expired_while_the_fleet_was_down() {
    let (mut fleet, _, succession) = running(9, 2, SLIDING);
    succession.iter().for_each(|&host| fleet.kill(host));
    let last = fleet.viewers[0].latest().time();
    fleet.run_for(seconds(100.0));
    succession.iter().for_each(|&host| fleet.revive(host));
    let notes = fleet.first_notes("SELECT * FROM j", last + 1);
    assert!(notes.concat().contains("are not kept any more"), "{notes:?}");
}
