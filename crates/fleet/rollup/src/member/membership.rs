//! Who is in the fleet, and what follows when that changes.

use bytes::Bytes;
use headwater_overlay::{Id, Peer};

use super::Member;
use crate::roster::Change;
use crate::{DropError, Event, Host, State, Unreadable, gossip};

impl<P> Member<P> {
    /// Every host that is expected, this one too, in the order of their ids.
    pub fn roster(&self) -> impl Iterator<Item = &Host> {
        self.context.roster.hosts()
    }

    /// A host that is expected, or that departed within the last hour.
    pub fn host(&self, name: &str) -> Option<&Host> {
        self.context.roster.host(Id::of(name))
    }

    /// It changes whenever [`export_roster`](Self::export_roster) should be called again.
    pub fn roster_digest(&self) -> u64 {
        self.context.roster.digests().whole().wrapping_add(self.roster().count() as u64)
    }

    pub fn export_roster(&self) -> Bytes {
        self.context.roster.export()
    }

    /// Expects the hosts of an earlier run, until the fleet says otherwise, and tries some of them beside the seeds.
    pub fn load_roster(&mut self, bytes: &[u8]) -> Result<(), Unreadable> {
        self.context.roster.load(self.now, bytes)?.into_iter().for_each(|peer| self.context.overlay.remember(peer));
        Ok(())
    }

    /// Has the whole fleet stop expecting a silent host. One that turns out to be alive joins again.
    pub fn drop_host(&mut self, name: &str) -> Result<(), DropError> {
        let change = self.context.roster.drop_host(self.now, Id::of(name))?;
        change.into_iter().for_each(|change| self.follow(change));
        Ok(())
    }

    /// Says goodbye. What is polled next is the last that this member sends, and it hears nothing more.
    pub fn leave(&mut self) {
        let (roster, overlay) = (&mut self.context.roster, &mut self.context.overlay);
        let me = overlay.me().id;
        if roster.declare(self.now, me, State::Left).is_some() {
            gossip::rosters::send_entries(self.now, &overlay.watched(), [me], roster, overlay);
        }
        self.has_left = true;
    }

    /// Takes note that this member's own keep-alives went unanswered.
    pub(super) fn lose(&mut self, peer: Peer) {
        if let Some(change) = self.context.roster.silence(self.now, peer) {
            self.announce(change);
        }
        self.part_with(peer);
    }

    /// Brings the ring and the queries into line with news of a host, and passes it on.
    pub(super) fn follow(&mut self, change: Change) {
        let overlay = &mut self.context.overlay;
        match change.host.state {
            State::Left => {
                overlay.expel(change.peer);
                self.part_with(change.peer);
            }
            _ => {
                // A host that was cut off comes back calling everyone silent, which must not disturb the queries.
                if let Some(gone) = change.gone.filter(|&gone| overlay.suspect(gone)) {
                    self.part_with(gone);
                }
            }
        }
        if change.host.state == State::Up {
            self.context.overlay.introduce(change.peer);
        }
        self.announce(change);
    }

    fn announce(&mut self, Change { host, was, .. }: Change) {
        if was.is_some_and(|was| was != host.state) {
            tracing::info!(host = ?host.name, state = host.state.as_str(), "a host's state changed");
        }
        self.gossip.spread_host(host.id);
        self.events.push_back(Event::Host { host, was });
    }

    fn part_with(&mut self, peer: Peer) {
        self.has_vacancy = true;
        self.queries.lost(peer, &mut self.context);
        self.events.push_back(Event::Lost(peer));
    }
}
