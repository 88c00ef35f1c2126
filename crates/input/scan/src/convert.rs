//! From a column of cells to an Arrow array of any type.

use std::sync::Arc;

use arrow_array::builder::{StringViewBuilder, make_view};
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type, TimestampNanosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, NullArray, PrimitiveArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer, NullBufferBuilder};
use headwater_model::ColumnType;

use crate::json;
use crate::number::{self, Number, short_digits};
use crate::table::{Cell, Syntax, Texts};
use crate::time::{Calendar, Minute, Moment, epoch};
use crate::value::{Notation, boolean};

/// Floats hold every integer up to this size.
const EXACT_IN_A_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

/// The values of one column that did not fit its type, and became NULL.
pub(crate) struct Misfits {
    pub count: u64,
    pub first_row: usize,
    /// A type that holds them and the column's other values.
    pub wider: ColumnType,
}

/// Converts one column of one chunk.
pub(crate) struct Conversion<'a> {
    pub texts: Texts<'a>,
    pub notation: Notation,
    pub kind: ColumnType,
    /// The type will not be widened, so a value is taken if it can be at all: `007` as 7, a number as a time.
    pub fixed: bool,
    pub misfits: Option<Misfits>,
}

/// How to read a column of times.
pub(crate) struct Clock<'a> {
    pub calendar: &'a Calendar,
    /// No form is tried but the declared one.
    pub format_only: bool,
    /// Chooses between the earlier and the later reading of a time in the repeated hour.
    pub settle: &'a mut dyn FnMut(i64, i64) -> i64,
}

impl<'a> Conversion<'a> {
    /// `buffers` are the chunk and the spill, which text points into.
    pub(crate) fn array(&mut self, cells: &[Cell], buffers: &Arc<[Buffer]>, clock: Clock<'_>) -> ArrayRef {
        match self.kind {
            ColumnType::Unknown => {
                self.values(cells, |_| None::<()>, |_, _| None);
                Arc::new(NullArray::new(cells.len()))
            }
            ColumnType::Boolean => {
                let (values, nulls) = self.values(cells, |_| None, Self::boolean);
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            ColumnType::Integer => {
                let quick = self.short_integer();
                Arc::new(self.primitives::<Int64Type>(cells, quick, |it, text| it.whole(text)?.try_into().ok()))
            }
            ColumnType::WideInteger => Arc::new(self.primitives::<Decimal128Type>(cells, |_| None, Self::whole)),
            ColumnType::Float => Arc::new(self.primitives::<Float64Type>(cells, |_| None, Self::float)),
            ColumnType::Timestamp => Arc::new(self.times(cells, clock)),
            ColumnType::Json => Arc::new(self.json(cells)),
            ColumnType::Text => Arc::new(self.text(cells, buffers)),
        }
    }

    pub(crate) fn times(&mut self, cells: &[Cell], clock: Clock<'_>) -> PrimitiveArray<TimestampNanosecondType> {
        let (texts, minute) = (self.texts, std::cell::RefCell::new(Minute::default()));
        let quick = |cell: Cell| minute.borrow().read(texts.of(cell), &texts.holding(cell)[cell.start as usize..]);
        self.primitives(cells, quick, |it, text| {
            let usual = || {
                let number = it.fixed.then(|| epoch(text)).flatten().map(Moment::At);
                number.or_else(|| clock.calendar.written(text, &mut minute.borrow_mut()))
            };
            // A remembered minute would let a later value bypass the declared format.
            let declared = clock.calendar.formatted(text).inspect(|_| *minute.borrow_mut() = Minute::default());
            match declared.or_else(|| (!clock.format_only).then(usual).flatten())? {
                Moment::At(nanos) => Some(nanos),
                Moment::Repeated { earlier, later } => Some((clock.settle)(earlier, later)),
            }
        })
    }

    #[inline(always)]
    fn primitives<T: ArrowPrimitiveType>(
        &mut self,
        cells: &[Cell],
        quick: impl Fn(Cell) -> Option<T::Native>,
        read: impl FnMut(&Self, &[u8]) -> Option<T::Native>,
    ) -> PrimitiveArray<T> {
        let (values, nulls) = self.values(cells, quick, read);
        PrimitiveArray::new(values.into(), nulls).with_data_type(self.kind.data_type())
    }

    /// Tries `quick` on each cell, and then `read` on its trimmed text.
    #[inline(always)]
    fn values<T: Copy + Default>(
        &mut self,
        cells: &[Cell],
        quick: impl Fn(Cell) -> Option<T>,
        mut read: impl FnMut(&Self, &[u8]) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let mut nulls = NullBufferBuilder::new_with_len(cells.len());
        let value = |(row, &cell): (usize, &Cell)| {
            quick(cell).or_else(|| self.value(row, cell, &mut read)).unwrap_or_else(|| {
                nulls.set_bit(row, false);
                T::default()
            })
        };
        (cells.iter().enumerate().map(value).collect(), nulls.finish())
    }

    #[inline(never)]
    fn value<T>(&mut self, row: usize, cell: Cell, read: &mut impl FnMut(&Self, &[u8]) -> Option<T>) -> Option<T> {
        if cell.syntax == Syntax::Null {
            return None;
        }
        let text = self.texts.of(cell).trim_ascii();
        let is_number = text.first().is_some_and(u8::is_ascii_digit);
        if !is_number && self.kind != ColumnType::Unknown && self.notation.is_absent(text) {
            return None;
        }
        let value = read(self, text);
        if value.is_none() {
            self.misfit(row, cell);
        }
        value
    }

    #[cold]
    fn misfit(&mut self, row: usize, cell: Cell) {
        let misfits = self.misfits.get_or_insert(Misfits { count: 0, first_row: row, wider: self.kind });
        misfits.count += 1;
        if cell.syntax != Syntax::Respelled && misfits.wider != ColumnType::Text {
            misfits.wider = misfits.wider.widen(self.notation.wider(self.kind, self.texts.of(cell), cell.syntax));
        }
    }

    fn short_integer(&self) -> impl Fn(Cell) -> Option<i64> + use<'a> {
        let texts = self.texts;
        #[inline(always)]
        move |cell| {
            let onward = &texts.holding(cell)[cell.start as usize..];
            let value = short_digits(onward, cell.length as usize)?;
            (onward[0] != b'0' || cell.length == 1).then_some(value as i64)
        }
    }

