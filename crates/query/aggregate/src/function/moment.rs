//! Variance, covariance, correlation and linear regression, all from one state of means and co-moments that merges
//! by the formula of Chan, Golub and LeVeque.
//!
//! The state is the number of rows as a varint; then, unless that is zero, trimmed floats: the mean of x and its sum
//! of squared deviations. A function of two arguments goes on with the same of y, and the sum of the deviations'
//! products.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::DataType;

use super::count;
use crate::error::Result;
use crate::key::raw_values;
use crate::number::{one_nan, read_trimmed, read_varint, write_trimmed, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

/// A statistic of second order. The variances and standard deviations take `(x)`, and the others `(y, x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    VarSamp,
    VarPop,
    StddevSamp,
    StddevPop,
    CovarSamp,
    CovarPop,
    Corr,
    RegrSlope,
    RegrIntercept,
    /// Gives Int64 or UInt64, where the others give Float64.
    RegrCount,
    RegrR2,
    RegrAvgX,
    RegrAvgY,
    RegrSxx,
    RegrSyy,
    RegrSxy,
}

pub(super) fn build(moment: Moment, arguments: &[DataType], result: &DataType) -> Option<Arc<dyn Aggregate>> {
    use DataType::Float64;
    let single = matches!(moment, Moment::VarSamp | Moment::VarPop | Moment::StddevSamp | Moment::StddevPop);
    match (arguments, result) {
        ([_, _], _) if moment == Moment::RegrCount => count::build(arguments, result),
        ([Float64], Float64) if single => Some(derive(Statistic::<false>(moment), arguments)),
        ([Float64, Float64], Float64) if !single => Some(derive(Statistic::<true>(moment), arguments)),
        _ => None,
    }
}

/// One variable's mean, and the sum of its squared deviations from that.
#[derive(Clone, Copy, Default)]
struct Spread {
    mean: f64,
    squares: f64,
}

impl Spread {
    fn of(value: f64) -> Self {
        Self { mean: value, squares: if value.is_finite() { 0.0 } else { f64::NAN } }
    }

    /// Takes in `other`, which has `share` of the rows, and returns the distance between the means.
    #[inline]
    fn merge(&mut self, other: Self, share: f64, weight: f64) -> f64 {
        let distance = other.mean - self.mean;
        self.mean = match distance.is_finite() {
            true => self.mean + distance * share,
            false => self.mean * (1.0 - share) + other.mean * share,
        };
        self.squares += other.squares + distance * distance * weight;
        distance
    }
}

/// Without `PAIRED`, only `x` is kept up.
#[derive(Clone, Default)]
struct Moments<const PAIRED: bool> {
    rows: u64,
    x: Spread,
    y: Spread,
    products: f64,
}

impl<const PAIRED: bool> State for Moments<PAIRED> {
    #[inline]
    fn merge(&mut self, other: &Self) {
        if self.rows == 0 {
            *self = other.clone();
        } else if other.rows > 0 {
            let rows = self.rows.saturating_add(other.rows);
            let share = other.rows as f64 / rows as f64;
            let weight = self.rows as f64 * share;
            let across = self.x.merge(other.x, share, weight);
            if PAIRED {
                self.products += other.products + across * self.y.merge(other.y, share, weight) * weight;
            }
            self.rows = rows;
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.rows, out);
        if self.rows > 0 {
            let all = [self.x.mean, self.x.squares, self.y.mean, self.y.squares, self.products];
            all[..if PAIRED { 5 } else { 2 }].iter().for_each(|&value| write_trimmed(value, out));
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        let mut state = Self { rows: read_varint(input)?, ..Self::default() };
        if state.rows > 0 {
            state.x = Spread { mean: read_trimmed(input)?, squares: read_trimmed(input)? };
            if PAIRED {
                state.y = Spread { mean: read_trimmed(input)?, squares: read_trimmed(input)? };
                state.products = read_trimmed(input)?;
            }
        }
        Ok(state)
    }
}

impl<const PAIRED: bool> Moments<PAIRED> {
    /// NULL where DataFusion's function of the same name is.
    fn statistic(&self, moment: Moment) -> Option<f64> {
        let &Self { rows, x, y, products } = self;
        if rows == 0 {
            return None;
        }
        let n = rows as f64;
        let sample = |sum: f64| (rows > 1).then(|| sum / (n - 1.0));
        let slope = (rows > 1 && x.squares != 0.0).then(|| products / x.squares);
        let correlation = (slope.is_some() && y.squares != 0.0).then(|| {
            // One root rounds less than two, so that a perfect line gives 1, but the product may be out of range.
            let both = x.squares * y.squares;
            let scale = if both.is_normal() { both.sqrt() } else { x.squares.sqrt() * y.squares.sqrt() };
            (products / scale).clamp(-1.0, 1.0)
        });
        match moment {
            Moment::VarSamp => sample(x.squares),
            Moment::StddevSamp => sample(x.squares).map(f64::sqrt),
            Moment::VarPop | Moment::StddevPop if rows == 1 => Some(0.0),
            Moment::VarPop => Some(x.squares / n),
            Moment::StddevPop => Some((x.squares / n).sqrt()),
            Moment::CovarSamp => sample(products),
            Moment::CovarPop => Some(products / n),
            Moment::Corr => match (x.mean.is_nan(), y.mean.is_nan()) {
                (true, true) => Some(f64::NAN),
                (false, false) => correlation,
                _ => None,
            },
            Moment::RegrSlope => slope,
            Moment::RegrIntercept => slope.map(|slope| y.mean - slope * x.mean),
            Moment::RegrCount => Some(n),
            Moment::RegrR2 => correlation.map(|correlation| correlation * correlation),
            Moment::RegrAvgX => Some(x.mean),
            Moment::RegrAvgY => Some(y.mean),
            Moment::RegrSxx => Some(x.squares),
            Moment::RegrSyy => Some(y.squares),
            Moment::RegrSxy => Some(products),
        }
    }
}

#[derive(Clone, Debug)]
struct Statistic<const PAIRED: bool>(Moment);

impl<const PAIRED: bool> Kernel for Statistic<PAIRED> {
    type State = Moments<PAIRED>;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Self::State>) -> Result<()> {
        let ys: &[f64] = &raw_values(&arguments[0]);
        let xs: &[f64] = &raw_values(&arguments[usize::from(PAIRED)]);
        slots.update(rows, |moments, row| {
            let (x, y) = (Spread::of(xs[row]), Spread::of(ys[row]));
            moments.merge(&Moments { rows: 1, x, y, products: x.squares * y.squares });
        });
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Self::State>>) -> Result<Finished> {
        let results = states.map(|moments| moments.borrow().statistic(self.0).map(one_nan));
        Ok(Finished::from(Arc::new(results.collect::<Float64Array>()) as ArrayRef))
    }
}
