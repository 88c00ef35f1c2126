//! Percentiles to a relative error of 1/128: DDSketch, with buckets taken from a float's own bits.
//!
//! A value's bucket is the value rounded to 6 bits after its leading one, so every host agrees on it without a
//! logarithm, and integers up to 128 are exact. Only the buckets in use are kept: at most 64 for each doubling that
//! the values span, which is 1,900 from a microsecond to a quarter of an hour. Buckets are never collapsed, since one
//! wild value would then spoil every answer; the range of a float bounds them at 2^18. Magnitudes below 2^-1022 have
//! an absolute error of 2^-1029 instead.
//!
//! The state is the number of buckets as a varint; then, unless that is zero, the ranks of the least and the greatest
//! value as ordered integers; then for each bucket in ascending order two varints: its distance from the one before
//! (or from the least value's), and its count. A bucket's number is its rank over 2^46.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::DataType;
use hashbrown::HashTable;

use crate::error::{Error, Result};
use crate::fraction::{Fraction, interpolate};
use crate::key::raw_values;
use crate::number::{
    INFINITY_RANK, float_of_rank, float_rank, read_i64, read_length, read_varint, write_i64, write_varint,
};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

const DROPPED_BITS: u32 = 52 - 6;

const MALFORMED: Error = Error::Corrupt("a percentile sketch is malformed");

pub(super) fn build(fraction: Fraction, descending: bool) -> Arc<dyn Aggregate> {
    derive(ApproxPercentile { fraction, descending }, &[DataType::Float64])
}

#[inline]
fn bucket_of(rank: i64) -> i32 {
    let magnitude = rank.abs();
    let rounded = (magnitude + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
    // No finite value rounds to infinity.
    let overflows = rounded == INFINITY_RANK >> DROPPED_BITS && magnitude != INFINITY_RANK;
    ((rounded - i64::from(overflows)) * rank.signum()) as i32
}

#[inline]
fn hash(bucket: i32) -> u64 {
    // An odd factor gives neighbouring buckets distinct low bits, so they do not collide.
    (bucket as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[derive(Clone)]
struct Sketch {
    counts: HashTable<(i32, u64)>,
    least: i64,
    greatest: i64,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { counts: HashTable::new(), least: i64::MAX, greatest: i64::MIN }
    }
}

impl Sketch {
    #[inline]
    fn count(&mut self, bucket: i32, rows: u64) {
        match self.counts.find_mut(hash(bucket), |entry| entry.0 == bucket) {
            Some((_, count)) => *count = count.saturating_add(rows),
            None => drop(self.counts.insert_unique(hash(bucket), (bucket, rows), |entry| hash(entry.0))),
        }
    }

    #[inline]
    fn cover(&mut self, least: i64, greatest: i64) {
        self.least = self.least.min(least);
        self.greatest = self.greatest.max(greatest);
    }

    fn sorted(&self) -> Vec<(i32, u64)> {
        let mut buckets: Vec<_> = self.counts.iter().copied().collect();
        buckets.sort_unstable_by_key(|&(bucket, _)| bucket);
        buckets
    }

    /// Interpolates as `percentile_cont` does, between estimates of the same two values.
    fn percentile(&self, fraction: Fraction, descending: bool) -> Result<Option<f64>> {
        let buckets = self.sorted();
        let rows = buckets.iter().fold(0_u64, |rows, (_, count)| rows.saturating_add(*count));
        let Some(last) = rows.checked_sub(1) else { return Ok(None) };
        let (places, weight) = fraction.between(last);
        let [a, b] = places.map(|place| {
            let place = if descending { last - place } else { place };
            let mut passed = 0_u64;
            let found = buckets.iter().find(|(_, count)| {
                passed = passed.saturating_add(*count);
                passed > place
            });
            float_of_rank(match found {
                _ if place == 0 => self.least,
                Some(&(bucket, _)) if place < last => {
                    (i64::from(bucket) << DROPPED_BITS).clamp(self.least, self.greatest)
                }
                _ => self.greatest,
            })
        });
        Ok(Some(interpolate(a?, b?, weight)))
    }
}

impl State for Sketch {
    fn merge(&mut self, other: &Self) {
        self.cover(other.least, other.greatest);
        other.counts.iter().for_each(|&(bucket, rows)| self.count(bucket, rows));
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.counts.len() as u64, out);
        if !self.counts.is_empty() {
            write_i64(self.least, out);
            write_i64(self.greatest, out);
            let mut last = bucket_of(self.least);
            for (bucket, count) in self.sorted() {
                write_varint(bucket.abs_diff(last).into(), out);
                write_varint(count, out);
                last = bucket;
            }
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        let buckets = read_length(input)?;
        if buckets == 0 {
            return Ok(Self::default());
        }
        let (least, greatest) = (read_i64(input)?, read_i64(input)?);
        float_of_rank(least).and(float_of_rank(greatest))?;
        let (mut bucket, highest) = (bucket_of(least), bucket_of(greatest));
        if least > greatest || buckets - 1 > highest.abs_diff(bucket) as usize {
            return Err(MALFORMED);
        }
        let mut sketch = Self { counts: HashTable::with_capacity(buckets), least, greatest };
        for index in 0..buckets {
            let (step, count) = (read_varint(input)?, read_varint(input)?);
            if (step == 0) != (index == 0) || step > highest.abs_diff(bucket).into() || count == 0 {
                return Err(MALFORMED);
            }
            bucket += step as i32;
            sketch.count(bucket, count);
        }
        if bucket == highest { Ok(sketch) } else { Err(MALFORMED) }
    }

    #[inline]
    fn heap(&self) -> usize {
        self.counts.allocation_size()
    }
}

#[derive(Clone, Debug)]
struct ApproxPercentile {
    fraction: Fraction,
    descending: bool,
}

impl Kernel for ApproxPercentile {
    type State = Sketch;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Sketch>) -> Result<()> {
        let values: &[f64] = &raw_values(&arguments[0]);
        slots.update(rows, |sketch, row| {
            let rank = float_rank(values[row]);
            sketch.cover(rank, rank);
            sketch.count(bucket_of(rank), 1);
        });
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Sketch>>) -> Result<Finished> {
        let values = states.map(|sketch| sketch.borrow().percentile(self.fraction, self.descending));
        let values = values.collect::<Result<Float64Array>>()?;
        Ok(Finished::from(Arc::new(values) as ArrayRef))
    }
}
