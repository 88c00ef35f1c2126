//! The row with the least key: `min` and `max` of any type, and the first value in some order.
//!
//! The state is the length of the key as a varint, which is zero for no rows, then the key.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use crate::error::{Error, Result};
use crate::key::{KeyCodec, KeyField};
use crate::number::{read_bytes, read_length, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

pub(super) fn extreme(greatest: bool, argument: &DataType, result: &DataType) -> Option<Arc<dyn Aggregate>> {
    // A NULL inside a list or a struct is above every value, in either direction.
    let field = KeyField { data_type: result.clone(), descending: greatest, nulls_first: greatest };
    Some(derive(LeastRow::<true>(KeyCodec::new(vec![field]).ok()?), std::slice::from_ref(argument)))
}

pub(super) fn first(order: &[KeyField], arguments: &[DataType], result: &DataType) -> Option<Arc<dyn Aggregate>> {
    let fields = order.iter().cloned().chain([KeyField::ascending(result.clone())]).collect();
    Some(derive(LeastRow::<false>(KeyCodec::new(fields).ok()?), arguments))
}

#[derive(Clone, Default)]
struct Least(Vec<u8>);

impl Least {
    #[inline]
    fn offer(&mut self, key: &[u8]) {
        if self.0.is_empty() || key < self.0.as_slice() {
            self.0.clear();
            self.0.extend_from_slice(key);
        }
    }
}

impl State for Least {
    fn merge(&mut self, other: &Self) {
        if !other.0.is_empty() {
            self.offer(&other.0);
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.0.len() as u64, out);
        out.extend_from_slice(&self.0);
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        let length = read_length(input)?;
        Ok(Self(read_bytes(input, length)?.to_vec()))
    }

    fn heap(&self) -> usize {
        self.0.capacity()
    }
}

/// Its result is the last field of the key.
#[derive(Clone, Debug)]
struct LeastRow<const SKIPS_NULLS: bool>(KeyCodec);

impl<const SKIPS_NULLS: bool> Kernel for LeastRow<SKIPS_NULLS> {
    type State = Least;

    const SKIPS_NULLS: bool = SKIPS_NULLS;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Least>) -> Result<()> {
        let (encoder, mut key) = (self.0.encoder(arguments, rows.len())?, Vec::new());
        slots.update(rows, |least, row| {
            key.clear();
            encoder.write(row, &mut key);
            least.offer(&key);
        });
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Least>>) -> Result<Finished> {
        let mut decoder = self.0.decoder();
        for least in states {
            let Least(key) = least.borrow();
            if key.is_empty() {
                decoder.push_null();
            } else if decoder.push(key)? != key.len() {
                return Err(Error::Corrupt("a state is longer than its row"));
            }
        }
        Ok(decoder.finish()?.remove(self.0.fields().len() - 1).into())
    }
}
