//! Results that are whole numbers underneath: integers, durations and decimals.

use std::ops::RangeInclusive;

use arrow::array::{ArrayData, NullBufferBuilder, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;

use crate::error::Result;
use crate::state::Finished;

/// One group's result.
pub(super) enum Outcome {
    Null,
    Value(i128),
    Overflow,
}

/// A result type, and the values that fit it.
#[derive(Clone, Debug)]
pub(super) struct Whole {
    data_type: DataType,
    range: RangeInclusive<i128>,
    width: usize,
}

impl Whole {
    pub(super) fn new(data_type: &DataType) -> Option<Self> {
        let width = data_type.primitive_width()?;
        let range = match data_type {
            DataType::Decimal32(digits, _) | DataType::Decimal64(digits, _) | DataType::Decimal128(digits, _) => {
                let most = 10_i128.checked_pow(u32::from(*digits))? - 1;
                -most..=most
            }
            _ if data_type.is_unsigned_integer() => 0..=(1 << (8 * width)) - 1,
            _ if data_type.is_signed_integer() || matches!(data_type, DataType::Duration(_)) => {
                -(1 << (8 * width - 1))..=(1 << (8 * width - 1)) - 1
            }
            _ => return None,
        };
        Some(Self { data_type: data_type.clone(), range, width })
    }

    /// The type of a count.
    pub(super) fn count(data_type: &DataType) -> Option<Self> {
        Self::new(data_type).filter(|_| matches!(data_type, DataType::Int64 | DataType::UInt64))
    }

    pub(super) fn finish(&self, outcomes: impl Iterator<Item = Outcome>) -> Result<Finished> {
        let (mut nulls, mut overflows) = (NullBufferBuilder::new(outcomes.size_hint().0), 0);
        let values = outcomes.map(
            #[inline(always)]
            |outcome| match outcome {
                Outcome::Value(value) if self.range.contains(&value) => {
                    nulls.append_non_null();
                    value
                }
                outcome => {
                    overflows += u64::from(!matches!(outcome, Outcome::Null));
                    nulls.append_null();
                    0
                }
            },
        );
        let values = match self.width {
            16 => Buffer::from_vec(values.collect()),
            8 => Buffer::from_vec(values.map(|value| value as u64).collect()),
            width => values.flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect::<Buffer>(),
        };
        let data = ArrayData::builder(self.data_type.clone()).len(nulls.len()).nulls(nulls.finish());
        Ok(Finished { values: make_array(data.add_buffer(values).align_buffers(true).build()?), overflows })
    }
}
