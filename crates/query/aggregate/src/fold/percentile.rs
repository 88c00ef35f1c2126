//! Exact percentiles.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::compute::{can_cast_types, cast};
use arrow::datatypes::DataType;

use super::{Fold, Folder};
use crate::error::{Error, Result};
use crate::fraction::{Fraction, interpolate};
use crate::key::{KeyCodec, KeyDecoder, KeyField, raw_values};
use crate::state::Finished;

const MISCOUNTED: Error = Error::Corrupt("a group's counts do not add up to its rows");

/// `percentile_cont`, `median` and `percentile_disc`. It keeps at most two values of a group.
#[derive(Clone, Debug)]
pub struct Percentile {
    fraction: Fraction,
    continuous: bool,
    codec: KeyCodec,
    result: DataType,
}

impl Percentile {
    /// The values come as keys of `field`; if that is descending, `fraction` counts from the top. A `continuous`
    /// percentile interpolates between two numbers as Float64, and a discrete one picks a value of any type. Either
    /// is then cast to `result`.
    pub fn new(fraction: f64, continuous: bool, field: KeyField, result: DataType) -> Result<Self> {
        let argument = &field.data_type;
        let supported = match continuous {
            true => (argument.is_numeric() || argument.is_null()) && result.is_numeric(),
            false => can_cast_types(argument, &result),
        };
        if !supported {
            return Err(Error::Unsupported(format!("this percentile of {argument} as {result}")));
        }
        Ok(Self { fraction: Fraction::new(fraction)?, continuous, codec: KeyCodec::new(vec![field])?, result })
    }
}

impl Fold for Percentile {
    fn folder(&self) -> Box<dyn Folder> {
        let picked = self.codec.decoder();
        Box::new(Picker { percentile: self.clone(), picked, weights: Vec::new(), wanted: Vec::new(), left: 0 })
    }
}

struct Picker {
    percentile: Percentile,
    /// For each group its value, or if continuous the two that it lies between.
    picked: KeyDecoder,
    /// For each group of a continuous percentile, how far it lies toward the second value.
    weights: Vec<f64>,
    /// For each value of this group that is still to be picked, how many rows come after it. The next is last.
    wanted: Vec<u64>,
    /// The rows of this group that are still to come.
    left: u64,
}

impl Folder for Picker {
    fn begin(&mut self, rows: u64) -> Result<()> {
        if self.left > 0 {
            return Err(MISCOUNTED);
        }
        let Percentile { fraction, continuous, .. } = self.percentile;
        let last = rows.saturating_sub(1);
        if continuous {
            let ([first, second], weight) = fraction.between(last);
            self.weights.push(weight);
            self.wanted.extend([last - second, last - first]);
        } else {
            self.wanted.push(last - fraction.place(rows));
        }
        if rows == 0 {
            self.wanted.drain(..).for_each(|_| self.picked.push_null());
        }
        self.left = rows;
        Ok(())
    }

    fn push(&mut self, value: &[u8], count: u64) -> Result<()> {
        self.left = self.left.checked_sub(count).ok_or(MISCOUNTED)?;
        while self.wanted.pop_if(|after| *after >= self.left).is_some() {
            self.picked.push(value)?;
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.picked.size() + 8 * (self.weights.capacity() + self.wanted.capacity())
    }

    fn finish(&mut self) -> Result<Finished> {
        let (picked, weights) = (self.picked.finish(), std::mem::take(&mut self.weights));
        self.wanted.clear();
        if std::mem::take(&mut self.left) > 0 {
            return Err(MISCOUNTED);
        }
        let mut exact = picked?.remove(0);
        if self.percentile.continuous {
            let floats = cast(&exact, &DataType::Float64)?;
            let values = raw_values::<f64>(&floats);
            let groups = values.as_chunks::<2>().0.iter().zip(weights).enumerate();
            let results =
                groups.map(|(group, (&[a, b], weight))| floats.is_valid(2 * group).then(|| interpolate(a, b, weight)));
            exact = Arc::new(results.collect::<Float64Array>()) as ArrayRef;
        }
        let values = cast(&exact, &self.percentile.result)?;
        Ok(Finished {
            overflows: values.logical_null_count().saturating_sub(exact.logical_null_count()) as u64,
            values,
        })
    }
}
