//! Members whose peers talk nonsense.

use bytes::Bytes;
use headwater_rollup::{Instant, Message};
use headwater_sim::{Effect, Network, Node, address};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::census::{Census, Fleet, Names};
use crate::{millis, secs, seeds};

/// Gets a damaged copy of some of what it is sent. Most copies still decode, so they reach the state machines.
struct Garbled {
    census: Census,
    random: Xoshiro256PlusPlus,
    accepted: u64,
}

impl Garbled {
    fn damage(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        let place = self.random.random_range(0..bytes.len());
        match self.random.random_range(0..8) {
            0 => bytes.truncate(place),
            // The largest integer, where a smaller one may have been.
            1 => drop(bytes.splice(place..=place, [0xff; 9].into_iter().chain([1]))),
            2 | 3 => bytes[place] = self.random.random_range(0..12),
            _ => bytes[place] ^= 1 << self.random.random_range(0..8),
        }
        bytes
    }
}

impl Node for Garbled {
    type Parcel = Names;
    type Event = <Census as Node>::Event;

    fn handle_message(&mut self, now: Instant, message: Message) {
        if self.random.random_bool(0.1)
            && let Ok(damaged) = Message::decode(&self.damage(&message.encode()))
        {
            self.accepted += 1;
            self.census.handle_message(now, damaged);
        }
        self.census.handle_message(now, message);
    }

    fn handle_parcel(&mut self, now: Instant, header: Bytes, parcel: Names) {
        let damaged = self.damage(&header);
        self.accepted += u64::from(self.census.member.handle_partial(&damaged, Names::default()).is_ok());
        self.census.handle_parcel(now, header, parcel);
    }

    fn parcel_lost(&mut self, header: Bytes) {
        self.census.parcel_lost(header);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.census.handle_timeout(now);
    }

    fn next_timeout(&self) -> Instant {
        self.census.next_timeout()
    }

    fn poll(&mut self, now: Instant) -> Option<Effect<Names, Self::Event>> {
        self.census.poll(now)
    }
}

#[test]
fn damaged_messages_never_panic_a_member() {
    let mut accepted = 0;
    for seed in seeds(25) {
        let (names, mut network) = (Fleet::starting(seed, 0, 2), Network::new(seed));
        for host in 0..6 {
            let census = Census::new(names.config(host, address(host), 1), network.now());
            let random = Xoshiro256PlusPlus::seed_from_u64(seed * 6 + host as u64);
            network.start(|_, _| Garbled { census, random, accepted: 0 });
        }
        for asker in 0..6 {
            network.run_for(millis(150));
            network.call(asker, |node| {
                let query = node.census.member.open(|_| true).unwrap();
                node.census.member.ask(query, "count".into()).unwrap();
            });
        }
        network.run_for(secs(3));
        accepted += network.nodes().map(|(_, node)| node.accepted).sum::<u64>();
    }
    assert!(accepted > 1000, "only {accepted} damaged messages got past the decoder");
}
