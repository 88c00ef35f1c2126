//! What a member offers for standing jobs to be built on: messages, trees and the map.

use std::net::SocketAddr;

use bytes::Bytes;
use headwater_overlay::{Id, encode};

use super::Member;
use crate::message::Payload;
use crate::{Event, Map, MapFull, Unreadable, Versioned};

impl<P> Member<P> {
    /// Sends `payload` to a member, this one too, where it is [`Event::Received`]. It may be lost, repeated or late.
    pub fn send(&mut self, to: SocketAddr, payload: Bytes) {
        self.context.overlay.send(to, encode(&Payload::Opaque(payload)));
    }

    /// Routes `payload` to the member nearest `key`, where it is [`Event::Delivered`], with the same chances.
    pub fn route(&mut self, key: Id, payload: Bytes) {
        self.context.overlay.route(key, payload);
    }

    /// Enters a topic's tree. [`overlay`](Self::overlay) tells this member's place in it.
    pub fn subscribe(&mut self, topic: Id) {
        self.topics.insert(topic);
        self.context.overlay.subscribe(topic);
    }

    /// Stops receiving a topic. The member goes on forwarding for as long as it has children.
    pub fn unsubscribe(&mut self, topic: Id) {
        if self.topics.remove(&topic) {
            self.context.overlay.unsubscribe(topic);
            self.context.overlay.forget_root(topic);
        }
    }

    /// Gives each subscriber [`Event::Published`], at most once. One that is between parents misses it.
    pub fn publish(&mut self, topic: Id, payload: Bytes) {
        self.context.overlay.publish(topic, payload);
    }

    pub fn map(&self) -> &Map {
        &self.map
    }

    /// Offers a value to every member's map, and says whether it has won here.
    pub fn put(&mut self, key: &str, value: Versioned) -> Result<bool, MapFull> {
        let has_won = self.map.put(key, value)?;
        if has_won {
            self.gossip.spread_key(key.to_owned());
            self.events.push_back(Event::Stored { key: key.to_owned() });
        }
        Ok(has_won)
    }

    /// Merges in what [`Map::export`] gave.
    pub fn load_map(&mut self, bytes: &[u8]) -> Result<(), Unreadable> {
        self.put_all(Map::parse(bytes)?);
        Ok(())
    }

    /// Removes the values that expire by `now`, and refuses them from now on. It looks at every value.
    pub fn expire(&mut self, now: u64) {
        self.map.expire(now);
    }

    pub(super) fn put_all(&mut self, entries: Vec<(String, Versioned)>) {
        let mut refusal = None;
        for (key, value) in entries {
            refusal = self.put(&key, value).err().or(refusal);
        }
        if let Some(error) = refusal {
            tracing::warn!(%error, "could not store what the fleet shares");
        }
    }
}
