//! How two members bring their rosters into line.

use headwater_overlay::{Id, Instant, Overlay, Peer};

use crate::message::{Payload, RosterMessage, send};
use crate::roster::{Change, Roster};

const ENTRIES_A_MESSAGE: usize = 512;

/// Answers a peer, and returns what its message changed.
pub(crate) fn reconcile(
    now: Instant,
    from: Peer,
    message: RosterMessage,
    roster: &mut Roster,
    overlay: &mut Overlay,
) -> Vec<Change> {
    match message {
        RosterMessage::Digest(theirs) if theirs == roster.digests().whole() => {}
        RosterMessage::Digest(_) => send_buckets(&[from], roster, overlay),
        RosterMessage::Buckets(theirs) => {
            let buckets = roster.digests().differing(&theirs);
            if buckets != 0 {
                send(&[from], Payload::Roster(RosterMessage::Want(buckets)), overlay);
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

pub(crate) fn compare(with: &[Peer], roster: &Roster, overlay: &mut Overlay) {
    send(with, Payload::Roster(RosterMessage::Digest(roster.digests().whole())), overlay);
}

pub(crate) fn send_buckets(to: &[Peer], roster: &Roster, overlay: &mut Overlay) {
    send(to, Payload::Roster(RosterMessage::Buckets(roster.digests().to_vec())), overlay);
}

pub(crate) fn send_entries(
    now: Instant,
    to: &[Peer],
    ids: impl IntoIterator<Item = Id>,
    roster: &Roster,
    overlay: &mut Overlay,
) {
    let mut entries = ids.into_iter().filter_map(|id| roster.entry(now, id)).peekable();
    while entries.peek().is_some() {
        let batch = entries.by_ref().take(ENTRIES_A_MESSAGE).collect();
        send(to, Payload::Roster(RosterMessage::Entries(batch)), overlay);
    }
}
