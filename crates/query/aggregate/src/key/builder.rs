//! Decoding the values of one column.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BooleanBufferBuilder, Float64Array, LargeBinaryArray, LargeStringArray, NullArray,
    StringViewArray, UInt32Array, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::{self, CastOptions, cast_with_options};
use arrow::datatypes::{ArrowNativeType, DataType};
use arrow::error::ArrowError;

use super::layout::{BAD_MARK, Integer, Layout, Order};
use super::{GroupTable, KeyCodec, KeyField};
use crate::error::{Error, Result};
use crate::number::{OUT_OF_RANGE, append_prefix, float_of_rank, read_bytes, read_flipped_i64, read_flipped_i128};

/// A column that grows by one decoded value at a time. What is cheaper to check for a whole column, such as UTF-8,
/// is checked when it is finished.
pub(super) struct Builder {
    rows: usize,
    null_rows: Vec<usize>,
    values: Values,
}

enum Values {
    Null,
    Integer(Vec<i64>, Integer),
    Wide(Vec<i128>),
    Float(Vec<f64>),
    Parts(Vec<u8>, &'static [usize]),
    Text(Vec<i64>, Vec<u8>),
    Binary(Vec<i64>, Vec<u8>),
    List(Vec<i64>, Box<Builder>),
    Struct(Vec<Builder>),
}

impl Builder {
    pub(super) fn new(layout: &Layout) -> Self {
        let values = match layout {
            Layout::Null => Values::Null,
            Layout::Integer(integer) => Values::Integer(Vec::new(), *integer),
            Layout::U64 | Layout::I128 => Values::Wide(Vec::new()),
            Layout::Float => Values::Float(Vec::new()),
            Layout::Parts(widths) => Values::Parts(Vec::new(), widths),
            Layout::Text => Values::Text(vec![0], Vec::new()),
            Layout::Binary => Values::Binary(vec![0], Vec::new()),
            Layout::List(item) => Values::List(vec![0], Box::new(Self::new(item))),
            Layout::Struct(fields) => Values::Struct(fields.iter().map(Self::new).collect()),
        };
        Self { rows: 0, null_rows: Vec::new(), values }
    }

    /// Takes one value from the front of `key`. After an error, `truncate` drops what was half read.
    #[inline(always)]
    pub(super) fn push(&mut self, key: &mut &[u8], order: Order) -> Result<()> {
        if order.take_null(key) {
            self.push_null();
            return Ok(());
        }
        match &mut self.values {
            Values::Integer(values, _) => values.push(read_flipped_i64(key, order.flip)?),
            Values::Text(offsets, bytes) => {
                order.take_text(key, |text, length| append_prefix(text, length, bytes))?;
                offsets.push(bytes.len() as i64);
            }
            _ => return self.push_value(key, order),
        }
        self.rows += 1;
        Ok(())
    }

