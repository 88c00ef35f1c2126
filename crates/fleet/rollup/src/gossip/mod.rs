pub(crate) mod maps;
pub(crate) mod rosters;

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use headwater_overlay::{Id, Instant, Overlay, Peer};

use crate::map::Map;
use crate::roster::Roster;

/// The least time between two batches of news, so that a fleet which starts at once does not send each entry alone.
const PACE: Duration = Duration::from_millis(50);
/// How many distant members get each batch, beside the two adjacent ones.
const SHORTCUTS: usize = 2;
/// Ticks between comparisons of digests, which catch whatever news was lost.
const COMPARE_EVERY: u64 = 6;

/// Keeps rosters equal, and maps.
///
/// Members reconcile when they become adjacent on the ring, and from then on pass each other all news, so it reaches
/// everyone. Shortcuts across the ring make that take O(log N) steps. Idle, it costs two digests every three seconds.
#[derive(Debug, Default)]
pub(crate) struct Gossip {
    hosts: BTreeSet<Id>,
    keys: BTreeSet<String>,
    /// The adjacent members that have been reconciled with.
    adjacent: Vec<Peer>,
    quiet_until: Instant,
    turn: usize,
}

impl Gossip {
    pub(crate) fn spread_host(&mut self, id: Id) {
        self.hosts.insert(id);
    }

    pub(crate) fn spread_key(&mut self, key: String) {
        self.keys.insert(key);
    }

    /// When [`flush`](Self::flush) will have something to send.
    pub(crate) fn due(&self, overlay: &Overlay) -> Option<Instant> {
        let has_news = !self.hosts.is_empty() || !self.keys.is_empty();
        (has_news || !overlay.adjacent().eq(self.adjacent.iter().copied())).then_some(self.quiet_until)
    }

    /// Sends what is due, and says whether there was any.
    pub(crate) fn flush(&mut self, now: Instant, roster: &Roster, map: &Map, overlay: &mut Overlay) -> bool {
        if now < self.quiet_until || self.due(overlay).is_none() {
            return false;
        }
        self.quiet_until = now + PACE;
        let before = mem::replace(&mut self.adjacent, overlay.adjacent().collect());
        let (mut listeners, newcomers): (Vec<Peer>, _) = self.adjacent.iter().partition(|peer| before.contains(peer));
        rosters::send_buckets(&newcomers, roster, overlay);
        maps::compare(&newcomers, map, overlay);
        for _ in 0..SHORTCUTS {
            let shortcut = self.next_route(overlay);
            listeners.extend(shortcut.filter(|peer| !listeners.contains(peer)));
        }
        rosters::send_entries(now, &listeners, mem::take(&mut self.hosts), roster, overlay);
        maps::send_entries(&listeners, mem::take(&mut self.keys), map, overlay);
        true
    }

    fn next_route(&mut self, overlay: &Overlay) -> Option<Peer> {
        self.turn = self.turn.wrapping_add(1);
        // From a start of each member's own, or all would pick the same part of the ring together.
        let place = self.turn.wrapping_add(overlay.me().id.0 as usize).checked_rem(overlay.routes().count())?;
        overlay.routes().nth(place)
    }

    pub(crate) fn tick(&mut self, tick: u64, roster: &Roster, map: &Map, overlay: &mut Overlay) {
        if tick.is_multiple_of(COMPARE_EVERY) {
            let partner = self.next_route(overlay);
            rosters::compare(partner.as_slice(), roster, overlay);
            maps::compare(partner.as_slice(), map, overlay);
        } else if !map.is_reconciled() {
            maps::compare(&self.adjacent, map, overlay);
        }
    }
}
