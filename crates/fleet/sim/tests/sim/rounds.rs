//! Queries on a healthy fleet.

use headwater_rollup::{AskError, QueryId, State, TooManyQueries};

use crate::census::{Fleet, NOBODY, Step};
use crate::{millis, secs, seeds};

/// Checks that the round is complete, that each host computed once, and that no node took more than its fan-in.
fn assert_exact(fleet: &mut Fleet, query: QueryId, request: &str) {
    let seed = fleet.seed;
    assert_eq!(fleet.missing(query, request, secs(2)), NOBODY, "seed {seed}");
    assert_eq!(fleet.who(query, &Step::Compute), (0..fleet.size).collect::<Vec<_>>(), "seed {seed}");
    for (node, step) in fleet.steps(query) {
        if let Step::Merge { partials } | Step::Finish { partials } = *step {
            assert!(partials <= fleet.fan_in + 1, "seed {seed}: {step:?}");
            assert_eq!(matches!(step, Step::Finish { .. }), node == fleet.master(query), "seed {seed}");
        }
    }
}

#[test]
fn every_round_counts_each_host_once() {
    for (seed, size) in (0..).zip([1, 2, 3, 5, 8, 17, 18, 50]) {
        for fan_in in [1, 2, 4, 16].into_iter().filter(|&fan_in| fan_in > 1 || size < 10) {
            let (mut fleet, asker) = (Fleet::settled(seed, size, fan_in), size / 2);
            let query = fleet.open(asker);
            for request in ["shapes", "answer", "wider"] {
                fleet.ask(asker, query, request);
                assert_exact(&mut fleet, query, request);
                fleet.network.take_sightings();
            }
        }
    }
}

#[test]
fn a_query_is_exact_the_moment_its_askers_roster_is_whole() {
    for seed in seeds(64) {
        let size = [2, 3, 4, 8, 8, 8, 20, 40][seed as usize % 8];
        let (mut fleet, asker) = (Fleet::starting(seed, size, [2, 16, 3][seed as usize % 3]), seed as usize / 8 % size);
        assert!(fleet.network.run_until(secs(2), |network| network.node(asker).count(State::Up) == size));
        let query = fleet.open(asker);
        fleet.ask(asker, query, "now");
        assert_exact(&mut fleet, query, "now");
    }
}

#[test]
fn many_queries_at_once_each_have_their_own_master() {
    let mut fleet = Fleet::settled(1, 24, 3);
    fleet.slow_down(millis(30), millis(5));
    let queries: Vec<_> = (0..96).map(|n| (n % 24, fleet.open(n % 24))).collect();
    queries.iter().for_each(|&(asker, query)| fleet.ask(asker, query, "all"));
    queries.iter().for_each(|&(_, query)| assert_exact(&mut fleet, query, "all"));
    let masters: std::collections::BTreeSet<_> = queries.iter().map(|&(_, query)| fleet.master(query)).collect();
    assert!(masters.len() >= 16);
}

#[test]
fn a_round_over_eight_hosts_waits_for_no_timer() {
    for (fan_in, first, later) in [(16, 10, 4), (2, 28, 14)] {
        for seed in seeds(10) {
            let mut fleet = Fleet::settled(seed, 8, fan_in);
            // Every hop takes one millisecond.
            (fleet.network.links.span, fleet.network.links.jitter) = (secs(0), secs(0));
            let query = fleet.open(3);
            for hops in [first, later] {
                fleet.ask(3, query, "quick");
                assert_eq!(fleet.missing(query, "quick", millis(hops)), NOBODY);
                fleet.network.take_sightings();
            }
        }
    }
}

#[test]
fn silence_is_timed_and_not_the_length_of_a_scan_a_merge_or_a_transfer() {
    let mut fleet = Fleet::settled(1, 3, 1);
    fleet.slow_down(secs(3600), secs(60));
    fleet.network.links.transfer = secs(60);
    let query = fleet.open(0);
    fleet.ask(0, query, "long");
    fleet.network.run_for(secs(3600));
    assert!(fleet.outcome(query, secs(600)).is_some());
    assert_exact(&mut fleet, query, "long");
}

