//! Which encoding a type has, and how to step over it.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, IntervalUnit};

use super::{ELEMENT, END, ESCAPED, KeyField, PRESENT, TEXT_SHIFT};
use crate::error::{Error, Result};
use crate::number::{digits_after, first_word, read_byte, read_bytes};

pub(super) const BAD_MARK: Error = Error::Corrupt("a key has an unknown mark");

/// How an integer column lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Integer {
    Boolean,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
}

/// The encoding of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Null,
    /// Whatever fits an `i64`.
    Integer(Integer),
    U64,
    I128,
    Float,
    /// Signed integers of these widths, side by side.
    Parts(&'static [usize]),
    Text,
    Binary,
    List(Box<Layout>),
    Struct(Vec<Layout>),
}

/// The direction of a field, as the bytes that it leads to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Order {
    /// Is XORed with each byte of the ascending encoding.
    pub(super) flip: u8,
    /// Stands for NULL in the finished key.
    pub(super) null: u8,
}

impl Order {
    pub(super) fn of(field: &KeyField) -> Self {
        Self { flip: if field.descending { 0xFF } else { 0 }, null: if field.nulls_first { 0 } else { 0xFF } }
    }

    /// Takes a NULL from the front of `key`, if there is one.
    #[inline]
    pub(super) fn take_null(self, key: &mut &[u8]) -> bool {
        let null = key.first() == Some(&self.null);
        if null {
            *key = &key[1..];
        }
        null
    }

    #[inline]
    pub(super) fn take_present(self, key: &mut &[u8]) -> Result<()> {
        if read_byte(key)? ^ self.flip == PRESENT { Ok(()) } else { Err(BAD_MARK) }
    }

    /// Whether a list goes on.
    pub(super) fn take_element(self, key: &mut &[u8]) -> Result<bool> {
        match read_byte(key)? ^ self.flip {
            ELEMENT => Ok(true),
            END => Ok(false),
            _ => Err(BAD_MARK),
        }
    }

    /// Takes a text, and gives `emit` its decoded bytes by eights, each time with how many of them count.
    #[inline(always)]
    pub(super) fn take_text(self, key: &mut &[u8], mut emit: impl FnMut([u8; 8], usize)) -> Result<()> {
        let each = |byte| u64::from_le_bytes([byte; 8]);
        loop {
            let word = first_word(key) ^ each(self.flip);
            let unlike = word ^ each(END);
            let ends = unlike.wrapping_sub(each(1)) & !unlike & each(0x80);
            // A borrow starts only at the end, or at a damaged byte, which becomes one that UTF-8 never holds.
            let text = word.wrapping_sub(each(TEXT_SHIFT)).to_le_bytes();
            if ends != 0 {
                let length = ends.trailing_zeros() as usize / 8;
                emit(text, length);
                return read_bytes(key, length + 1).map(drop);
            }
            read_bytes(key, 8)?;
            emit(text, 8);
        }
    }

    pub(super) fn take_binary(self, key: &mut &[u8], mut emit: impl FnMut(u8)) -> Result<()> {
        self.take_present(key)?;
        loop {
            match read_byte(key)? ^ self.flip {
                0 => match read_byte(key)? ^ self.flip {
                    ESCAPED => emit(0),
                    END => return Ok(()),
                    _ => return Err(BAD_MARK),
                },
                byte => emit(byte),
            }
        }
    }
}

impl Layout {
    pub(crate) fn of(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        Ok(match data_type {
            Null => Self::Null,
            Boolean => Self::Integer(Integer::Boolean),
            Int8 => Self::Integer(Integer::I8),
            Int16 => Self::Integer(Integer::I16),
            Int32 | Date32 | Time32(_) | Decimal32(..) | Interval(IntervalUnit::YearMonth) => {
                Self::Integer(Integer::I32)
            }
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => Self::Integer(Integer::I64),
            UInt8 => Self::Integer(Integer::U8),
            UInt16 => Self::Integer(Integer::U16),
            UInt32 => Self::Integer(Integer::U32),
            UInt64 => Self::U64,
            Decimal128(..) => Self::I128,
            Float16 | Float32 | Float64 => Self::Float,
            Decimal256(..) => Self::Parts(&[32]),
            Interval(IntervalUnit::DayTime) => Self::Parts(&[4, 4]),
            Interval(IntervalUnit::MonthDayNano) => Self::Parts(&[4, 4, 8]),
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
                Self::List(Box::new(Self::of(item.data_type())?))
            }
            Struct(fields) => {
                Self::Struct(fields.iter().map(|field| Self::of(field.data_type())).collect::<Result<_>>()?)
            }
            Dictionary(_, values) => Self::of(values)?,
            other => return Err(Error::Unsupported(format!("grouping or ordering by {other}"))),
        })
    }

    /// Drops one value from the front of `key`.
    pub(super) fn skip(&self, key: &mut &[u8], order: Order) -> Result<()> {
        if order.take_null(key) {
            return Ok(());
        }
        match self {
            Self::Null => Err(BAD_MARK),
            Self::Integer(_) | Self::U64 | Self::I128 => {
                let digits = digits_after(read_byte(key)? ^ order.flip);
                read_bytes(key, digits).map(drop)
            }
            Self::Float => read_bytes(key, 1 + 8).map(drop),
            Self::Parts(widths) => read_bytes(key, 1 + widths.iter().sum::<usize>()).map(drop),
            Self::Text => order.take_text(key, |_, _| {}),
            Self::Binary => order.take_binary(key, drop),
            Self::List(item) => {
                while order.take_element(key)? {
                    item.skip(key, order)?;
                }
                Ok(())
            }
            Self::Struct(fields) => {
                order.take_present(key)?;
                fields.iter().try_for_each(|field| field.skip(key, order))
            }
        }
    }
}

/// Checks that `column` holds `rows` values of the `declared` type. One kind of text may stand for another.
pub(crate) fn check_column(column: &ArrayRef, declared: &DataType, rows: usize) -> Result<()> {
    let found = column.data_type();
    if column.len() == rows && (found.equals_datatype(declared) || found.is_string() && declared.is_string()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("expected {rows} rows of {declared}, found {} of {found}", column.len())))
}
