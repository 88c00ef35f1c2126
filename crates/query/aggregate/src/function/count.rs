//! Counting rows. The state is the count, as a varint.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::whole::{Outcome, Whole};
use crate::error::Result;
use crate::number::{read_varint, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

pub(super) fn build(arguments: &[DataType], result: &DataType) -> Option<Arc<dyn Aggregate>> {
    Some(derive(Count(Whole::count(result)?), arguments))
}

#[derive(Clone, Debug)]
struct Count(Whole);

#[derive(Clone, Default)]
struct Counted(u64);

impl State for Counted {
    const SUBTRACT: Option<fn(&mut Self, &Self)> = Some(|total, part| total.0 = total.0.wrapping_sub(part.0));

    fn merge(&mut self, other: &Self) {
        self.0 = self.0.wrapping_add(other.0);
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.0, out);
    }

    #[inline]
    fn read(input: &mut &[u8]) -> Result<Self> {
        read_varint(input).map(Self)
    }
}

impl Kernel for Count {
    type State = Counted;

    fn update(&self, _: &[ArrayRef], rows: &Rows, slots: &mut Slots<Counted>) -> Result<()> {
        slots.update(rows, |count, _| count.merge(&Counted(1)));
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Counted>>) -> Result<Finished> {
        self.0.finish(states.map(|count| Outcome::Value(count.borrow().0.into())))
    }
}
