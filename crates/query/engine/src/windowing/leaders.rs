use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use headwater_aggregate::{KeyCodec, KeyField, Keys};

use super::synopsis::Synopsis;
use crate::train::TRAIN_ROWS;
use crate::{Result, Score};

/// A group that has left the window, or that fails a condition.
const OUT: u64 = u64::MAX;

/// Finds the groups that may be in a sliding window's top k, at the cost of the groups that changed.
///
/// A group's score is the leading 64 bits of what it is sorted by, so a lower score always sorts earlier. Every group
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
        // Scores are only written, so that no step waits for a cache miss.
        changed.iter().for_each(|&group| self.scores[group as usize] = OUT);
        self.leaders.retain(|&group| self.scores[group as usize] != OUT);
        for groups in changed.chunks(TRAIN_ROWS) {
            let (running, ranks) = ranked(score, synopsis, groups)?;
            for (group, rank) in running.into_iter().zip(ranks) {
                let rank = rank.min(OUT - 1);
                self.scores[group as usize] = rank;
                if rank <= self.cutoff {
                    self.leaders.push(group);
                }
            }
        }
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

/// The groups that are in the running, and their ranks. An expression sees only the groups that reach it in the query,
/// since it may fail on the others.
fn ranked(score: &Score, synopsis: &Synopsis, groups: &[u32]) -> Result<(Vec<u32>, Vec<u64>)> {
    let mut running = synopsis.present_among(groups);
    if running.is_empty() {
        return Ok((running, Vec::new()));
    }
    let expressions = || std::iter::once(&score.value).chain(&score.conditions);
    let mut rows =
        synopsis.some_columns(&running, |column| expressions().any(|used| used.inputs().contains(&column)))?;
    for condition in &score.conditions {
        let passes = condition.test(&rows)?;
        let mut verdicts = passes.iter();
        running.retain(|_| verdicts.next().flatten() == Some(true));
        rows = rows.filter(&passes)?;
    }
    Ok((running, ranks(&score.value.evaluate(&rows)?, &score.order)?))
}

/// A number for each value. A lower one always sorts earlier.
fn ranks(values: &ArrayRef, order: &KeyField) -> Result<Vec<u64>> {
    if let Some(integers) = values.as_primitive_opt::<Int64Type>() {
        let flip = if order.descending { i64::MAX } else { i64::MIN };
        let mut ranks: Vec<u64> = integers.values().iter().map(|value| (value ^ flip) as u64).collect();
        if let Some(nulls) = integers.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| ranks[row] = if order.nulls_first { 0 } else { u64::MAX });
        }
        return Ok(ranks);
    }
    let mut keys = Keys::default();
    KeyCodec::new(vec![order.clone()])?.encode(std::slice::from_ref(values), values.len(), &mut keys)?;
    let leading = |key: &[u8]| key.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte) << (8 * place)).sum();
    Ok(keys.iter().map(leading).collect())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use arrow::datatypes::DataType;

    use super::*;

    #[test]
    fn an_integer_of_a_lower_rank_has_a_lower_key() {
        let values = [None, Some(i64::MIN), Some(-300), Some(-1), Some(0), Some(7), Some(i64::MAX)];
        let column: ArrayRef = Arc::new(Int64Array::from(values.to_vec()));
        for (descending, nulls_first) in [(false, false), (false, true), (true, false), (true, true)] {
            let (order, mut keys) = (KeyField { data_type: DataType::Int64, descending, nulls_first }, Keys::default());
            let mut ranked: Vec<_> = ranks(&column, &order).unwrap().into_iter().zip(0..).collect();
            KeyCodec::new(vec![order]).unwrap().encode(std::slice::from_ref(&column), 7, &mut keys).unwrap();
            ranked.sort_by_key(|&(_, row)| keys.get(row));
            assert!(ranked.is_sorted_by_key(|&(rank, _)| rank), "{ranked:?}");
            assert_eq!(ranked.chunk_by(|a, b| a.0 == b.0).count(), 6, "only NULL ties, with an extreme");
        }
    }
}
