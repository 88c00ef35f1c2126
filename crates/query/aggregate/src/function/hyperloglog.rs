//! Counting distinct values in at most 16 KiB: HyperLogLog, with the improved estimator of Otmar Ertl.
//!
//! A value's hash is the unseeded 64-bit XXH3 of its ascending key. The *rank* of some bits is one more than their
//! leading zeros. Up to 2,048 distinct *coupons* are kept as they are: the hash's top 26 bits, above 6 bits with the
//! rank of the other 38. Beyond that there are 2^14 registers: the hash's top 14 bits choose one, and it holds the
//! highest rank of the other 50.
//!
//! The state starts with a varint. Up to 2,048 it counts coupons, which follow in ascending order as varints of the
//! difference from the one before. After 2,049 come the registers, four to a little-endian number of three bytes.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use xxhash_rust::xxh3::xxh3_64;

use super::whole::{Outcome, Whole};
use crate::error::{Error, Result};
use crate::key::{KeyCodec, KeyField, Keys};
use crate::number::{read_bytes, read_length, read_varint, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const HIGHEST_RANK: usize = 64 - INDEX_BITS as usize + 1;
const RANK_BITS: u32 = 6;
const RANK_MASK: u32 = (1 << RANK_BITS) - 1;
const PREFIX_BITS: u32 = 32 - RANK_BITS;
const MOST_COUPONS: usize = 2048;
const DENSE: usize = MOST_COUPONS + 1;

const MALFORMED: Error = Error::Corrupt("a distinct-count sketch is malformed");

pub(super) fn build(arguments: &[DataType], result: &DataType) -> Option<Arc<dyn Aggregate>> {
    let codec = KeyCodec::new(arguments.iter().cloned().map(KeyField::ascending).collect()).ok()?;
    Some(derive(ApproxDistinct { codec, result: Whole::count(result)? }, arguments))
}

type Registers = [u8; REGISTERS];

#[derive(Clone)]
enum Sketch {
    /// In ascending order.
    Coupons(Vec<u32>),
    Registers(Box<Registers>),
}

impl Default for Sketch {
    fn default() -> Self {
        Self::Coupons(Vec::new())
    }
}

#[inline]
fn coupon(hash: u64) -> u32 {
    let rank = (hash << PREFIX_BITS | 1 << (PREFIX_BITS - 1)).leading_zeros() + 1;
    (hash >> 32) as u32 & !RANK_MASK | rank
}

#[inline]
fn redeem(coupon: u32, registers: &mut Registers) {
    let rank = match (coupon & !RANK_MASK) << INDEX_BITS {
        0 => PREFIX_BITS - INDEX_BITS + (coupon & RANK_MASK),
        rest_of_prefix => rest_of_prefix.leading_zeros() + 1,
    };
    let register = &mut registers[(coupon >> (32 - INDEX_BITS)) as usize];
    *register = (*register).max(rank as u8);
}

impl Sketch {
    #[inline]
    fn add(&mut self, coupon: u32) {
        match self {
            Self::Registers(registers) => redeem(coupon, registers),
            Self::Coupons(coupons) => match coupons.binary_search(&coupon) {
                Ok(_) => {}
                Err(place) if coupons.len() < MOST_COUPONS => coupons.insert(place, coupon),
                Err(_) => *self = Self::redeemed(coupons.iter().chain([&coupon]), Box::new([0; REGISTERS])),
            },
        }
    }

    #[cold]
    fn redeemed<'a>(coupons: impl IntoIterator<Item = &'a u32>, mut registers: Box<Registers>) -> Self {
        coupons.into_iter().for_each(|&coupon| redeem(coupon, &mut registers));
        Self::Registers(registers)
    }

    fn estimate(&self) -> u64 {
        let registers = match self {
            // Two values share a coupon once in 200 million pairs, which is too seldom to correct for.
            Self::Coupons(coupons) => return coupons.len() as u64,
            Self::Registers(registers) => registers,
        };
        let mut counts = [0_u32; HIGHEST_RANK + 1];
        registers.iter().for_each(|&rank| counts[usize::from(rank)] += 1);
        let m = REGISTERS as f64;
        let saturated = m * tau(1.0 - f64::from(counts[HIGHEST_RANK]) / m);
        let middle = counts[1..HIGHEST_RANK].iter().rfold(saturated, |sum, &count| (sum + f64::from(count)) / 2.0);
        let sum = middle + m * sigma(f64::from(counts[0]) / m);
        // There were more coupons than fit, and a count should not fall as values are added.
        ((m * m / (2.0 * std::f64::consts::LN_2 * sum)).round() as u64).max(DENSE as u64)
    }
}

