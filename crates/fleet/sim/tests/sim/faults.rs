//! Queries while hosts die, pause and lose messages.

use headwater_rollup::{QueryId, State};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::census::{Fleet, NOBODY, Step};
use crate::{millis, secs, seeds};

/// Opens a query on node 0 whose master is another node.
fn open(fleet: &mut Fleet) -> QueryId {
    loop {
        let query = fleet.open(0);
        if fleet.master(query) != 0 {
            return query;
        }
        fleet.close(0, query);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Leaf,
    Inner,
    Master,
}

/// A node other than the asker that has this role in the query's tree.
fn playing(role: Role, fleet: &Fleet, query: QueryId) -> usize {
    let role_of = |number| match fleet.network.node(number).member.overlay() {
        overlay if overlay.is_root(query.0) => Role::Master,
        overlay if overlay.children(query.0).count() > 0 => Role::Inner,
        _ => Role::Leaf,
    };
    (1..fleet.size).find(|&number| role_of(number) == role).unwrap()
}

#[test]
fn a_host_that_has_just_died_is_named_within_ten_seconds() {
    for (seed, size) in seeds(4).zip([2, 3, 8, 24].into_iter().cycle()) {
        for victim in (1..size).take(8) {
            let mut fleet = Fleet::settled(seed + victim as u64, size, 2);
            fleet.network.stop(victim);
            let query = fleet.open(0);
            fleet.ask(0, query, "shapes");
            assert_eq!(fleet.missing(query, "shapes", secs(10)), [victim]);
            fleet.network.take_sightings();
            fleet.ask(0, query, "answer");
            assert_eq!(fleet.missing(query, "answer", millis(200)), [victim]);
        }
    }
}

#[test]
fn a_host_that_is_known_to_be_silent_is_named_without_a_wait() {
    let mut fleet = Fleet::settled(1, 20, 2);
    [3, 4].into_iter().for_each(|host| fleet.network.stop(host));
    fleet.network.run_for(secs(10));
    for asker in [0, 9, 19] {
        let query = fleet.open(asker);
        fleet.ask(asker, query, "now");
        assert_eq!(fleet.missing(query, "now", millis(300)), [3, 4]);
    }
}

#[test]
fn a_death_in_mid_query_costs_that_host_alone() {
    for role in [Role::Leaf, Role::Inner, Role::Master] {
        for seed in seeds(8) {
            let mut fleet = Fleet::settled(seed, [8, 24][seed as usize % 2], 2);
            fleet.slow_down(millis(400), millis(1));
            let query = open(&mut fleet);
            fleet.ask(0, query, "count");
            fleet.network.run_for(millis(300));
            let victim = playing(role, &fleet, query);
            fleet.network.stop(victim);
            assert_eq!(fleet.missing(query, "count", secs(10)), [victim], "{role:?}, seed {seed}");
            fleet.close(0, query);
            fleet.network.run_for(secs(1));
            assert!(fleet.is_idle(), "{role:?}, seed {seed}");
        }
    }
}

#[test]
fn long_scans_outlive_the_parent_or_master_that_asked_for_them() {
    for role in [Role::Inner, Role::Master] {
        for seed in seeds(4) {
            let mut fleet = Fleet::settled(seed, 12, 2);
            fleet.slow_down(secs(60), secs(0));
            let query = open(&mut fleet);
            fleet.ask(0, query, "count");
            fleet.network.run_for(secs(20));
            let victim = playing(role, &fleet, query);
            fleet.network.stop(victim);
            assert_eq!(fleet.missing(query, "count", secs(41)), [victim], "{role:?}, seed {seed}");
            assert_eq!(fleet.who(query, &Step::Compute), (0..12).collect::<Vec<_>>(), "{role:?}, seed {seed}");
        }
    }
}

#[test]
fn the_death_of_the_asker_ends_the_query_everywhere() {
    for seed in seeds(6) {
        let mut fleet = Fleet::settled(seed, 12, 2);
        fleet.slow_down(secs(3600), secs(0));
        let query = fleet.open(0);
        fleet.ask(0, query, "orphaned");
        fleet.network.run_for(secs(5));
        fleet.network.stop(0);
        fleet.network.run_for(secs(17));
        assert!(fleet.is_idle(), "seed {seed}");
        assert_eq!(fleet.who(query, &Step::Cancel), (1..12).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn a_host_that_comes_back_calling_everyone_silent_disturbs_no_query() {
    let mut fleet = Fleet::settled(1, 12, 2);
    fleet.network.cut_off(11, true);
    fleet.network.run_for(secs(15));
    assert_eq!(fleet.network.node(11).count(State::Silent), 11);
    fleet.slow_down(secs(20), secs(0));
    let query = open(&mut fleet);
    fleet.ask(0, query, "count");
    fleet.network.run_for(secs(5));
    fleet.network.cut_off(11, false);
    assert_eq!(fleet.missing(query, "count", secs(16)), [11]);
    assert!(fleet.agrees(12, 0));
}

#[test]
fn a_round_that_keeps_losing_its_master_fails_clearly() {
    let mut fleet = Fleet::settled(1, 30, 4);
    fleet.slow_down(secs(3600), secs(0));
    let query = open(&mut fleet);
    fleet.ask(0, query, "doomed");
    for _ in 0..8 {
        assert_eq!(fleet.outcome(query, secs(11)), None);
        fleet.network.stop(fleet.master(query));
    }
    assert_eq!(fleet.outcome(query, secs(11)), Some(Step::Failed));
}

#[test]
fn a_partial_or_an_answer_that_is_lost_on_the_way_is_made_again() {
    for (seed, moment) in (0..).zip([1500, 2500, 3500, 4500]) {
        let mut fleet = Fleet::settled(seed, 7, 2);
        fleet.slow_down(secs(1), secs(1));
        let query = open(&mut fleet);
        fleet.ask(0, query, "count");
        fleet.network.run_for(millis(moment - 1000));
        fleet.network.links.loss = 1.0;
        fleet.network.run_for(secs(1));
        fleet.network.links.loss = 0.0;
        assert_eq!(fleet.missing(query, "count", secs(12)), NOBODY, "seed {seed}");
    }
}

#[test]
fn whatever_goes_wrong_no_host_is_counted_twice_and_the_fleet_recovers() {
    for seed in seeds(24) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let size = random.random_range(3..20);
        let mut fleet = Fleet::settled(seed, size, random.random_range(1..5));
        fleet.slow_down(millis(random.random_range(0..4000)), millis(random.random_range(0..500)));
        fleet.network.links.jitter = millis(random.random_range(0..300));
        fleet.network.links.loss = random.random_range(0.0..0.1);
        println!("seed {seed}: {size} hosts, a fan-in of {}, {:?}", fleet.fan_in, fleet.network.links);
        let query = fleet.open(0);
        fleet.ask(0, query, "stormy");
        for incarnation in 11..15 {
            fleet.network.run_for(millis(random.random_range(0..3000)));
            match (random.random_range(1..size), random.random_range(0..3)) {
                (host, 0) => fleet.network.stop(host),
                (host, 1) => fleet.restart(host, incarnation),
                (host, _) => fleet.network.pause(host - 1, secs(random.random_range(1..25))),
            }
        }
        fleet.missing(query, "stormy", secs(600));
        fleet.close(0, query);

        fleet.network.links = Default::default();
        let running: Vec<_> = fleet.network.nodes().map(|(number, _)| number).collect();
        (0..size).filter(|host| !running.contains(host)).for_each(|host| fleet.restart(host, 20));
        fleet.network.run_for(secs(50));
        assert!(fleet.agrees(size, 0) && fleet.is_idle(), "seed {seed}");
        fleet.slow_down(secs(0), secs(0));
        let query = fleet.open(0);
        fleet.ask(0, query, "calm");
        assert_eq!(fleet.missing(query, "calm", secs(1)), NOBODY, "seed {seed}");
    }
}
