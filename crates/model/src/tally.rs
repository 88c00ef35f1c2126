//! What a query met on its way that its user must be told.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ColumnType;

/// A kind of thing that can make an answer differ from what its user expects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Problem {
    /// A file could not be opened, or not read to its end.
    Unreadable,
    /// A line is not in its file's format, and was skipped.
    Malformed,
    /// A value does not fit its column, and was read as NULL.
    Unfit { column: String, kind: ColumnType },
    /// A row has no time, so it is in no window and in no range of times.
    Untimed,
    /// A followed row came after its window had closed.
    Late,
    /// A followed row is stamped so far ahead that it was left out, and did not move time on.
    Future,
    /// Followed input was gone before it could be read. The count is of occasions.
    Gap,
    /// A cast gave NULL.
    BadCast,
    /// Arithmetic left its type's range, and gave NULL.
    Overflow,
    /// A division gave NULL.
    DivisionByZero,
    /// A row broke a promise that its stream declares, so state may have been let go too early.
    BrokenPromise,
    /// A followed stream's source cannot be reached. Its time stands still meanwhile, so nothing is lost.
    Stalled,
    /// The fleet reads some partition of a topic twice, or not at all.
    Misassigned,
}

/// One occurrence of a problem. The least is the one reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Example {
    /// Empty in a local query.
    pub host: String,
    /// Empty where the problem lies in an expression.
    pub file: String,
    /// Counted from 1; 0 where no line is at fault.
    pub line: u64,
    /// What was wrong, in a few words, with at most a short excerpt of the input.
    pub detail: String,
}

/// The start of some input, short enough for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LENGTH: usize = 60;
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * LENGTH + 4)]);
    let mut characters = start.chars();
    let mut excerpt = String::new();
    for character in characters.by_ref().take(LENGTH) {
        match character.is_control() {
            true => excerpt.extend(character.escape_default()),
            false => excerpt.push(character),
        }
    }
    excerpt.extend(characters.next().map(|_| '…'));
    excerpt
}

/// How often a problem occurred, and where first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub count: u64,
    pub first: Example,
}

/// The counts that travel with an answer. Tallies merge in any order to the same result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Records read, malformed ones too. Blank lines and headers are not records.
    pub records: u64,
    /// Bytes read, after unpacking.
    pub bytes: u64,
    pub problems: BTreeMap<Problem, Sighting>,
    /// For each column that is not fixed and was too narrow, a type that holds what was met. Also keys that
    /// `*` would have missed, and other spellings of a name that was asked for as [`ColumnType::Unknown`].
    pub wider: BTreeMap<String, ColumnType>,
    /// The hidden columns that had a value in some row. A name that was only guessed at is one of those.
    pub valued: BTreeSet<String>,
}

impl Tally {
    pub fn note(&mut self, problem: Problem, count: u64, first: Example) {
        match self.problems.get_mut(&problem) {
            Some(known) => {
                known.count = known.count.saturating_add(count);
                if first < known.first {
                    known.first = first;
                }
            }
            None => drop(self.problems.insert(problem, Sighting { count, first })),
        }
    }

    pub fn widen(&mut self, column: String, kind: ColumnType) {
        self.wider.entry(column).and_modify(|known| *known = known.widen(kind)).or_insert(kind);
    }

    pub fn count(&self, problem: &Problem) -> u64 {
        self.problems.get(problem).map_or(0, |sighting| sighting.count)
    }

    pub fn merge(&mut self, other: Tally) {
        self.records = self.records.saturating_add(other.records);
        self.bytes = self.bytes.saturating_add(other.bytes);
        for (problem, sighting) in other.problems {
            self.note(problem, sighting.count, sighting.first);
        }
        self.valued.extend(other.valued);
        for (column, kind) in other.wider {
            self.widen(column, kind);
        }
    }

    /// The keys that the plan had no column for, so that none of their values were read.
    pub fn missed_keys(&self) -> impl Iterator<Item = &String> {
        let is_unfit = |name: &String| {
            self.problems.keys().any(|problem| matches!(problem, Problem::Unfit { column, .. } if column == name))
        };
        self.wider.keys().filter(move |name| !is_unfit(name))
    }

    /// Whether an unknown number of rows, or over a tenth of the lines, may be missing or wrong.
    pub fn is_incomplete(&self) -> bool {
        self.count(&Problem::Unreadable) > 0
            || self.count(&Problem::Gap) > 0
            || self.count(&Problem::BrokenPromise) > 0
            || self.count(&Problem::Misassigned) > 0
            || self.count(&Problem::Malformed) > self.records / 10
    }

    /// Whether any line, value or row was lost at all.
    pub fn lost_input(&self) -> bool {
        use Problem::*;
        self.problems
            .keys()
            .any(|problem| matches!(problem, Unreadable | Malformed | Unfit { .. } | Untimed | Late | Future | Gap))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn malformed(records: u64, count: u64, line: u64) -> Tally {
        let mut tally = Tally { records, ..Tally::default() };
        tally.note(Problem::Malformed, count, Example { file: "a.log".into(), line, ..Example::default() });
        tally
    }

    #[test]
    fn merging_adds_counts_and_keeps_the_earliest_example() {
        let mut tally = malformed(50, 2, 41);
        tally.merge(malformed(50, 3, 7));
        assert_eq!(tally, malformed(100, 5, 7));
    }

    #[test]
    fn an_answer_is_incomplete_past_a_tenth_malformed() {
        assert!(!malformed(100, 10, 1).is_incomplete());
        assert!(malformed(100, 11, 1).is_incomplete());
        assert!(malformed(9, 1, 1).is_incomplete());
    }
}
