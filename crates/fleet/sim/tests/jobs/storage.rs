//! Seals and checkpoints: what they are for, and what follows when they cannot be had.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use headwater_jobs::Reach;

use crate::chaos::HOST_JOINS;
use crate::fleet::Fleet;
use crate::logs::{EPOCH, Log, Row, SECOND};
use crate::promises::{Kind, Model, SLIDING, counted};
use crate::viewer::Frame;
use crate::{running, seconds};

fn problem(fleet: &mut Fleet) -> String {
    fleet.ask(fleet.running()[0], "SELECT problem FROM system.jobs").unwrap().rows.remove(0).remove(0)
}

fn is_flawed(frame: &Frame) -> bool {
    !frame.header.complete && frame.header.hosts.missing.is_empty()
}

/// Restarts every host without its checkpoints, so that the panes that were committed must be rebuilt.
fn lose_checkpoints(fleet: &mut Fleet, hosts: &[usize]) {
    for &host in hosts {
        fleet.kill(host);
        fleet.machines[host].disk.state().files.retain(|name, _| !name.ends_with(".checkpoint"));
    }
    hosts.iter().for_each(|&host| fleet.revive(host));
}

fn rotate_away(fleet: &Fleet, host: usize) {
    let log = &fleet.machines[host].log;
    log.first_kept.store(log.rows.partition_point(|row| row.written < fleet.now()), SeqCst);
}

#[test]
fn a_row_that_was_late_before_a_crash_is_late_after_it() {
    let row = |bit, written| Row { time: EPOCH + 6 * SECOND, written: EPOCH + written * SECOND, bit, item: 1 };
    let mut fleet = Fleet::empty(1, 2);
    (0..3).for_each(|host| {
        _ = fleet.add(0.0, |machine| machine.log = Arc::new(Log::of(host, vec![row(1, 6), row(2, 11)])))
    });
    fleet.run_for(seconds(3.0));
    fleet.ask(0, &SLIDING.sql(1)).unwrap();
    let succession = fleet.succession("j");
    // The host seals the pane where nobody hears of it, and reads the second row only after its restart.
    fleet.network.partition(&succession[2..]);
    fleet.run_for(seconds(7.0));
    fleet.kill(succession[2]);
    fleet.run_for(seconds(3.0));
    fleet.network.heal();
    fleet.revive(succession[2]);
    let viewer = fleet.follow(succession[0], "SELECT * FROM j");
    Model::new(SLIDING, &fleet).check_convergence(&mut fleet, 0..1);
    let best = &fleet.viewers[viewer].best;
    assert_eq!(counted(&best[&(EPOCH + 7 * SECOND)]).into_values().collect::<Vec<_>>(), [1, 1, 1]);
    assert_eq!(best.values().map(|frame| frame.header.late).sum::<u64>(), 3);
}

#[test]
fn the_whole_fleet_goes_on_from_where_it_was_killed() {
    for kind in [SLIDING, Kind::Total, Kind::Filter, Kind::Recent] {
        let (mut fleet, model, succession) = running(2, 4, kind);
        fleet.run_for(seconds(32.0));
        succession.iter().for_each(|&host| fleet.kill(host));
        fleet.run_for(seconds(5.0));
        succession.iter().for_each(|&host| fleet.revive(host));
        model.check_convergence(&mut fleet, 0..1);
        assert!(fleet.machines.iter().all(|machine| machine.log.searches.load(SeqCst) == 1), "{kind:?}");
    }
}

#[test]
fn a_join_on_the_hosts_is_made_anew_from_the_logs_and_says_if_they_are_gone() {
    for (kind, is_rotated) in HOST_JOINS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (mut fleet, mut model, succession) = running(2, 3, kind);
        let (victim, job) = (succession[1], fleet.network.node(0).node.jobs().next().unwrap().latest.clone());
        assert!(kind == Kind::Pairs || matches!(job.reach, Reach::Joined { .. }), "{kind:?}");
        fleet.run_for(seconds(20.0));
        fleet.kill(victim);
        if is_rotated {
            rotate_away(&fleet, victim);
        }
        fleet.revive(victim);
        if is_rotated {
            fleet.run_for(seconds(10.0));
            model.has_lost_input = true;
            model.check_safety(&fleet, &fleet.viewers[0]);
            assert!(fleet.viewers[0].best.values().any(is_flawed), "{kind:?}");
        } else {
            model.check_convergence(&mut fleet, 0..1);
            assert!(fleet.machines[victim].log.searches.load(SeqCst) > 1, "{kind:?} went on from a seal's position");
        }
    }
}

#[test]
fn the_seals_of_several_jobs_share_their_writes() {
    let (mut fleet, model, _) = running(8, 2, SLIDING);
    for name in ["k", "l", "m"] {
        fleet.ask(0, &SLIDING.sql(1).replace("JOB j", &format!("JOB {name}"))).unwrap();
    }
    model.check_convergence(&mut fleet, 0..1);
    assert!(fleet.machines.iter().all(|machine| machine.disk.state().most_together > 1));
}

