//! The map of which every member has a copy, for services to keep small things in.

use bytes::Bytes;
use headwater_model::Failure;
use headwater_rollup::Versioned;

use super::AgentHandle;
use crate::system::now;

/// Nanoseconds for which a removal is remembered. A host that is away for longer can bring the value back.
const REMEMBER_REMOVAL: u64 = 7 * 24 * 3600 * 1_000_000_000;

/// A removal is a value that expires.
fn live(held: &Versioned) -> Option<Bytes> {
    held.expires.is_none().then(|| held.value.clone())
}

impl AgentHandle {
    pub(super) fn get(&self, key: &str) -> Result<Option<Bytes>, Failure> {
        let key = key.to_owned();
        self.with_node(move |node| node.member().map().get(&key).and_then(live))
    }

    /// The entries whose keys begin with `prefix`, in order.
    pub(super) fn under(&self, prefix: &str) -> Result<Vec<(String, Bytes)>, Failure> {
        let prefix = prefix.to_owned();
        self.with_node(move |node| {
            node.member().map().under(&prefix).filter_map(|(key, held)| Some((key.to_owned(), live(held)?))).collect()
        })
    }

    /// Replaces any value that this host has seen. Of two hosts that put at once, the one with the later clock wins.
    pub(super) fn put(&self, key: &str, value: Bytes) -> Result<(), Failure> {
        self.write(key, Some(value))
    }

    pub(super) fn remove(&self, key: &str) -> Result<(), Failure> {
        self.write(key, None)
    }

    fn write(&self, key: &str, value: Option<Bytes>) -> Result<(), Failure> {
        let (key, now) = (key.to_owned(), now().0 as u64);
        let expires = value.is_none().then_some(now + REMEMBER_REMOVAL);
        let put = self.with_node(move |node| {
            let version = node.member().map().get(&key).map_or(now, |held| held.version.saturating_add(1).max(now));
            node.member_mut().put(&key, Versioned { version, value: value.unwrap_or_default(), expires })
        });
        put?.map(drop).map_err(Failure::trouble)
    }
}
