use std::convert::Infallible;
use std::net::SocketAddr;

use bytes::Bytes;
use headwater_overlay::{Event, Instant, Message, Output, Overlay};

/// A state machine that the simulator can run.
pub trait Node {
    /// What travels beside messages, as partials do. It is moved, not encoded.
    type Parcel;
    /// What the node tells the test.
    type Event;

    fn handle_message(&mut self, now: Instant, message: Message);

    fn handle_parcel(&mut self, now: Instant, header: Bytes, parcel: Self::Parcel);

    /// A parcel that this node sent did not arrive.
    fn parcel_lost(&mut self, header: Bytes);

    fn handle_timeout(&mut self, now: Instant);

    fn next_timeout(&self) -> Instant;

    fn poll(&mut self, now: Instant) -> Option<Effect<Self::Parcel, Self::Event>>;
}

/// What a node does to the world.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all are messages, and none is stored")]
pub enum Effect<Parcel, Event> {
    Send { to: SocketAddr, message: Message },
    SendParcel { to: SocketAddr, header: Bytes, parcel: Parcel },
    Event(Event),
}

impl Node for Overlay {
    type Parcel = Infallible;
    type Event = Event;

    fn handle_message(&mut self, now: Instant, message: Message) {
        Overlay::handle_message(self, now, message);
    }

    fn handle_parcel(&mut self, _: Instant, _: Bytes, parcel: Infallible) {
        match parcel {}
    }

    fn parcel_lost(&mut self, _: Bytes) {}

    fn handle_timeout(&mut self, now: Instant) {
        Overlay::handle_timeout(self, now);
    }

    fn next_timeout(&self) -> Instant {
        Overlay::next_timeout(self)
    }

    fn poll(&mut self, _: Instant) -> Option<Effect<Infallible, Event>> {
        Overlay::poll(self).map(|output| match output {
            Output::Send { to, message } => Effect::Send { to, message },
            Output::Event(event) => Effect::Event(event),
        })
    }
}
