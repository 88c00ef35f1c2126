//! A tree of losers with offset-value codes: a k-way merge that compares numbers instead of keys.
//!
//! A key is read as words of six bytes. Its code says where it first differs from a smaller key, its base, and what
//! word it has there. Codes with one base order as their keys do, and the loser of a match keeps its code with the
//! winner as its base. So keys are looked at only when codes tie, and a long shared prefix costs nothing.

use std::hint::select_unpredictable;

use crate::Error;
use crate::input::{Fetcher, Input};
use crate::key::Padded;

const WORD: usize = 6;

/// A code is 13 bits that fall as the word's index rises, the word's 48 bits, and 3 bits for how many bytes it has.
const INDEX_SHIFT: u32 = 51;

/// Keys that agree with their base up to this word all get one code, and are told apart as ties.
const LAST_INDEX: usize = (1 << 13) - 3;

/// The code of a key that equals its base.
const EQUAL: u64 = 0;

/// The code of an input that has no more records.
const SPENT: u64 = u64::MAX;

/// The code of a key that has `shared` bytes in common with its base, and is greater.
#[inline]
fn code(key: Padded<'_>, shared: usize) -> u64 {
    let index = shared / WORD;
    if index >= LAST_INDEX {
        return 1 << INDEX_SHIFT;
    }
    let rest = key.skip(index * WORD);
    ((LAST_INDEX + 1 - index) as u64) << INDEX_SHIFT | rest.word(WORD) >> 13 | rest.len.min(WORD) as u64
}

/// How many bytes a key of this code is known to share with its base.
#[inline]
fn agreed(code: u64) -> usize {
    (LAST_INDEX + 1 - (code >> INDEX_SHIFT) as usize) * WORD
}

#[derive(Clone, Copy)]
struct Player {
    code: u64,
    input: usize,
}

/// Yields the records of its inputs in order of key, equal keys next to each other.
pub(crate) struct Tournament {
    inputs: Vec<Input>,
    /// The loser of each match, laid out as a heap from index 1.
    losers: Vec<Player>,
    winner: Player,
}

impl Default for Tournament {
    fn default() -> Self {
        Self { inputs: Vec::new(), losers: Vec::new(), winner: Player { code: SPENT, input: 0 } }
    }
}

impl Tournament {
    pub(crate) fn new(inputs: Vec<Input>) -> Self {
        let mut tournament = Self::default();
        if !inputs.is_empty() {
            tournament.losers = vec![tournament.winner; inputs.len()];
            tournament.inputs = inputs;
            tournament.winner = tournament.play_out(1);
        }
        tournament
    }

    fn play_out(&mut self, node: usize) -> Player {
        if let Some(input) = node.checked_sub(self.inputs.len()) {
            return Player { code: code(self.inputs[input].key(), 0), input };
        }
        let (left, right) = (self.play_out(2 * node), self.play_out(2 * node + 1));
        let (winner, loser) = play(&self.inputs, left, right);
        self.losers[node] = loser;
        winner
    }

    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.winner.code == SPENT
    }

    /// Whether the winner has the key of the winner before it.
    #[inline]
    pub(crate) fn repeats(&self) -> bool {
        self.winner.code == EQUAL
    }

    /// At least this much of the winner's key is that of the winner before it.
    #[inline]
    pub(crate) fn agreed(&self) -> usize {
        agreed(self.winner.code)
    }

    #[inline]
    pub(crate) fn winner(&self) -> &Input {
        &self.inputs[self.winner.input]
    }

    /// Replaces the winner with the next record of its input, and replays its matches.
    #[inline(always)]
    pub(crate) fn advance(&mut self, fetcher: &mut Fetcher) -> Result<(), Error> {
        let index = self.winner.input;
        let input = &mut self.inputs[index];
        let code = input.advance(fetcher)?.map_or(SPENT, |shared| code(input.key(), shared));
        let mut winner = Player { code, input: index };
        let losers = self.losers.as_mut_slice();
        let mut node = (losers.len() + index) / 2;
        while node > 0 {
            (winner, losers[node]) = play(&self.inputs, winner, losers[node]);
            node /= 2;
        }
        self.winner = winner;
        Ok(())
    }
}

/// Returns the winner and the loser.
#[inline(always)]
fn play(inputs: &[Input], one: Player, other: Player) -> (Player, Player) {
    let (winner, winner_code, loser_code) = if one.code == other.code {
        let (one_wins, code) = break_tie(inputs, one.code, one.input, other.input);
        (select_unpredictable(one_wins, one.input, other.input), one.code, code)
    } else {
        let winner = select_unpredictable(one.code < other.code, one.input, other.input);
        (winner, one.code.min(other.code), one.code.max(other.code))
    };
    let loser = one.input ^ other.input ^ winner;
    (Player { code: winner_code, input: winner }, Player { code: loser_code, input: loser })
}

/// Returns whether `one` wins, and the loser's code.
#[inline]
fn break_tie(inputs: &[Input], tied: u64, one: usize, other: usize) -> (bool, u64) {
    if tied == EQUAL || tied == SPENT {
        return (true, tied);
    }
    let (one, other) = (inputs[one].key(), inputs[other].key());
    let known = agreed(tied);
    let shared = known + one.skip(known).shared_with(other.skip(known));
    if shared == one.len && shared == other.len {
        return (true, EQUAL);
    }
    let one_wins = one.get().get(shared) < other.get().get(shared);
    (one_wins, code(select_unpredictable(one_wins, other, one), shared))
}
