//! Sums and averages of integers, durations and decimals.
//!
//! The sum is twice as wide as a value, so fewer than 2^64 rows cannot overflow it. The state is the number of rows
//! as a varint; then, unless that is zero, the sum as an ordered integer. A sum of 128-bit decimals is two of those:
//! its low half as a signed number, then what is left of its high half.

use std::borrow::Borrow;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{ArrowNativeTypeOp, DataType, i256};

use super::whole::{Outcome, Whole};
use crate::error::Result;
use crate::key::{Layout, integers, raw_values};
use crate::number::{read_flipped_i128, read_varint, write_i128, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

pub(super) fn build(average: bool, argument: &DataType, result: &DataType) -> Option<Arc<dyn Aggregate>> {
    let is_duration = |data_type: &DataType| matches!(data_type, DataType::Duration(_));
    if (is_duration(argument) || is_duration(result)) && argument != result {
        return None;
    }
    Whole::new(argument)?;
    let output = match (average, result) {
        (true, DataType::Float64) => Output::FloatAverage { unit: 10_f64.powi(scale(argument)) },
        (true, _) => {
            let finer = u32::try_from(scale(result) - scale(argument)).ok()?;
            Output::Average { result: Whole::new(result)?, factor: i256::from(10).checked_pow(finer)? }
        }
        (false, _) if scale(result) == scale(argument) => Output::Sum(Whole::new(result)?),
        (false, _) => return None,
    };
    let arguments = std::slice::from_ref(argument);
    Some(match Layout::of(argument).ok()? {
        input @ Layout::I128 => derive(ExactSum::<i256> { input, output, width: PhantomData }, arguments),
        input => derive(ExactSum::<i128> { input, output, width: PhantomData }, arguments),
    })
}

fn scale(data_type: &DataType) -> i32 {
    match data_type {
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
            i32::from(*scale)
        }
        _ => 0,
    }
}

/// An integer that holds a sum.
trait Wide: ArrowNativeTypeOp + Debug {
    fn of(value: i128) -> Self;
    fn widest(self) -> i256;
    fn write(self, out: &mut Vec<u8>);
    fn read(input: &mut &[u8]) -> Result<Self>;
}

impl Wide for i128 {
    fn of(value: i128) -> Self {
        value
    }

    fn widest(self) -> i256 {
        i256::from_i128(self)
    }

    fn write(self, out: &mut Vec<u8>) {
        write_i128(self, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        read_flipped_i128(input, 0)
    }
}

impl Wide for i256 {
    fn of(value: i128) -> Self {
        Self::from_i128(value)
    }

    fn widest(self) -> i256 {
        self
    }

    fn write(self, out: &mut Vec<u8>) {
        let low = self.as_i128();
        write_i128(low, out);
        write_i128(self.wrapping_sub(Self::from_i128(low)).to_parts().1, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        let low = Self::from_i128(read_flipped_i128(input, 0)?);
        Ok(low.wrapping_add(Self::from_parts(0, read_flipped_i128(input, 0)?)))
    }
}

#[derive(Clone, Default)]
struct Total<W> {
    rows: u64,
    sum: W,
}

impl<W: Wide> State for Total<W> {
    const SUBTRACT: Option<fn(&mut Self, &Self)> = Some(|total, part| {
        total.rows = total.rows.wrapping_sub(part.rows);
        total.sum = total.sum.sub_wrapping(part.sum);
    });

    fn merge(&mut self, other: &Self) {
        self.rows = self.rows.wrapping_add(other.rows);
        self.sum = self.sum.add_wrapping(other.sum);
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.rows, out);
        if self.rows > 0 {
            self.sum.write(out);
        }
    }

    #[inline]
    fn read(input: &mut &[u8]) -> Result<Self> {
        let rows = read_varint(input)?;
        Ok(Self { rows, sum: if rows > 0 { W::read(input)? } else { W::ZERO } })
    }
}

#[derive(Clone, Debug)]
enum Output {
    Sum(Whole),
    /// `factor` takes the argument's scale to the result's.
    Average {
        result: Whole,
        factor: i256,
    },
    /// `unit` is what stands for 1 in the argument.
    FloatAverage {
        unit: f64,
    },
}

#[derive(Clone, Debug)]
struct ExactSum<W> {
    input: Layout,
    output: Output,
    width: PhantomData<W>,
}

impl<W: Wide> Kernel for ExactSum<W> {
    type State = Total<W>;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Total<W>>) -> Result<()> {
        fn add<W: Wide>(values: &[impl Copy + Into<i128>], rows: &Rows, slots: &mut Slots<Total<W>>) {
            slots.update(rows, |total, row| total.merge(&Total { rows: 1, sum: W::of(values[row].into()) }));
        }
        match self.input {
            Layout::Integer(integer) => add(&integers(&arguments[0], integer), rows, slots),
            Layout::U64 => add(&raw_values::<u64>(&arguments[0]), rows, slots),
            _ => add(&raw_values::<i128>(&arguments[0]), rows, slots),
        }
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Total<W>>>) -> Result<Finished> {
        let totals = states.map(|total| match total.borrow() {
            Total { rows: 0, .. } => None,
            Total { rows, sum } => Some((*rows, sum.widest())),
        });
        let outcome = |value: Option<i256>| value.and_then(i256::to_i128).map_or(Outcome::Overflow, Outcome::Value);
        match &self.output {
            Output::Sum(result) => {
                result.finish(totals.map(|total| total.map_or(Outcome::Null, |(_, sum)| outcome(Some(sum)))))
            }
            Output::Average { result, factor } => result.finish(totals.map(|total| {
                let Some((rows, sum)) = total else { return Outcome::Null };
                outcome(sum.checked_mul(*factor).and_then(|sum| sum.checked_div(i256::from_i128(rows.into()))))
            })),
            Output::FloatAverage { unit } => {
                let averages = totals.map(|total| total.map(|(rows, sum)| to_float(sum) / (rows as f64 * unit)));
                Ok(Finished::from(Arc::new(averages.collect::<Float64Array>()) as ArrayRef))
            }
        }
    }
}

fn to_float(sum: i256) -> f64 {
    let (low, high) = sum.to_parts();
    sum.to_i128().map_or_else(|| high as f64 * 2_f64.powi(128) + low as f64, |sum| sum as f64)
}
