//! Seeded columns of every type, rich in ties, NULLs and edge values.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, IntervalUnit, TimeUnit};

use crate::array;

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub(crate) fn unit(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn integer(&mut self, bits: usize) -> i128 {
        match self.below(4) {
            0 => self.pick(&[-257, -256, -17, -16, -1, 0, 1, 205, 206, 255, 256]),
            1 => self.pick(&[i128::MIN, i128::MAX]) >> (128 - bits),
            _ => (i128::from(self.next()) << 64 | i128::from(self.next())) >> (127 - self.below(bits)),
        }
    }

    fn float(&mut self) -> f64 {
        match self.below(3) {
            0 => self.pick(&[0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f64::MAX, 5e-324]),
            _ => (self.unit() - 0.5) * self.pick(&[1e3, 1e9]),
        }
    }

    fn text(&mut self) -> String {
        let stem = self.pick(&["", "", "elevenbytes", "a/prefix/longer/than/one/vector"]).to_owned();
        (0..self.below(4)).fold(stem, |text, _| text + self.pick(&["\0", "\u{1}", "a", "b", "é", "\u{10FFFF}"]))
    }

    /// It is a slice of a longer column, and what lies under its NULLs is arbitrary.
    pub(crate) fn column(&mut self, data_type: &DataType, rows: usize) -> ArrayRef {
        let (skip, nullable) = (self.below(3), self.below(4) > 0);
        self.values(data_type, skip + rows + 1, nullable).slice(skip, rows)
    }

    fn child(&mut self, field: &Field, rows: usize) -> ArrayRef {
        self.values(field.data_type(), rows, field.is_nullable())
    }

    fn values(&mut self, data_type: &DataType, rows: usize, nullable: bool) -> ArrayRef {
        use DataType::*;
        let nulls = nullable.then(|| (0..rows).map(|_| self.below(5) > 0).collect::<NullBuffer>());
        let lengths: Vec<_> = (0..rows).map(|_| self.below(3)).collect();
        let items = lengths.iter().sum();
        let offsets = || OffsetBuffer::<i32>::from_lengths(lengths.clone());
        let plain = match data_type {
            Null => return array(NullArray::new(rows)),
            Boolean => array(BooleanArray::new((0..rows).map(|_| self.below(2) == 0).collect(), nulls)),
            Float16 | Float32 | Float64 => array(Float64Array::new((0..rows).map(|_| self.float()).collect(), nulls)),
            Utf8 | LargeUtf8 | Utf8View => {
                let (offsets, bytes, _) = StringArray::from_iter_values((0..rows).map(|_| self.text())).into_parts();
                array(StringArray::new(offsets, bytes, nulls))
            }
            Binary | LargeBinary | BinaryView => array(BinaryArray::new(offsets(), self.bytes(items), nulls)),
            FixedSizeBinary(width) => {
                array(FixedSizeBinaryArray::new(*width, self.bytes(rows * *width as usize), nulls))
            }
            List(item) | LargeList(item) => {
                array(ListArray::new(item.clone(), offsets(), self.child(item, items), nulls))
            }
            FixedSizeList(item, length) => {
                array(FixedSizeListArray::new(item.clone(), *length, self.child(item, rows * *length as usize), nulls))
            }
            Map(entry, _) => array(MapArray::new(
                entry.clone(),
                offsets(),
                self.child(entry, items).as_struct().clone(),
                nulls,
                false,
            )),
            Struct(fields) => {
                let columns = fields.iter().map(|field| self.child(field, rows)).collect();
                array(StructArray::try_new_with_length(fields.clone(), columns, nulls, rows).unwrap())
            }
            Dictionary(_, values) => {
                let keys = Int8Array::new((0..rows).map(|_| self.below(9) as i8).collect(), nulls);
                array(DictionaryArray::new(keys, self.values(values, 9, nullable)))
            }
            _ => {
                let width = data_type.primitive_width().unwrap();
                let part = width.min(16);
                let parts =
                    (0..rows * width / part).flat_map(|_| self.integer(8 * part).to_le_bytes().into_iter().take(part));
                let data = ArrayData::builder(data_type.clone()).len(rows).nulls(nulls);
                make_array(data.add_buffer(Buffer::from_slice_ref(parts.collect::<Vec<_>>())).build().unwrap())
            }
        };
        cast(&plain, data_type).unwrap()
    }

    fn bytes(&mut self, length: usize) -> Buffer {
        (0..length).map(|_| self.pick(&[0_u8, 1, 2, 0xFE, 0xFF])).collect()
    }
}

pub(crate) fn every_type() -> Vec<DataType> {
    use DataType::*;
    let field = |name: &str, data_type, nullable| Arc::new(Field::new(name, data_type, nullable));
    let pair = Struct(Fields::from(vec![field("key", Utf8, false), field("value", Int16, true)]));
    let mut types = vec![Null, Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    types.extend([Float16, Float32, Float64, Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, 3), Decimal256(76, 1)]);
    types.extend([Date32, Date64, Time32(TimeUnit::Second), Time64(TimeUnit::Nanosecond)]);
    types.extend([Timestamp(TimeUnit::Nanosecond, Some("+00:00".into())), Duration(TimeUnit::Millisecond)]);
    types.extend([IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval));
    types.extend([Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, FixedSizeBinary(2)]);
    types.extend([
        List(field("item", Utf8View, true)),
        List(field("item", Null, true)),
        LargeList(field("item", List(field("inner", Boolean, false)), true)),
        FixedSizeList(field("item", Binary, true), 2),
        FixedSizeList(field("item", pair.clone(), false), 1),
        Map(field("entries", pair.clone(), false), false),
        Struct(Fields::from(vec![field("a", Boolean, true), field("b", pair.clone(), false)])),
        Struct(Fields::empty()),
        Dictionary(Box::new(Int8), Box::new(Utf8)),
        List(field("item", Dictionary(Box::new(Int8), Box::new(Boolean)), true)),
        pair,
    ]);
    types
}
