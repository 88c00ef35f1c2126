//! The figures in docs/protocol.md: `cargo test --release -p headwater-sim scale -- --ignored --nocapture`.

use headwater_overlay::Id;

use crate::census::{Fleet, NOBODY};
use crate::ring::{assert_routes, ring};
use crate::trees::{assert_tree, subscribe};
use crate::{millis, secs};

#[test]
#[ignore = "needs a release build"]
fn routes_and_trees_grow_with_the_logarithm_of_the_ring() {
    for size in [100, 1000, 10_000] {
        let mut network = ring(1, size, 16);
        network.run_for(secs(3));
        let hops = assert_routes(&mut network, 10_000);
        let depths = [1, 2, 3].map(|topic| {
            subscribe(&mut network, Id::of([topic]), &(0..size).collect::<Vec<_>>());
            assert_tree(&network, Id::of([topic]), 16)
        });
        println!("{size} nodes: {hops:.2} hops, trees {depths:?} deep");
        assert!(hops <= 3.5 && depths.iter().all(|&depth| depth <= 7));
    }
}

#[test]
#[ignore = "needs a release build"]
fn a_large_fleet_starts_and_answers_quickly() {
    for size in [8, 100, 1000] {
        let mut fleet = Fleet::starting(1, size, 16);
        let began = fleet.network.now();
        while !fleet.agrees(size, 0) {
            fleet.network.run_for(millis(20));
            assert!(fleet.network.now().since(began) <= secs(2));
        }
        let (whole, sent) = (fleet.network.now().since(began), fleet.network.traffic().bytes / size as u64);
        let query = fleet.open(0);
        let rounds = ["first", "second"].map(|request| {
            let asked = fleet.network.now();
            fleet.ask(0, query, request);
            assert_eq!(fleet.missing(query, request, secs(1)), NOBODY);
            fleet.network.take_sightings();
            fleet.network.now().since(asked)
        });
        println!("{size} members: rosters whole in {whole:.0?}, for {sent} bytes each; rounds in {rounds:.0?}");
    }
}
