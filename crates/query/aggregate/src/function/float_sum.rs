//! Sums and averages of floats, carried in about twice a double's precision. The order of the rows therefore shows
//! in a result only if they cancel to some 16 digits, or if a partial sum passes the largest double.
//!
//! The state is the number of rows as a varint; then, unless that is zero, the sum and its rounding error as trimmed
//! floats.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::error::Result;
use crate::key::raw_values;
use crate::number::{one_nan, read_trimmed, read_varint, write_trimmed, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

pub(super) fn build(average: bool, argument: &DataType, result: &DataType) -> Option<Arc<dyn Aggregate>> {
    (*result == DataType::Float64).then(|| derive(FloatSum { average }, std::slice::from_ref(argument)))
}

/// Knuth's error-free addition: the rounded sum, and exactly what rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part_of_b = sum - a;
    (sum, (a - (sum - part_of_b)) + (b - part_of_b))
}

#[derive(Clone, Default)]
struct Compensated {
    rows: u64,
    sum: f64,
    /// Means nothing once the sum is not finite.
    error: f64,
}

impl Compensated {
    #[inline]
    fn add(&mut self, rows: u64, value: f64) {
        let (sum, lost) = two_sum(self.sum, value);
        *self = Self { rows: self.rows.saturating_add(rows), sum, error: self.error + lost };
    }

    /// The nearest double to the total, and the rest.
    fn rounded(&self) -> (f64, f64) {
        if self.sum.is_finite() && self.error.is_finite() { two_sum(self.sum, self.error) } else { (self.sum, 0.0) }
    }
}

impl State for Compensated {
    fn merge(&mut self, other: &Self) {
        self.add(other.rows, other.sum);
        self.error += other.error;
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.rows, out);
        if self.rows > 0 {
            let (sum, error) = self.rounded();
            write_trimmed(sum, out);
            write_trimmed(error, out);
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        Ok(match read_varint(input)? {
            0 => Self::default(),
            rows => Self { rows, sum: read_trimmed(input)?, error: read_trimmed(input)? },
        })
    }
}

#[derive(Clone, Debug)]
struct FloatSum {
    average: bool,
}

impl Kernel for FloatSum {
    type State = Compensated;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Compensated>) -> Result<()> {
        let values: &[f64] = &raw_values(&cast(&arguments[0], &DataType::Float64)?);
        slots.update(rows, |total, row| total.add(1, values[row]));
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Compensated>>) -> Result<Finished> {
        let results = states.map(|total| {
            let total = total.borrow();
            let divisor = if self.average { total.rows as f64 } else { 1.0 };
            (total.rows > 0).then(|| one_nan(total.rounded().0 / divisor))
        });
        Ok(Finished::from(Arc::new(results.collect::<Float64Array>()) as ArrayRef))
    }
}