    /// Takes a value that is not NULL. It stays out of line, which keeps the way of the two commonest types short.
    #[inline(never)]
    fn push_value(&mut self, key: &mut &[u8], order: Order) -> Result<()> {
        match &mut self.values {
            Values::Integer(..) | Values::Text(..) => return self.push(key, order),
            Values::Null => return Err(BAD_MARK),
            Values::Wide(values) => values.push(read_flipped_i128(key, order.flip)?),
            Values::Float(values) => {
                order.take_present(key)?;
                let bits = read_bytes(key, 8)?.iter().fold(0, |bits, byte| bits << 8 | i64::from(byte ^ order.flip));
                values.push(float_of_rank(bits ^ i64::MIN)?);
            }
            Values::Parts(bytes, widths) => {
                order.take_present(key)?;
                for &width in *widths {
                    bytes.extend(read_bytes(key, width)?.iter().rev().map(|byte| byte ^ order.flip));
                    let sign = bytes.len() - 1;
                    bytes[sign] ^= 0x80;
                }
            }
            Values::Binary(offsets, bytes) => {
                order.take_binary(key, |byte| bytes.push(byte))?;
                offsets.push(bytes.len() as i64);
            }
            Values::List(offsets, items) => {
                while order.take_element(key)? {
                    items.push(key, order)?;
                }
                offsets.push(items.rows as i64);
            }
            Values::Struct(fields) => {
                order.take_present(key)?;
                fields.iter_mut().try_for_each(|field| field.push(key, order))?;
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub(super) fn push_null(&mut self) {
        match &mut self.values {
            Values::Null => {}
            Values::Integer(values, _) => values.push(0),
            Values::Wide(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Parts(bytes, widths) => bytes.resize(bytes.len() + widths.iter().sum::<usize>(), 0),
            Values::Text(offsets, _) | Values::Binary(offsets, _) | Values::List(offsets, _) => {
                offsets.push(offsets[self.rows]);
            }
            Values::Struct(fields) => fields.iter_mut().for_each(Self::push_null),
        }
        self.null_rows.push(self.rows);
        self.rows += 1;
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        self.null_rows.truncate(self.null_rows.partition_point(|&row| row < rows));
        match &mut self.values {
            Values::Null => {}
            Values::Integer(values, _) => values.truncate(rows),
            Values::Wide(values) => values.truncate(rows),
            Values::Float(values) => values.truncate(rows),
            Values::Parts(bytes, widths) => bytes.truncate(rows * widths.iter().sum::<usize>()),
            Values::Text(offsets, bytes) | Values::Binary(offsets, bytes) => {
                offsets.truncate(rows + 1);
                bytes.truncate(offsets[rows] as usize);
            }
            Values::List(offsets, items) => {
                offsets.truncate(rows + 1);
                items.truncate(offsets[rows] as usize);
            }
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(rows)),
        }
    }

    pub(super) fn size(&self) -> usize {
        let values = match &self.values {
            Values::Null => 0,
            Values::Integer(values, _) => 8 * values.capacity(),
            Values::Wide(values) => 16 * values.capacity(),
            Values::Float(values) => 8 * values.capacity(),
            Values::Parts(bytes, _) => bytes.capacity(),
            Values::Text(offsets, bytes) | Values::Binary(offsets, bytes) => 8 * offsets.capacity() + bytes.capacity(),
            Values::List(offsets, items) => 8 * offsets.capacity() + items.size(),
            Values::Struct(fields) => fields.iter().map(Self::size).sum(),
        };
        size_of::<Self>() + size_of::<usize>() * self.null_rows.capacity() + values
    }

    /// Hands over the column as `data_type`, whose layout this builder has.
    pub(super) fn finish(mut self, data_type: &DataType) -> Result<ArrayRef> {
        if let DataType::Dictionary(key_type, value_type) = data_type {
            return dictionary(&self.finish(value_type)?, key_type, data_type);
        }
        let nulls = self.nulls();
        let data = ArrayData::builder(data_type.clone()).len(self.rows).nulls(nulls.clone());
        let data = match replace(&mut self.values, Values::Null) {
            Values::Null => return Ok(Arc::new(NullArray::new(self.rows))),
            Values::Integer(values, integer) => data.add_buffer(narrow_integers(values, integer)?),
            Values::Wide(values) if *data_type == DataType::UInt64 => data.add_buffer(narrow::<_, u64>(&values)?),
            Values::Wide(values) => data.add_buffer(Buffer::from_vec(values)),
            Values::Float(values) => return convert(Arc::new(Float64Array::new(values.into(), nulls)), data_type),
            Values::Parts(bytes, _) => data.add_buffer(Buffer::from_slice_ref(bytes)),
            Values::Text(offsets, bytes) => {
                let texts =
                    LargeStringArray::try_new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), nulls);
                let texts = texts.map_err(misfit)?;
                return match data_type {
                    DataType::Utf8View => Ok(Arc::new(StringViewArray::from(&texts))),
                    _ => convert(Arc::new(texts), data_type),
                };
            }
            Values::Binary(offsets, bytes) => {
                let binaries = LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), nulls);
                return convert(Arc::new(binaries), data_type);
            }
            Values::List(offsets, items) => match data_type {
                DataType::FixedSizeList(item, length) => {
                    let items = pad_lists(&items.finish(item.data_type())?, &offsets, *length, nulls.as_ref())?;
                    data.add_child_data(items.to_data())
                }
                DataType::LargeList(item) => {
                    data.add_buffer(Buffer::from_vec(offsets)).add_child_data(items.finish(item.data_type())?.to_data())
                }
                DataType::List(item) | DataType::Map(item, _) => data
                    .add_buffer(narrow::<_, i32>(&offsets)?)
                    .add_child_data(items.finish(item.data_type())?.to_data()),
                _ => unreachable!("{data_type} has no list layout"),
            },
            Values::Struct(builders) => {
                let DataType::Struct(fields) = data_type else { unreachable!("{data_type} has no struct layout") };
                let children = builders.into_iter().zip(fields);
                let children = children.map(|(builder, field)| Ok(builder.finish(field.data_type())?.to_data()));
                data.child_data(children.collect::<Result<_>>()?)
            }
        };
        Ok(make_array(data.build().map_err(misfit)?))
    }

