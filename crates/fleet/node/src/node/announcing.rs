//! Holds back a statement's outcome until every host has what it changed, so that the next may go through any agent.

use headwater_model::Failure;
use headwater_rollup::QueryId;

use super::Node;
use crate::protocol::{Asker, Duty, Round};
use crate::{CallId, encode};

/// Ticks for which it waits. Gossip reaches a host that is slower.
const PATIENCE: u32 = 4;

pub(super) struct Announcement {
    pub round: QueryId,
    outcome: String,
    ticks_left: u32,
}

/// What a statement has done: its key in the fleet's map, if it changed one, and its outcome in words.
pub(super) struct Change {
    pub key: Option<String>,
    pub outcome: String,
}

impl Node {
    /// The change is made already, so a round that cannot be asked fails nothing.
    pub(super) fn announce(&mut self, id: CallId, change: Result<Change, Failure>) {
        let Change { key, outcome } = match change {
            Ok(change) => change,
            Err(failure) => return self.conclude(id, Err(failure)),
        };
        let duty = key.and_then(|key| Some(Duty::Store { value: self.member.map().get(&key)?.clone(), key }));
        let Some((duty, round)) = duty.and_then(|duty| Some((duty, self.member.open(|_| true).ok()?))) else {
            return self.conclude(id, Ok(outcome));
        };
        self.operations.announcements.insert(id, Announcement { round, outcome, ticks_left: PATIENCE });
        if self.member.ask(round, encode(&Round { asker: Asker::default(), duty })).is_err() {
            self.announced(round);
        }
    }

    pub(super) fn announced(&mut self, round: QueryId) {
        self.end_announcements(|announcement| announcement.round == round);
    }

    pub(super) fn age_announcements(&mut self) {
        self.operations.announcements.values_mut().for_each(|announcement| announcement.ticks_left -= 1);
        self.end_announcements(|announcement| announcement.ticks_left == 0);
    }

    fn end_announcements(&mut self, is_over: impl Fn(&Announcement) -> bool) {
        let ended: Vec<_> = self.operations.announcements.extract_if(.., |_, it| is_over(it)).collect();
        for (id, Announcement { round, outcome, .. }) in ended {
            self.member.close(round);
            self.conclude(id, Ok(outcome));
        }
    }
}
