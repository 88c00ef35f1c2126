//! One number for how much a job sheds, whether at random, by value or by window.

use serde::{Deserialize, Serialize};

use crate::Rank;

/// A result's utility, in hundredths. Without a value graph, every result is at the top.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Level(u8);

impl Level {
    /// As a floor, it keeps everything.
    pub const BOTTOM: Self = Self(0);
    pub const TOP: Self = Self(100);
    /// As a floor, it keeps nothing.
    pub const ABOVE_ALL: Self = Self(101);

    pub(crate) fn of(utility: f64) -> Self {
        Self((utility * 100.0).round() as u8).min(Self::TOP)
    }

    pub fn hundredths(self) -> u8 {
        self.0
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    fn utility(self) -> f64 {
        f64::from(self.0) / 100.0
    }
}

/// How deep a drop cuts: all of the levels below some level, and a share of that one.
///
/// A deeper drop sheds all that a shallower one does. So whatever the most loaded host keeps, every host keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Depth(f64);

impl Depth {
    const NONE: Self = Self(0.0);

    /// The least level that is kept, of something of this rank.
    pub fn floor(self, rank: Rank) -> Level {
        Level((self.0 - rank.fraction()).ceil() as u8).min(Level::ABOVE_ALL)
    }
}

/// How a job's recent rows are spread over the levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram([f64; Level::ABOVE_ALL.0 as usize]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0.0; _])
    }
}

impl FromIterator<Level> for Histogram {
    fn from_iter<Levels: IntoIterator<Item = Level>>(levels: Levels) -> Self {
        let mut rows = Self::default();
        levels.into_iter().for_each(|level| rows.0[usize::from(level.min(Level::TOP).0)] += 1.0);
        rows
    }
}

impl Histogram {
    /// Adds newer rows, against which those so far count by `weight`.
    pub fn blend(&mut self, weight: f64, newer: &Self) {
        self.0.iter_mut().zip(newer.0).for_each(|(rows, more)| *rows = *rows * weight + more);
    }

    /// The depth that sheds a share of the rows, and the share of their value that it keeps.
    pub fn cut(&self, share: f64) -> (Depth, f64) {
        let rows: f64 = self.0.iter().sum();
        if share <= 0.0 {
            return (Depth::NONE, 1.0);
        } else if share >= 1.0 {
            return (Depth(Level::ABOVE_ALL.0.into()), 0.0);
        } else if rows == 0.0 {
            return (Depth(f64::from(Level::TOP.0) + share), 1.0 - share);
        }
        let (mut left, mut depth, mut lost, mut value) = (share * rows, Depth::NONE, 0.0, 0.0);
        for (level, &count) in (0..).zip(&self.0) {
            let taken = left.min(count);
            if taken > 0.0 {
                (left, depth) = (left - taken, Depth(f64::from(level) + taken / count));
            }
            (lost, value) = (lost + taken * Level(level).utility(), value + count * Level(level).utility());
        }
        (depth, if value > 0.0 { 1.0 - lost / value } else { 1.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_takes_the_least_valuable_rows_first() {
        let cheap = Level::of(0.25);
        let rows = Histogram::from_iter([cheap, cheap, cheap, cheap, Level::TOP]);
        for (share, value, kept_cheap, kept_dear) in
            [(0.0, 1.0, 1000, 1000), (0.4, 0.75, 500, 1000), (0.9, 0.25, 0, 500), (1.0, 0.0, 0, 0)]
        {
            let (depth, kept_value) = rows.cut(share);
            let kept = |level| (0..1000).filter(|&row| level >= depth.floor(Rank::nth(row, 7))).count();
            assert_eq!(kept_value, value);
            assert!(kept(cheap).abs_diff(kept_cheap) <= 2 && kept(Level::TOP).abs_diff(kept_dear) <= 2, "{share}");
        }
    }
}