#[test]
fn windows_are_rebuilt_from_the_logs_when_every_file_is_damaged() {
    let (mut fleet, model, succession) = running(3, 4, SLIDING);
    fleet.run_for(seconds(25.0));
    for &host in &succession {
        fleet.kill(host);
        fleet.machines[host].disk.state().files.values_mut().for_each(|bytes| bytes.truncate(bytes.len() - 1));
    }
    succession.iter().for_each(|&host| fleet.revive(host));
    fleet.follow(0, "SELECT * FROM j");
    model.check_convergence(&mut fleet, 1..2);
}

#[test]
fn a_pane_whose_logs_are_gone_is_not_rebuilt_as_complete() {
    let (mut fleet, mut model, succession) = running(4, 3, SLIDING);
    fleet.run_for(seconds(25.0));
    fleet.machines[1].log.first_kept.store(12, SeqCst);
    lose_checkpoints(&mut fleet, &succession);
    let viewer = fleet.follow(0, "SELECT * FROM j");
    fleet.run_for(seconds(10.0));
    model.has_lost_input = true;
    model.check_safety(&fleet, &fleet.viewers[viewer]);
    assert!(fleet.viewers[viewer].best.values().any(is_flawed) && fleet.viewers[viewer].latest().header.complete);
}

#[test]
fn input_that_went_while_its_host_was_down_is_missed_even_when_panes_are_rebuilt() {
    for kind in HOST_JOINS.into_iter().chain([SLIDING]) {
        let (mut fleet, mut model, succession) = running(4, 3, kind);
        // Well past what the rows that it had read can reach.
        let (victim, from) = (succession[1], fleet.now() + 8 * SECOND);
        fleet.kill(victim);
        fleet.run_for(seconds(15.0));
        rotate_away(&fleet, victim);
        fleet.revive(victim);
        let until = if kind.is_total() { i64::MAX } else { fleet.now() };
        model.has_lost_input = true;
        let check = |fleet: &Fleet, viewer: usize| {
            model.check_safety(fleet, &fleet.viewers[viewer]);
            let lacking: Vec<_> = fleet.viewers[viewer].best.range(from..until).map(|(_, frame)| frame).collect();
            assert!(!lacking.is_empty() && lacking.iter().all(|frame| !frame.header.complete), "{kind:?} {viewer}");
        };
        fleet.run_for(seconds(25.0));
        check(&fleet, 0);
        lose_checkpoints(&mut fleet, &succession);
        let viewer = fleet.follow(0, "SELECT * FROM j");
        fleet.run_for(seconds(10.0));
        check(&fleet, viewer);
    }
}

#[test]
fn a_total_that_has_lost_its_place_counts_nothing_twice_and_says_so() {
    for is_wiped in [false, true] {
        let (mut fleet, mut model, succession) = running(5, 3, Kind::Total);
        let victim = succession[2];
        fleet.kill(victim);
        match is_wiped {
            true => (fleet.machines[victim].keepsakes, fleet.machines[victim].disk) = Default::default(),
            false => fleet.machines[victim].disk.state().files.values_mut().for_each(|bytes| bytes[12] ^= 1),
        }
        fleet.run_for(seconds(3.0));
        fleet.revive(victim);
        fleet.run_for(seconds(5.0));
        assert!(problem(&mut fleet).contains("checkpoint was lost or damaged"));
        model.has_lost_input = true;
        model.check_safety(&fleet, &fleet.viewers[0]);
        assert!(!fleet.viewers[0].latest().header.complete);
    }
}

#[test]
fn with_a_full_disk_windows_go_on_and_totals_wait() {
    for kind in [SLIDING, Kind::Total] {
        let (mut fleet, model, succession) = running(6, 3, kind);
        fleet.machines[succession[1]].disk.state().is_full = true;
        fleet.run_for(seconds(8.0));
        assert!(problem(&mut fleet).starts_with(&format!("on {}: no storage", fleet.machines[succession[1]].name)));
        assert_eq!(fleet.viewers[0].latest().header.complete, kind == SLIDING);
        fleet.machines[succession[1]].disk.state().is_full = false;
        model.check_convergence(&mut fleet, 0..1);
    }
}

#[test]
fn a_dropped_job_leaves_nothing_behind_even_on_a_host_that_was_down() {
    let (mut fleet, _, succession) = running(7, 4, SLIDING);
    fleet.run_for(seconds(20.0));
    fleet.kill(succession[1]);
    fleet.ask(succession[0], "DROP JOB j").unwrap();
    fleet.revive(succession[1]);
    fleet.run_for(seconds(15.0));
    assert!(fleet.viewers[0].failure.as_ref().is_some_and(|failure| failure.to_string().contains("was dropped")));
    for (host, agent) in fleet.network.nodes() {
        assert_eq!(agent.disk.state().files.keys().collect::<Vec<_>>(), ["beginning"], "host {host}");
        assert_eq!((agent.resources.budget.used(), agent.node.member().overlay().topics().count()), (0, 0));
    }
}
