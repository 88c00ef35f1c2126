//! A tree of losers: a k-way merge that compares the codes of keys, and the keys only when their codes tie.

use std::hint::select_unpredictable;

use crate::Error;
use crate::code::{self, EQUAL, SPENT};
use crate::input::{Fetcher, Input};

#[derive(Clone, Copy)]
struct Player {
    code: u64,
    input: usize,
}

/// Yields the records of its inputs in order of key, equal keys next to each other.
pub(crate) struct Tournament {
    inputs: Vec<Input>,
    /// The loser of each match, laid out as a heap from index 1. It is a perfect tree, so that the number of
    /// matches never varies: a mispredicted loop costs more than a match against nobody.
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
            tournament.losers = vec![tournament.winner; inputs.len().next_power_of_two()];
            tournament.inputs = inputs;
            tournament.winner = tournament.play_out(1);
        }
        tournament
    }

    fn play_out(&mut self, node: usize) -> Player {
        if let Some(input) = node.checked_sub(self.losers.len()) {
            return Player { code: self.inputs.get(input).map_or(SPENT, |input| code::of(input.key(), 0)), input };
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
        code::agreed(self.winner.code)
    }

    #[inline]
    pub(crate) fn winner(&self) -> &Input {
        &self.inputs[self.winner.input]
    }

    /// Replaces the winner with the next record of its input, and replays its matches.
    #[inline(always)]
    pub(crate) fn advance(&mut self, fetcher: &mut Fetcher) -> Result<(), Error> {
        let index = self.winner.input;
        let mut winner = Player { code: self.inputs[index].advance(fetcher)?, input: index };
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
        let (one_wins, code) = code::break_tie(one.code, || (inputs[one.input].key(), inputs[other.input].key()));
        (select_unpredictable(one_wins, one.input, other.input), one.code, code)
    } else {
        let winner = select_unpredictable(one.code < other.code, one.input, other.input);
        (winner, one.code.min(other.code), one.code.max(other.code))
    };
    let loser = one.input ^ other.input ^ winner;
    (Player { code: winner_code, input: winner }, Player { code: loser_code, input: loser })
}
