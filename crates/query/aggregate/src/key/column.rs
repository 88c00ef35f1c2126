//! Encoding the values of one column.

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, LargeStringArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{ArrowNativeType, DataType};

use super::layout::{Integer, Layout, Order};
use super::{ELEMENT, END, ESCAPED, PRESENT, TEXT_SHIFT};
use crate::error::Result;
use crate::number::{append_prefix, float_rank, write_i64, write_i128};

/// The longest text that lies inside its view.
pub(super) const INLINE: usize = 12;

/// A column made ready to encode any of its rows. The common types share the array's buffers.
pub(super) struct Column {
    pub(super) nulls: Option<NullBuffer>,
    pub(super) values: Values,
    pub(super) order: Order,
}

pub(super) enum Values {
    Null,
    Integer(ScalarBuffer<i64>),
    U64(ScalarBuffer<u64>),
    I128(ScalarBuffer<i128>),
    Float(ScalarBuffer<f64>),
    Parts(Buffer, &'static [usize]),
    View(StringViewArray),
    Text(LargeStringArray),
    Binary(LargeBinaryArray),
    List(Vec<usize>, Box<Column>),
    Struct(Vec<Column>),
}

/// The values of a primitive array, whatever they mean.
pub(crate) fn raw_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The values of an array that lies in memory as `integer`, widened.
pub(crate) fn integers(array: &dyn Array, integer: Integer) -> ScalarBuffer<i64> {
    fn widen<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> ScalarBuffer<i64> {
        raw_values::<T>(array).iter().map(|&value| value.into()).collect()
    }
    match integer {
        Integer::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        Integer::I8 => widen::<i8>(array),
        Integer::I16 => widen::<i16>(array),
        Integer::I32 => widen::<i32>(array),
        Integer::I64 => raw_values(array),
        Integer::U8 => widen::<u8>(array),
        Integer::U16 => widen::<u16>(array),
        Integer::U32 => widen::<u32>(array),
    }
}

impl Column {
    pub(super) fn new(array: &ArrayRef, layout: &Layout, order: Order) -> Result<Self> {
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            return Self::new(&take(dictionary.values(), dictionary.keys(), None)?, layout, order);
        }
        let values = match layout {
            Layout::Null => Values::Null,
            Layout::Integer(integer) => Values::Integer(integers(array, *integer)),
            Layout::U64 => Values::U64(raw_values(array)),
            Layout::I128 => Values::I128(raw_values(array)),
            Layout::Float => Values::Float(raw_values(&cast(array, &DataType::Float64)?)),
            Layout::Parts(widths) => {
                let data = array.to_data();
                Values::Parts(data.buffers()[0].slice(data.offset() * widths.iter().sum::<usize>()), widths)
            }
            Layout::Text => match array.as_string_view_opt() {
                Some(views) => Values::View(views.clone()),
                None => Values::Text(cast(array, &DataType::LargeUtf8)?.as_string().clone()),
            },
            Layout::Binary => Values::Binary(cast(array, &DataType::LargeBinary)?.as_binary().clone()),
            Layout::List(item) => {
                let (offsets, items) = list_parts(array);
                Values::List(offsets, Box::new(Self::new(&items, item, order)?))
            }
            Layout::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields);
                Values::Struct(columns.map(|(array, field)| Self::new(array, field, order)).collect::<Result<_>>()?)
            }
        };
        Ok(Self { nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0), values, order })
    }

    #[inline(always)]
    pub(super) fn write(&self, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        self.write_ascending(row, out);
        if self.order.flip != 0 {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    #[inline(always)]
    fn write_ascending(&self, row: usize, out: &mut Vec<u8>) {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            out.push(self.order.null ^ self.order.flip);
        } else if let Values::Integer(values) = &self.values {
            write_i64(values[row], out);
        } else if let Values::View(texts) = &self.values {
            write_view(texts, row, out);
        } else {
            self.write_value(row, out);
        }
    }

    /// Stays out of line, which keeps the loop over the two commonest types small.
    #[inline(never)]
    fn write_value(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            Values::Null => out.push(self.order.null ^ self.order.flip),
            Values::Integer(values) => write_i64(values[row], out),
            Values::U64(values) => write_i128(values[row].into(), out),
            Values::I128(values) => write_i128(values[row], out),
            Values::Float(values) => write_float(float_rank(values[row]), out),
            Values::Parts(bytes, widths) => {
                out.push(PRESENT);
                let mut start = row * widths.iter().sum::<usize>();
                for width in *widths {
                    let sign = out.len();
                    out.extend(bytes[start..start + width].iter().rev());
                    out[sign] ^= 0x80;
                    start += width;
                }
            }
            Values::View(texts) => write_view(texts, row, out),
            Values::Text(texts) => {
                let offsets = texts.value_offsets();
                write_text(&texts.values()[offsets[row] as usize..], texts.value_length(row) as usize, out);
            }
            Values::Binary(binaries) => {
                out.push(PRESENT);
                for &byte in binaries.value(row) {
                    out.push(byte);
                    if byte == 0 {
                        out.push(ESCAPED);
                    }
                }
                out.extend([0, END]);
            }
            Values::List(offsets, items) => {
                for item in offsets[row]..offsets[row + 1] {
                    out.push(ELEMENT);
                    items.write_ascending(item, out);
                }
                out.push(END);
            }
            Values::Struct(fields) => {
                out.push(PRESENT);
                fields.iter().for_each(|field| field.write_ascending(row, out));
            }
        }
    }
}