    fn nulls(&mut self) -> Option<NullBuffer> {
        if self.null_rows.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        take(&mut self.null_rows).into_iter().for_each(|row| valid.set_bit(row, false));
        Some(valid.finish().into())
    }
}

const MISFIT: Error = Error::Corrupt("a key does not fit its type");

fn misfit(_: ArrowError) -> Error {
    MISFIT
}

fn convert(array: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    cast_with_options(&array, data_type, &CastOptions { safe: false, ..CastOptions::default() }).map_err(misfit)
}

fn narrow<Wide: Copy, Narrow: ArrowNativeType + TryFrom<Wide>>(values: &[Wide]) -> Result<Buffer> {
    let values = values.iter().map(|&value| Narrow::try_from(value).ok());
    values.collect::<Option<Vec<_>>>().map(Buffer::from_vec).ok_or(OUT_OF_RANGE)
}

fn narrow_integers(values: Vec<i64>, integer: Integer) -> Result<Buffer> {
    match integer {
        Integer::Boolean if values.iter().any(|value| value >> 1 != 0) => Err(OUT_OF_RANGE),
        Integer::Boolean => Ok(BooleanBuffer::collect_bool(values.len(), |row| values[row] == 1).into_inner()),
        Integer::I8 => narrow::<_, i8>(&values),
        Integer::I16 => narrow::<_, i16>(&values),
        Integer::I32 => narrow::<_, i32>(&values),
        Integer::I64 => Ok(Buffer::from_vec(values)),
        Integer::U8 => narrow::<_, u8>(&values),
        Integer::U16 => narrow::<_, u16>(&values),
        Integer::U32 => narrow::<_, u32>(&values),
    }
}

/// The elements of lists of a fixed length, where even a NULL list takes up its places.
fn pad_lists(items: &ArrayRef, offsets: &[i64], length: i32, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    let mut places = Vec::new();
    for (row, range) in offsets.windows(2).enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            places.extend((0..length).map(|_| None));
        } else if range[1] - range[0] == i64::from(length) {
            places.extend((range[0]..range[1]).map(Some));
        } else {
            return Err(MISFIT);
        }
    }
    Ok(compute::take(items, &arrow::array::Int64Array::from(places), None)?)
}

/// Holds each distinct value once, because a narrow key type cannot number every row.
fn dictionary(values: &ArrayRef, key_type: &DataType, data_type: &DataType) -> Result<ArrayRef> {
    let codec = KeyCodec::new(vec![KeyField::ascending(values.data_type().clone())])?;
    let nulls = values.logical_nulls();
    let present = match &nulls {
        Some(nulls) => compute::filter(values, &nulls.inner().clone().into())?,
        None => values.clone(),
    };
    let (mut table, mut ids) = (GroupTable::new(codec.clone()), Vec::new());
    table.assign(std::slice::from_ref(&present), present.len(), &mut ids)?;
    let mut distinct = codec.decoder();
    (0..table.len()).try_for_each(|id| distinct.push(table.key(id as u32)).map(drop))?;

    let mut ids = ids.into_iter();
    let is_present = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    let keys: UInt32Array = (0..values.len()).map(|row| if is_present(row) { ids.next() } else { None }).collect();
    let keys = convert(Arc::new(keys), key_type)
        .map_err(|_| Error::Invalid(format!("{} distinct values are too many for {data_type}", table.len())))?;
    let data = keys.to_data().into_builder().data_type(data_type.clone());
    Ok(make_array(data.add_child_data(distinct.finish()?[0].to_data()).build()?))
}