/// The correction for the share `x` of registers that are empty: x + Σ x^(2^k) 2^(k-1).
fn sigma(mut x: f64) -> f64 {
    let (mut sum, mut weight) = (x, 1.0);
    for _ in 0..32 {
        x *= x;
        sum += x * weight;
        weight *= 2.0;
    }
    sum
}

/// The correction for the share `1 - x` of registers that are full: (1 - x - Σ (1 - x^(2^-k))² 2^-k) / 3.
fn tau(mut x: f64) -> f64 {
    let (mut sum, mut weight) = (1.0 - x, 1.0);
    for _ in 0..32 {
        x = x.sqrt();
        weight /= 2.0;
        sum -= (1.0 - x) * (1.0 - x) * weight;
    }
    sum / 3.0
}

fn union(a: &[u32], b: &[u32]) -> Vec<u32> {
    let mut all = Vec::with_capacity(a.len() + b.len());
    let (mut i, mut j) = (0, 0);
    while let (Some(&x), Some(&y)) = (a.get(i), b.get(j)) {
        all.push(x.min(y));
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    all.extend_from_slice(&a[i..]);
    all.extend_from_slice(&b[j..]);
    all
}

impl State for Sketch {
    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Registers(ours), Self::Registers(theirs)) => {
                ours.iter_mut().zip(theirs.iter()).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
            }
            (Self::Registers(ours), Self::Coupons(theirs)) => theirs.iter().for_each(|&coupon| redeem(coupon, ours)),
            (Self::Coupons(ours), Self::Registers(theirs)) => *self = Self::redeemed(&*ours, theirs.clone()),
            (Self::Coupons(ours), Self::Coupons(theirs)) => {
                *ours = union(ours, theirs);
                if ours.len() > MOST_COUPONS {
                    *self = Self::redeemed(&*ours, Box::new([0; REGISTERS]));
                }
            }
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Coupons(coupons) => {
                write_varint(coupons.len() as u64, out);
                let mut last = 0;
                for &coupon in coupons {
                    write_varint((coupon - last).into(), out);
                    last = coupon;
                }
            }
            Self::Registers(registers) => {
                write_varint(DENSE as u64, out);
                for four in registers.as_chunks::<4>().0 {
                    let packed = four.iter().rfold(0, |packed, &rank| packed << RANK_BITS | u32::from(rank));
                    out.extend_from_slice(&packed.to_le_bytes()[..3]);
                }
            }
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        match read_length(input)? {
            length @ ..DENSE => {
                let (mut coupons, mut last) = (Vec::with_capacity(length), 0_u32);
                for _ in 0..length {
                    let step = u32::try_from(read_varint(input)?).ok().filter(|&step| step > 0);
                    let coupon = step.and_then(|step| last.checked_add(step));
                    let ranks = 1..=64 - PREFIX_BITS + 1;
                    last = coupon.filter(|coupon| ranks.contains(&(coupon & RANK_MASK))).ok_or(MALFORMED)?;
                    coupons.push(last);
                }
                Ok(Self::Coupons(coupons))
            }
            DENSE => {
                let packed = read_bytes(input, REGISTERS / 4 * 3)?.as_chunks::<3>().0;
                let mut registers = Box::new([0; REGISTERS]);
                for (four, &[a, b, c]) in registers.as_chunks_mut::<4>().0.iter_mut().zip(packed) {
                    let packed = u32::from_le_bytes([a, b, c, 0]);
                    *four = [0, 1, 2, 3].map(|place| (packed >> (RANK_BITS * place) & RANK_MASK) as u8);
                }
                let highest = registers.iter().fold(0, |highest, &rank| rank.max(highest));
                if usize::from(highest) > HIGHEST_RANK { Err(MALFORMED) } else { Ok(Self::Registers(registers)) }
            }
            _ => Err(MALFORMED),
        }
    }

    #[inline]
    fn heap(&self) -> usize {
        match self {
            Self::Coupons(coupons) => size_of::<u32>() * coupons.capacity(),
            Self::Registers(_) => REGISTERS,
        }
    }
}

#[derive(Clone, Debug)]
struct ApproxDistinct {
    codec: KeyCodec,
    result: Whole,
}

impl Kernel for ApproxDistinct {
    type State = Sketch;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Sketch>) -> Result<()> {
        let mut keys = Keys::new();
        self.codec.encode(arguments, rows.len(), &mut keys)?;
        slots.update(rows, |sketch, row| sketch.add(coupon(xxh3_64(keys.get(row)))));
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Sketch>>) -> Result<Finished> {
        self.result.finish(states.map(|sketch| Outcome::Value(sketch.borrow().estimate().into())))
    }
}