#[test]
fn a_query_keeps_the_roster_that_it_was_opened_with() {
    for seed in seeds(12) {
        let mut fleet = Fleet::settled(seed, 4, 2);
        fleet.slow_down(secs(3), secs(0));
        let query = fleet.open(1);
        fleet.ask(1, query, "first");
        fleet.network.run_for(secs(1));
        // Most likely one of these is nearer to the query's id, and takes over the root of its tree.
        for host in 4..16 {
            fleet.start(host, 10);
        }
        assert_eq!(fleet.missing(query, "first", secs(3)), NOBODY);
        assert_eq!(fleet.who(query, &Step::Compute), [0, 1, 2, 3]);
        fleet.network.take_sightings();
        fleet.ask(1, query, "second");
        assert_eq!(fleet.missing(query, "second", secs(4)), NOBODY);
        assert_eq!(fleet.who(query, &Step::Compute), [0, 1, 2, 3]);
    }
}

#[test]
fn hosts_that_are_left_out_compute_nothing() {
    for chosen in [0, 1, 5] {
        let mut fleet = Fleet::settled(2, 30, 2);
        let first_left_out = fleet.name(chosen);
        let query = fleet.network.call(20, |node| node.member.open(|host| host.name < first_left_out).unwrap());
        fleet.ask(20, query, "some");
        fleet.size = chosen;
        assert_exact(&mut fleet, query, "some");
    }
}

#[test]
fn closing_a_query_at_any_moment_ends_it_everywhere() {
    for (seed, delay) in seeds(22).zip((0..120).step_by(6).chain([1000, 20_000]).cycle()) {
        let mut fleet = Fleet::settled(seed, 20, 2);
        fleet.slow_down(secs(3600), secs(0));
        let query = fleet.open(7);
        fleet.ask(7, query, "abandoned");
        fleet.network.run_for(millis(delay));
        fleet.close(7, query);
        fleet.network.run_for(millis(400));
        assert!(fleet.network.nodes().all(|(_, node)| node.tasks.is_empty()), "seed {seed}");
        let cancelled = fleet.who(query, &Step::Cancel);
        assert!(fleet.who(query, &Step::Compute).iter().all(|node| cancelled.contains(node)), "seed {seed}");
        fleet.network.run_for(secs(2));
        assert!(fleet.is_idle(), "seed {seed}");
    }
}

#[test]
fn wrong_calls_are_refused() {
    let mut fleet = Fleet::settled(1, 2, 2);
    fleet.network.call(0, |node| {
        let member = &mut node.member;
        let queries: Vec<_> = std::iter::from_fn(|| member.open(|_| true).ok()).take(1000).collect();
        assert_eq!((queries.len(), member.open(|_| true)), (256, Err(TooManyQueries)));
        assert_eq!(member.ask(queries[0], vec![0; 2 << 20].into()), Err(AskError::TooLong(2 << 20)));
        assert_eq!(member.ask(queries[0], "one".into()), Ok(()));
        assert_eq!(member.ask(queries[0], "two".into()), Err(AskError::Busy));
        member.close(queries[0]);
        assert_eq!(member.ask(queries[0], "three".into()), Err(AskError::NotOpen));
        assert!(member.open(|_| true).is_ok());
    });
}

#[test]
fn the_same_seed_gives_the_same_history() {
    let history = |seed| {
        let mut fleet = Fleet::starting(0, 12, 2);
        fleet.network = headwater_sim::Network::new(seed);
        for host in 0..12 {
            fleet.start(host, 10);
        }
        fleet.network.run_for(secs(1));
        let query = fleet.open(0);
        fleet.ask(0, query, "again");
        fleet.network.stop(5);
        assert_eq!(fleet.missing(query, "again", secs(10)), [5]);
        (fleet.network.traffic(), fleet.network.take_sightings())
    };
    assert_eq!(history(1), history(1));
    assert_ne!(history(1).0.history, history(2).0.history);
}
