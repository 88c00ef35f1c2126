//! Joins. Each input's changes probe the other's synopsis, so a delete takes back exactly what its insert gave.

mod binary;
mod ledger;
mod multiway;
mod synopsis;

use headwater_aggregate::KeyCodec;

pub use self::multiway::{MultiJoin, MultiJoinInput};
use super::Deadline;
use crate::{Expression, JoinKind};

/// A join of two inputs. A row is kept until the other input can have nothing more for it: because that has ended or
/// punctuated the key, or because the row's deadline has passed.
pub struct Join {
    pub kind: JoinKind,
    pub sides: [JoinSide; 2],
    pub key_codec: KeyCodec,
    /// Of a pair. An inner join has none: a filter follows it.
    pub condition: Option<Expression>,
    /// Both inputs only grow, and a row that has no match is given only when it can get none. So the output only grows.
    pub is_patient: bool,
    /// The side whose rows each refer to one of the other's, which comes at most so many of its own rows later.
    pub references: Option<(usize, u64)>,
}

pub struct JoinSide {
    pub rows: KeyCodec,
    pub keys: Vec<Expression>,
    /// The last instant at which the other side can have a match for a row.
    pub deadline: Option<Deadline>,
    pub is_punctuated: bool,
    /// Its rows go in time, even if nothing closes their keys.
    pub is_transient: bool,
}

impl Join {
    /// Where no pairs are given, all that matters of a right row is whether it is there.
    fn is_a_set(&self, side: usize) -> bool {
        side == 1 && !self.kind.gives_pairs()
    }

    /// Whether the output depends on which of a side's rows have a match.
    fn watches(&self, side: usize) -> bool {
        match self.kind {
            JoinKind::Inner => false,
            JoinKind::Full => true,
            JoinKind::Right => side == 1,
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark => side == 0,
        }
    }
}