    fn boolean(&self, text: &[u8]) -> Option<bool> {
        match text {
            b"1" | b"t" | b"T" | b"yes" if self.fixed => Some(true),
            b"0" | b"f" | b"F" | b"no" if self.fixed => Some(false),
            _ => boolean(text),
        }
    }

    fn whole(&self, text: &[u8]) -> Option<i128> {
        match number::parse(text, self.notation.decimal, self.fixed)? {
            Number::Integer(number) => Some(number.into()),
            Number::Wide(number) => Some(number),
            Number::Float(number) => {
                let is_exact = number.fract() == 0.0 && number.abs() < EXACT_IN_A_FLOAT as f64;
                (self.fixed && is_exact).then_some(number as i128)
            }
        }
    }

    fn float(&self, text: &[u8]) -> Option<f64> {
        match number::parse(text, self.notation.decimal, self.fixed)? {
            Number::Float(number) => Some(number),
            Number::Integer(number) => {
                (self.fixed || number.unsigned_abs() <= EXACT_IN_A_FLOAT).then_some(number as f64)
            }
            Number::Wide(number) => self.fixed.then_some(number as f64),
        }
    }

    fn text(&self, cells: &[Cell], buffers: &Arc<[Buffer]>) -> StringViewArray {
        let mut nulls = NullBufferBuilder::new_with_len(cells.len());
        let view = |(row, &cell): (usize, &Cell)| {
            if cell.syntax == Syntax::Null {
                nulls.set_bit(row, false);
            }
            make_view(self.texts.of(cell), cell.spilled.into(), cell.start)
        };
        let views: Vec<u128> = cells.iter().enumerate().map(view).collect();
        StringViewArray::new(views.into(), buffers.clone(), nulls.finish())
    }

    /// Whoever takes a value from here for JSON can rely on its grammar, and on its being one line.
    fn json(&mut self, cells: &[Cell]) -> StringViewArray {
        let mut array = StringViewBuilder::with_capacity(cells.len());
        for (row, &cell) in cells.iter().enumerate() {
            let value = self.value(row, cell, &mut |it, trimmed| {
                let text =
                    str::from_utf8(if cell.syntax == Syntax::Quoted { it.texts.of(cell) } else { trimmed }).ok()?;
                let is_nested = cell.syntax != Syntax::Quoted && text.starts_with(['{', '[']);
                match serde_json::from_str::<&serde_json::value::RawValue>(text) {
                    _ if !is_nested && !it.fixed => None,
                    _ if cell.syntax == Syntax::Quoted => serde_json::to_string(text).ok(),
                    Ok(_) if text.contains(['\n', '\r']) => String::from_utf8(json::compact(trimmed)).ok(),
                    Ok(_) => Some(text.into()),
                    Err(_) => None,
                }
            });
            array.append_option(value);
        }
        array.finish()
    }
}

/// The same text in every row.
pub(crate) fn repeated(text: &str, rows: usize) -> ArrayRef {
    let views = vec![make_view(text.as_bytes(), 0, 0); rows];
    Arc::new(StringViewArray::new(views.into(), vec![Buffer::from(text.as_bytes())], None))
}
