use arrow::array::{Array, BooleanArray};
use headwater_aggregate::{KeyCodec, Keys};

use super::synopsis::Synopsis;
use crate::train::TRAIN_ROWS;
use crate::{Result, Score};

/// A group that has left the window, or that fails a condition.
const OUT: u64 = u64::MAX;

/// Finds the groups that may be in a sliding window's top k, at the cost of the groups that changed.
///
/// A group's score is the first eight bytes of its sort key, so a lower score always sorts earlier. Every group
/// that scores at most `cutoff` is a leader. While k or more do, no other group can be in the top k. The sort
/// that follows orders the candidates exactly, and breaks their ties.
pub(super) struct Leaders {
    scores: Vec<u64>,
    cutoff: u64,
    leaders: Vec<u32>,
}

impl Default for Leaders {
    fn default() -> Self {
        Self { scores: Vec::new(), cutoff: OUT - 1, leaders: Vec::new() }
    }
}

impl Leaders {
    pub(super) fn size(&self) -> usize {
        self.scores.capacity() * size_of::<u64>() + self.leaders.capacity() * size_of::<u32>()
    }

    /// Scores the changed groups again, and gives a superset of the top k.
    pub(super) fn update(&mut self, score: &Score, synopsis: &Synopsis, changed: &[u32]) -> Result<Vec<u32>> {
        self.scores.resize(synopsis.groups(), OUT);
        for groups in changed.chunks(TRAIN_ROWS) {
            for (&group, new) in groups.iter().zip(scores_of(score, synopsis, groups)?) {
                let old = std::mem::replace(&mut self.scores[group as usize], new);
                if new <= self.cutoff && old > self.cutoff {
                    self.leaders.push(group);
                }
            }
        }
        self.leaders.retain(|&group| self.scores[group as usize] <= self.cutoff);
        // Spare leaders let some fall behind without a look at every group.
        let spare = score.keep.saturating_mul(2).saturating_add(64);
        if self.leaders.len() < score.keep && self.cutoff < OUT - 1 {
            self.cutoff = OUT - 1;
            self.leaders = (0..self.scores.len() as u32).filter(|&group| self.scores[group as usize] != OUT).collect();
        }
        if self.leaders.len() > spare.saturating_mul(2) {
            self.cutoff = self.score_at(spare);
            self.leaders.retain(|&group| self.scores[group as usize] <= self.cutoff);
        }
        let last_kept = self.score_at(score.keep.saturating_sub(1));
        let mut candidates = self.leaders.clone();
        candidates.retain(|&group| self.scores[group as usize] <= last_kept);
        Ok(candidates)
    }

    /// The score at a place among the leaders, counted from 0.
    fn score_at(&mut self, place: usize) -> u64 {
        if place >= self.leaders.len() {
            return self.cutoff;
        }
        let (_, &mut group, _) = self.leaders.select_nth_unstable_by_key(place, |&group| self.scores[group as usize]);
        self.scores[group as usize]
    }
}

fn scores_of(score: &Score, synopsis: &Synopsis, groups: &[u32]) -> Result<Vec<u64>> {
    let expressions = || std::iter::once(&score.value).chain(&score.conditions);
    let rows = synopsis.some_columns(groups, |column| expressions().any(|used| used.inputs().contains(&column)))?;
    let mut keys = Keys::default();
    KeyCodec::new(vec![score.order.clone()])?.encode(&[score.value.evaluate(&rows)?], rows.len, &mut keys)?;
    let conditions: Vec<BooleanArray> =
        score.conditions.iter().map(|condition| condition.test(&rows)).collect::<Result<_>>()?;
    let scores = groups.iter().zip(keys.iter()).enumerate().map(|(row, (&group, key))| {
        let passes = |condition: &BooleanArray| condition.is_valid(row) && condition.value(row);
        let leading = key.iter().take(8).enumerate().map(|(place, &byte)| u64::from(byte) << (56 - 8 * place));
        if synopsis.is_present(group) && conditions.iter().all(passes) {
            leading.sum::<u64>().min(OUT - 1)
        } else {
            OUT
        }
    });
    Ok(scores.collect())
}
