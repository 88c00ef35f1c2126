//! Scribe, on bare overlays.

use headwater_overlay::{Event, Id, Overlay};
use headwater_sim::{Network, address};

use crate::ring::{nearest, ring, start};
use crate::{millis, secs};

pub(crate) fn subscribe(network: &mut Network<Overlay>, topic: Id, subscribers: &[usize]) {
    subscribers.iter().for_each(|&number| network.call(number, |node| node.subscribe(topic)));
    network.run_for(secs(1));
}

/// The nodes that get a publication, once for each copy.
fn audience(network: &mut Network<Overlay>, topic: Id, publisher: usize) -> Vec<usize> {
    network.take_sightings();
    network.call(publisher, |node| node.publish(topic, "news".into()));
    network.run_for(millis(400));
    let published = Event::Published { topic, payload: "news".into() };
    let mut nodes: Vec<_> = network.sightings().iter().filter(|s| s.event == published).map(|s| s.node).collect();
    nodes.sort();
    nodes
}

/// Checks that there is one tree, under the nearest node and within the fan-in, and returns its depth.
pub(crate) fn assert_tree(network: &Network<Overlay>, topic: Id, fan_in: usize) -> usize {
    let root = nearest(network.nodes().map(|(number, node)| (number, node.me().id)), topic);
    assert!(network.node(root).is_root(topic));
    let (mut level, mut reached, mut depth) = (vec![root], 1, 0);
    loop {
        let mut below = Vec::new();
        for parent in level.iter().map(|&number| network.node(number)) {
            assert!(parent.children(topic).count() <= fan_in);
            for child in parent.children(topic).map(|peer| usize::from(peer.address.port()) - 1) {
                assert_eq!(network.node(child).parent(topic), Some(parent.me()));
                below.push(child);
            }
        }
        if below.is_empty() {
            assert_eq!(reached, network.nodes().filter(|(_, node)| node.topics().any(|t| t == topic)).count());
            return depth;
        }
        (reached, depth, level) = (reached + below.len(), depth + 1, below);
    }
}

#[test]
fn every_subscriber_gets_each_publication_once_within_the_fan_in() {
    let shapes = [(1, 2, 0), (2, 1, 1), (9, 1, 8), (8, 2, 4), (17, 4, 4), (16, 16, 1), (64, 2, 10), (64, 16, 3)];
    for (size, fan_in, deepest) in shapes.into_iter().chain([(150, 3, 10), (150, 16, 4)]) {
        let mut network = ring(size as u64, size, fan_in);
        for step in [1, 3] {
            let (topic, subscribers) = (Id::of([step as u8]), (0..size).step_by(step).collect::<Vec<_>>());
            subscribe(&mut network, topic, &subscribers);
            let depth = assert_tree(&network, topic, fan_in);
            assert!(depth <= deepest, "{depth} deep among {size} with a fan-in of {fan_in}");
            for publisher in [0, size - 1, size - 1] {
                assert_eq!(audience(&mut network, topic, publisher), subscribers);
            }
        }
    }
}

#[test]
fn a_publisher_goes_straight_to_the_root_that_it_has_found() {
    let (mut network, topic) = (ring(1, 100, 16), Id::of("news"));
    let root = nearest(network.nodes().map(|(number, node)| (number, node.me().id)), topic);
    subscribe(&mut network, topic, &[root]);
    (network.links.span, network.links.jitter) = (secs(0), secs(0));
    let mut slowest = || {
        let began = network.now();
        (0..100).for_each(|number| network.call(number, |node| node.publish(topic, "news".into())));
        network.run_for(millis(100));
        let published = network.take_sightings().into_iter().filter(|s| matches!(s.event, Event::Published { .. }));
        let delays: Vec<_> = published.map(|seen| seen.at.since(began)).collect();
        assert_eq!(delays.len(), 100);
        delays.into_iter().max().unwrap()
    };
    assert!(slowest() > millis(1));
    assert_eq!(slowest(), millis(1));
}

#[test]
fn creating_a_topic_finds_its_root() {
    let (mut network, topic) = (ring(2, 40, 16), Id::of("news"));
    let root = network.node(nearest(network.nodes().map(|(number, node)| (number, node.me().id)), topic)).me();
    (0..40).for_each(|number| network.call(number, |node| node.create(topic)));
    network.run_for(millis(100));
    assert_eq!(network.sightings().iter().filter(|s| s.event == Event::RootFound { topic, root }).count(), 40);
}

#[test]
fn a_tree_lasts_as_long_as_its_subscribers() {
    let (mut network, topic, all) = (ring(3, 60, 2), Id::of("news"), (0..60).collect::<Vec<_>>());
    subscribe(&mut network, topic, &all);
    (5..60).for_each(|number| network.call(number, |node| node.unsubscribe(topic)));
    assert_eq!(audience(&mut network, topic, 30), [0, 1, 2, 3, 4]);
    (0..5).for_each(|number| network.call(number, |node| node.unsubscribe(topic)));
    network.run_for(millis(200));
    assert!(network.nodes().all(|(_, node)| node.topics().count() == 0));
}

#[test]
fn orphans_subscribe_again_when_a_parent_or_the_root_dies() {
    for seed in 0..4 {
        let (mut network, topic) = (ring(seed, 40, 3), Id::of("news"));
        subscribe(&mut network, topic, &(0..40).collect::<Vec<_>>());
        let parents = network.nodes().filter(|(_, node)| node.children(topic).count() > 0);
        let (roots, inner): (Vec<_>, Vec<_>) = parents.map(|(n, _)| n).partition(|&n| network.node(n).is_root(topic));
        [roots[0], inner[0], inner[1]].into_iter().for_each(|number| network.stop(number));
        network.run_for(secs(25));
        assert_tree(&network, topic, 3);
        let living: Vec<_> = network.nodes().map(|(number, _)| number).collect();
        let root = nearest(network.nodes().map(|(number, node)| (number, node.me().id)), topic);
        assert_eq!(audience(&mut network, topic, root), living);
    }
}

#[test]
fn the_root_moves_to_a_nearer_node_that_joins() {
    let mut network = ring(5, 30, 4);
    let (topic, all) = (Id::of(format!("5/{}", address(30))), (0..30).collect::<Vec<_>>());
    subscribe(&mut network, topic, &all);
    assert_eq!(audience(&mut network, topic, 3), all);
    let newcomer = start(&mut network, 5, 4, &[address(0)]);
    network.run_for(millis(200));
    assert!(network.node(newcomer).is_root(topic));
    assert_tree(&network, topic, 4);
    assert_eq!(audience(&mut network, topic, 3), all);
}

#[test]
fn a_child_that_was_dropped_while_paused_gets_its_place_back() {
    let (mut network, topic, all) = (ring(6, 20, 2), Id::of("news"), (0..20).collect::<Vec<_>>());
    subscribe(&mut network, topic, &all);
    for paused in 0..4 {
        network.pause(paused, secs(12));
        network.run_for(secs(35));
        assert_tree(&network, topic, 2);
        assert_eq!(audience(&mut network, topic, 7), all);
    }
}