/// Where each list starts, and the elements of all.
fn list_parts(array: &ArrayRef) -> (Vec<usize>, ArrayRef) {
    fn widen<T: ArrowNativeType>(offsets: &[T]) -> Vec<usize> {
        offsets.iter().map(|offset| offset.as_usize()).collect()
    }
    if let Some(lists) = array.as_list_opt::<i32>() {
        (widen(lists.offsets()), lists.values().clone())
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        (widen(lists.offsets()), lists.values().clone())
    } else if let Some(maps) = array.as_map_opt() {
        (widen(maps.offsets()), std::sync::Arc::new(maps.entries().clone()))
    } else {
        let lists = array.as_fixed_size_list();
        ((0..=lists.len()).map(|row| row * lists.value_length() as usize).collect(), lists.values().clone())
    }
}

#[inline]
pub(crate) fn write_float(rank: i64, out: &mut Vec<u8>) {
    out.push(PRESENT);
    out.extend_from_slice(&(rank ^ i64::MIN).to_be_bytes());
}

#[inline(always)]
fn write_view(texts: &StringViewArray, row: usize, out: &mut Vec<u8>) {
    let view = texts.views()[row];
    let length = view as u32 as usize;
    if length <= INLINE {
        // No byte of UTF-8 carries into the next.
        let shifted = (view >> 32) + u128::from_le_bytes([TEXT_SHIFT; 16]);
        append_prefix(shifted.to_le_bytes(), length, out);
        out.push(END);
    } else {
        let (buffer, offset) = ((view >> 64) as u32 as usize, (view >> 96) as usize);
        write_text(&texts.data_buffers()[buffer][offset..], length, out);
    }
}

/// Encodes the first `length` of `bytes`, in whole vectors if there are bytes to spare after them.
#[inline(always)]
fn write_text(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    match bytes.as_chunks::<16>().0.get(..length.div_ceil(16)) {
        Some(chunks) => {
            for chunk in chunks {
                out.extend_from_slice(&chunk.map(|byte| byte.wrapping_add(TEXT_SHIFT)));
            }
            out.truncate(end);
        }
        None => out.extend(bytes[..length].iter().map(|byte| byte.wrapping_add(TEXT_SHIFT))),
    }
    out.push(END);
}
