//! What a feed has lost, as it concerns one query.

use std::sync::Arc;

use headwater_feed::Feed;
use headwater_model::{Example, Problem, Tally, Timestamp};

/// The losses that an answer from `since` on may lack.
pub(crate) fn losses_within(feed: &Feed, since: Option<Timestamp>) -> Tally {
    let mut tally = if feed.last_loss() >= since { feed.losses() } else { Tally::default() };
    let mut note = |detail| {
        tally.note(Problem::Gap, 1, Example { file: feed.declaration().name.clone(), detail, ..Example::default() })
    };
    if let Some((held, _)) = feed.holds_since().zip(since).filter(|(held, since)| since < held) {
        note(format!("its spool holds nothing before {held}"));
    }
    if feed.is_catching_up() {
        note("the journal is still being copied".into());
    }
    tally
}

/// Hands a followed query each loss once.
pub(crate) struct Losses {
    feed: Arc<Feed>,
    at_start: Tally,
    counted: u64,
}

impl Losses {
    pub(crate) fn new(feed: Arc<Feed>, since: Option<Timestamp>) -> Self {
        Self { counted: feed.losses().count(&Problem::Gap), at_start: losses_within(&feed, since), feed }
    }

    pub(crate) fn take(&mut self) -> Tally {
        let mut tally = std::mem::take(&mut self.at_start);
        if let Some(all) = self.feed.losses().problems.remove(&Problem::Gap).filter(|all| all.count > self.counted) {
            tally.note(Problem::Gap, all.count - std::mem::replace(&mut self.counted, all.count), all.first);
        }
        tally
    }
}
