//! The least or greatest of values that fit a word.
//!
//! The state is 0x00 for no rows, or else the value as an ordered integer. A float is its rank.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use crate::error::Result;
use crate::key::{Integer, KeyCodec, KeyField, Layout, integers, raw_values, write_float};
use crate::number::{float_rank, read_i64, write_i64};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

pub(super) fn build(greatest: bool, argument: &DataType) -> Option<Arc<dyn Aggregate>> {
    let integer = match (Layout::of(argument).ok()?, argument) {
        (_, DataType::Dictionary(..)) => return None,
        (_, DataType::Float64) => None,
        (Layout::Integer(integer), _) => Some(integer),
        _ => return None,
    };
    let codec = KeyCodec::new(vec![KeyField::ascending(argument.clone())]).ok()?;
    let arguments = std::slice::from_ref(argument);
    Some(match greatest {
        true => derive(Extreme::<true> { integer, codec }, arguments),
        false => derive(Extreme::<false> { integer, codec }, arguments),
    })
}

#[derive(Clone)]
struct Best<const GREATEST: bool> {
    /// Starts as the value that loses to every other, so that a merge needs no branch.
    value: i64,
    seen: bool,
}

impl<const GREATEST: bool> Default for Best<GREATEST> {
    fn default() -> Self {
        Self { value: if GREATEST { i64::MIN } else { i64::MAX }, seen: false }
    }
}

impl<const GREATEST: bool> State for Best<GREATEST> {
    fn merge(&mut self, other: &Self) {
        self.value = if GREATEST { self.value.max(other.value) } else { self.value.min(other.value) };
        self.seen |= other.seen;
    }

    fn write(&self, out: &mut Vec<u8>) {
        if self.seen { write_i64(self.value, out) } else { out.push(0) }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        if let [0, rest @ ..] = *input {
            *input = rest;
            return Ok(Self::default());
        }
        Ok(Self { value: read_i64(input)?, seen: true })
    }
}

#[derive(Clone, Debug)]
struct Extreme<const GREATEST: bool> {
    /// How the argument lies in memory, unless it is a Float64.
    integer: Option<Integer>,
    codec: KeyCodec,
}

impl<const GREATEST: bool> Kernel for Extreme<GREATEST> {
    type State = Best<GREATEST>;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Self::State>) -> Result<()> {
        if let Some(integer) = self.integer {
            let values: &[i64] = &integers(&arguments[0], integer);
            slots.update(rows, |best, row| best.merge(&Best { value: values[row], seen: true }));
        } else {
            let values: &[f64] = &raw_values(&arguments[0]);
            slots.update(rows, |best, row| best.merge(&Best { value: float_rank(values[row]), seen: true }));
        }
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Self::State>>) -> Result<Finished> {
        let (mut decoder, mut key) = (self.codec.decoder(), Vec::new());
        for best in states {
            let &Best { value, seen: true } = best.borrow() else {
                decoder.push_null();
                continue;
            };
            key.clear();
            match self.integer {
                Some(_) => write_i64(value, &mut key),
                None => write_float(value, &mut key),
            }
            decoder.push(&key)?;
        }
        Ok(decoder.finish()?.remove(0).into())
    }
}
