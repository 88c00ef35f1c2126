//! How two members bring their maps into line: by digests, then stamps, and only then the values that one lacks.

use headwater_overlay::{Overlay, Peer};

use crate::map::{Map, Versioned, cost};
use crate::message::{MapMessage, Payload, send};

const STAMPS_A_MESSAGE: usize = 512;
/// A message of entries is sent once it has this many bytes.
const BATCH_BYTES: usize = 256 << 10;

/// Answers a peer, and returns the entries that it sent.
pub(crate) fn reconcile(
    from: Peer,
    message: MapMessage,
    map: &mut Map,
    overlay: &mut Overlay,
) -> Vec<(String, Versioned)> {
    let mut reply = |message| send(&[from], Payload::Map(message), overlay);
    match message {
        MapMessage::Digest { digest, wants_reply } if digest == map.digest() => {
            map.is_reconciled = true;
            if wants_reply {
                reply(MapMessage::Digest { digest, wants_reply: false });
            }
        }
        MapMessage::Digest { .. } => reply(MapMessage::Buckets(map.digests().to_vec())),
        MapMessage::Buckets(theirs) => {
            let buckets = map.digests().differing(&theirs);
            if buckets != 0 {
                reply(MapMessage::List(buckets));
                list(buckets, map, reply);
            }
        }
        MapMessage::List(buckets) => list(buckets, map, reply),
        MapMessage::Stamps(stamps) => {
            let lacking = stamps.into_iter().filter(|(key, stamp)| map.lacks(key, *stamp));
            let keys: Vec<String> = lacking.map(|(key, _)| key).collect();
            if !keys.is_empty() {
                reply(MapMessage::Want(keys));
            }
        }
        MapMessage::Want(mut keys) => {
            // Each at most once, so that no request is answered with more than the map.
            keys.sort();
            keys.dedup();
            send_entries(&[from], keys, map, overlay);
        }
        MapMessage::Entries(entries) => return entries,
    }
    Vec::new()
}

/// Starts a comparison. A map that has never been found equal to another wants to hear when it is.
pub(crate) fn compare(with: &[Peer], map: &Map, overlay: &mut Overlay) {
    let message = MapMessage::Digest { digest: map.digest(), wants_reply: !map.is_reconciled };
    send(with, Payload::Map(message), overlay);
}

fn list(buckets: u64, map: &Map, mut reply: impl FnMut(MapMessage)) {
    let mut stamps = map.stamps_in(buckets).peekable();
    while stamps.peek().is_some() {
        reply(MapMessage::Stamps(stamps.by_ref().take(STAMPS_A_MESSAGE).collect()));
    }
}

pub(crate) fn send_entries(to: &[Peer], keys: impl IntoIterator<Item = String>, map: &Map, overlay: &mut Overlay) {
    let mut entries = keys.into_iter().filter_map(|key| map.get(&key).cloned().map(|held| (key, held))).peekable();
    while entries.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some((key, held)) = entries.next_if(|_| bytes < BATCH_BYTES) {
            bytes += cost(&key, &held);
            batch.push((key, held));
        }
        send(to, Payload::Map(MapMessage::Entries(batch)), overlay);
    }
}
