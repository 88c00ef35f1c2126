//! Bitwise AND, OR and XOR of integers.
//!
//! The state is the number of rows as a varint; then, unless that is zero, the bits as an ordered 64-bit integer.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::Function;
use super::whole::{Outcome, Whole};
use crate::error::Result;
use crate::key::{Integer, Layout, integers};
use crate::number::{read_i64, read_varint, write_i64, write_varint};
use crate::state::{Aggregate, Finished, Kernel, Rows, Slots, State, derive};

const AND: char = '&';
const OR: char = '|';
const XOR: char = '^';

pub(super) fn build(function: &Function, argument: &DataType) -> Option<Arc<dyn Aggregate>> {
    let integer = match Layout::of(argument).ok().filter(|_| argument.is_integer())? {
        Layout::Integer(integer) => integer,
        _ => Integer::I64,
    };
    let (unsigned, result) = (argument.is_unsigned_integer(), Whole::new(argument)?);
    let arguments = std::slice::from_ref(argument);
    Some(match function {
        Function::BitAnd => derive(Bitwise::<AND> { integer, unsigned, result }, arguments),
        Function::BitOr => derive(Bitwise::<OR> { integer, unsigned, result }, arguments),
        _ => derive(Bitwise::<XOR> { integer, unsigned, result }, arguments),
    })
}

#[derive(Clone)]
struct Bits<const OPERATOR: char> {
    rows: u64,
    bits: i64,
}

impl<const OPERATOR: char> Default for Bits<OPERATOR> {
    fn default() -> Self {
        Self { rows: 0, bits: if OPERATOR == AND { !0 } else { 0 } }
    }
}

impl<const OPERATOR: char> State for Bits<OPERATOR> {
    const SUBTRACT: Option<fn(&mut Self, &Self)> = match OPERATOR {
        XOR => Some(|all, part| *all = Self { rows: all.rows.wrapping_sub(part.rows), bits: all.bits ^ part.bits }),
        _ => None,
    };

    fn merge(&mut self, other: &Self) {
        self.rows = self.rows.wrapping_add(other.rows);
        match OPERATOR {
            AND => self.bits &= other.bits,
            OR => self.bits |= other.bits,
            _ => self.bits ^= other.bits,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_varint(self.rows, out);
        if self.rows > 0 {
            write_i64(self.bits, out);
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        Ok(match read_varint(input)? {
            0 => Self::default(),
            rows => Self { rows, bits: read_i64(input)? },
        })
    }
}

#[derive(Clone, Debug)]
struct Bitwise<const OPERATOR: char> {
    integer: Integer,
    unsigned: bool,
    result: Whole,
}

impl<const OPERATOR: char> Kernel for Bitwise<OPERATOR> {
    type State = Bits<OPERATOR>;

    fn update(&self, arguments: &[ArrayRef], rows: &Rows, slots: &mut Slots<Self::State>) -> Result<()> {
        let values: &[i64] = &integers(&arguments[0], self.integer);
        slots.update(rows, |state, row| state.merge(&Bits { rows: 1, bits: values[row] }));
        Ok(())
    }

    fn finish(&self, states: impl Iterator<Item = impl Borrow<Self::State>>) -> Result<Finished> {
        self.result.finish(states.map(|state| match *state.borrow() {
            Bits { rows: 0, .. } => Outcome::Null,
            Bits { bits, .. } if self.unsigned => Outcome::Value((bits as u64).into()),
            Bits { bits, .. } => Outcome::Value(bits.into()),
        }))
    }
}
