use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::message::Body;
use crate::output::Outbox;
use crate::{Id, Instant, Peer};

const MAX_SEEDS: usize = 64;
/// A new seed is tried at every tick this many times, since a fleet's hosts often start together.
const EAGER_KNOCKS: u32 = 20;
/// Ticks between later tries of the seeds that have not answered, and between tries of one lost peer.
const RETRY_EVERY: u64 = 10;
/// Ticks between joins through one of the seeds that have answered.
const REJOIN_EVERY: u64 = 120;
const MAX_LOST: usize = 16;
/// Tries of a lost peer before it is forgotten: an hour's worth, or longer when several take turns.
const LOST_TRIES: u32 = 720;

#[derive(Debug)]
struct Seed {
    address: SocketAddr,
    /// The knocks since its last answer.
    unanswered: u32,
}

/// The ways into other rings: the addresses to join, and peers that were lost. They are tried for as long as the node
/// runs, since both concurrent joins and partitions can leave rings that know nothing of each other.
#[derive(Debug, Default)]
pub(crate) struct Seeds {
    seeds: VecDeque<Seed>,
    lost: VecDeque<(Peer, u32)>,
}

impl Seeds {
    /// Replaces the seeds, and knocks on the new ones.
    pub(crate) fn set(&mut self, addresses: impl Iterator<Item = SocketAddr>, out: &mut Outbox) {
        let addresses: Vec<_> = addresses.take(MAX_SEEDS).collect();
        self.seeds.retain(|seed| addresses.contains(&seed.address));
        for address in addresses {
            if self.seeds.iter().all(|seed| seed.address != address) {
                let mut seed = Seed { address, unanswered: 0 };
                seed.knock(out);
                self.seeds.push_back(seed);
            }
        }
    }

    pub(crate) fn answered(&mut self, address: SocketAddr) {
        if let Some(seed) = self.seeds.iter_mut().find(|seed| seed.address == address) {
            seed.unanswered = 0;
        }
    }

    pub(crate) fn lost(&mut self, peer: Peer) {
        self.found(peer.id);
        self.lost.push_front((peer, 0));
        self.lost.truncate(MAX_LOST);
    }

    pub(crate) fn found(&mut self, id: Id) {
        self.lost.retain(|(peer, _)| peer.id != id);
    }

    pub(crate) fn tick(&mut self, now: Instant, tick: u64, out: &mut Outbox) {
        let retry = tick.is_multiple_of(RETRY_EVERY);
        for seed in self.seeds.iter_mut().filter(|seed| seed.unanswered > 0) {
            if retry || seed.unanswered < EAGER_KNOCKS {
                seed.knock(out);
            }
        }
        if tick.is_multiple_of(REJOIN_EVERY)
            && let Some(place) = self.seeds.iter().position(|seed| seed.unanswered == 0)
            && let Some(mut seed) = self.seeds.remove(place)
        {
            seed.knock(out);
            self.seeds.push_back(seed);
        }
        if retry && let Some((peer, tries)) = self.lost.pop_front() {
            out.send(peer.address, Body::Ping { sent: now });
            if tries < LOST_TRIES {
                self.lost.push_back((peer, tries + 1));
            }
        }
    }
}

impl Seed {
    fn knock(&mut self, out: &mut Outbox) {
        self.unanswered = self.unanswered.saturating_add(1);
        out.send(self.address, Body::Knock { seed: self.address });
    }
}
