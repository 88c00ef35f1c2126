use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use headwater_overlay::{Id, Instant, Overlay, Peer, encode};

use crate::message::{Payload, RosterMessage};
use crate::roster::{BUCKETS, Change, Roster};

/// The least time between two batches of news, so that a fleet which starts at once does not send each entry alone.
const PACE: Duration = Duration::from_millis(50);
/// How many distant members get each batch, beside the two adjacent ones.
const SHORTCUTS: usize = 2;
/// Ticks between comparisons of digests, which catch whatever news was lost.
const COMPARE_EVERY: u64 = 6;
const ENTRIES_A_MESSAGE: usize = 512;

/// Keeps rosters equal.
///
/// Members reconcile when they become adjacent on the ring, and from then on pass each other all news, so it reaches
/// everyone. Shortcuts across the ring make that take O(log N) steps. Idle, it costs one digest every three seconds.
#[derive(Debug, Default)]
pub(crate) struct Gossip {
    news: BTreeSet<Id>,
    /// The adjacent members that have been reconciled with.
    adjacent: Vec<Peer>,
    quiet_until: Instant,
    turn: usize,
}

impl Gossip {
    pub(crate) fn spread(&mut self, id: Id) {
        self.news.insert(id);
    }

    /// When [`flush`](Self::flush) will have something to send.
    pub(crate) fn due(&self, overlay: &Overlay) -> Option<Instant> {
        (!self.news.is_empty() || !overlay.adjacent().eq(self.adjacent.iter().copied())).then_some(self.quiet_until)
    }

    /// Sends what is due, and says whether there was any.
    pub(crate) fn flush(&mut self, now: Instant, roster: &Roster, overlay: &mut Overlay) -> bool {
        if now < self.quiet_until || self.due(overlay).is_none() {
            return false;
        }
        self.quiet_until = now + PACE;
        let before = mem::replace(&mut self.adjacent, overlay.adjacent().collect());
        let (mut listeners, newcomers): (Vec<Peer>, _) = self.adjacent.iter().partition(|peer| before.contains(peer));
        send(&newcomers, RosterMessage::Buckets(roster.digests().to_vec()), overlay);
        for _ in 0..SHORTCUTS {
            let shortcut = self.next_route(overlay);
            listeners.extend(shortcut.filter(|peer| !listeners.contains(peer)));
        }
        send_entries(now, &listeners, mem::take(&mut self.news).into_iter(), roster, overlay);
        true
    }

    fn next_route(&mut self, overlay: &Overlay) -> Option<Peer> {
        self.turn = self.turn.wrapping_add(1);
        // From a start of each member's own, or all would pick the same part of the ring together.
        let place = self.turn.wrapping_add(overlay.me().id.0 as usize).checked_rem(overlay.routes().count())?;
        overlay.routes().nth(place)
    }

    pub(crate) fn tick(&mut self, tick: u64, roster: &Roster, overlay: &mut Overlay) {
        if tick.is_multiple_of(COMPARE_EVERY) {
            send(self.next_route(overlay).as_slice(), RosterMessage::Digest(digest(roster)), overlay);
        }
    }
}

/// Answers a peer, and returns what its message changed.
pub(crate) fn reconcile(
    now: Instant,
    from: Peer,
    message: RosterMessage,
    roster: &mut Roster,
    overlay: &mut Overlay,
) -> Vec<Change> {
    match message {
        RosterMessage::Digest(theirs) if theirs == digest(roster) => {}
        RosterMessage::Digest(_) => send(&[from], RosterMessage::Buckets(roster.digests().to_vec()), overlay),
        RosterMessage::Buckets(theirs) => {
            let differs = |&bucket: &usize| theirs.get(bucket) != roster.digests().get(bucket);
            let buckets = (0..BUCKETS).filter(differs).map(|bucket| 1 << bucket).sum();
            if buckets != 0 {
                send(&[from], RosterMessage::Want(buckets), overlay);
                send_entries(now, &[from], roster.ids_in(buckets), roster, overlay);
            }
        }
        RosterMessage::Want(buckets) => send_entries(now, &[from], roster.ids_in(buckets), roster, overlay),
        RosterMessage::Entries(entries) => {
            return entries.into_iter().filter_map(|entry| roster.merge(now, entry)).collect();
        }
    }
    Vec::new()
}

fn digest(roster: &Roster) -> u64 {
    roster.digests().iter().fold(0, |all, bucket| all ^ bucket)
}

fn send_entries(now: Instant, to: &[Peer], ids: impl Iterator<Item = Id>, roster: &Roster, overlay: &mut Overlay) {
    let mut entries = ids.filter_map(|id| roster.entry(now, id)).peekable();
    while entries.peek().is_some() {
        send(to, RosterMessage::Entries(entries.by_ref().take(ENTRIES_A_MESSAGE).collect()), overlay);
    }
}

fn send(to: &[Peer], message: RosterMessage, overlay: &mut Overlay) {
    let payload = encode(&Payload::Roster(message));
    for peer in to {
        overlay.send(peer.address, payload.clone());
    }
}
