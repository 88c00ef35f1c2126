//! Whole rows to keys, and back.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use super::Keys;
use super::builder::Builder;
use super::column::Column;
use super::layout::{Layout, Order, check_column};
use super::plain::{self, Plain};
use crate::error::{Error, Result};

/// One column of a key, and how it sorts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyField {
    pub data_type: DataType,
    pub descending: bool,
    pub nulls_first: bool,
}

impl KeyField {
    /// As `ORDER BY x` sorts: ascending, with NULL last.
    pub fn ascending(data_type: DataType) -> Self {
        Self { data_type, descending: false, nulls_first: false }
    }
}

/// Encodes rows as keys: bytes that compare as the rows do. A clone is cheap.
///
/// ```
/// use std::sync::Arc;
/// use arrow::array::{ArrayRef, Int64Array};
/// use arrow::datatypes::DataType;
/// use headwater_aggregate::{KeyCodec, KeyField, Keys};
///
/// let codec = KeyCodec::new(vec![KeyField::ascending(DataType::Int64)])?;
/// let columns: [ArrayRef; 1] = [Arc::new(Int64Array::from(vec![404, -1]))];
/// let mut keys = Keys::default();
/// codec.encode(&columns, 2, &mut keys)?;
/// assert!(keys.get(1) < keys.get(0));
///
/// let mut decoder = codec.decoder();
/// for key in keys.iter() {
///     decoder.push(key)?;
/// }
/// assert_eq!(decoder.finish()?, columns);
/// # Ok::<(), headwater_aggregate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyCodec {
    fields: Arc<[KeyField]>,
    layouts: Arc<[(Layout, Order)]>,
}

impl KeyCodec {
    pub fn new(fields: Vec<KeyField>) -> Result<Self> {
        let layouts = fields.iter().map(|field| Ok((Layout::of(&field.data_type)?, Order::of(field))));
        Ok(Self { layouts: layouts.collect::<Result<_>>()?, fields: fields.into() })
    }

    pub fn fields(&self) -> &[KeyField] {
        &self.fields
    }

    /// Replaces the contents of `out` with a key for each row.
    pub fn encode(&self, columns: &[ArrayRef], rows: usize, out: &mut Keys) -> Result<()> {
        self.encoder(columns, rows)?.write_all(rows, out);
        Ok(())
    }

    pub(crate) fn encoder(&self, columns: &[ArrayRef], rows: usize) -> Result<Encoder> {
        if columns.len() != self.fields.len() {
            return Err(Error::Invalid(format!("expected {} columns, found {}", self.fields.len(), columns.len())));
        }
        let columns = columns.iter().zip(&*self.fields).zip(&*self.layouts).map(|((array, field), (layout, order))| {
            check_column(array, &field.data_type, rows)?;
            Column::new(array, layout, *order)
        });
        Ok(Encoder { columns: columns.collect::<Result<_>>()? })
    }

    pub fn decoder(&self) -> KeyDecoder {
        let builders = self.layouts.iter().map(|(layout, order)| (Builder::new(layout), *order)).collect();
        KeyDecoder { codec: self.clone(), builders, rows: 0 }
    }

    /// The length of the row at the front of `key`. It checks no more than it needs to find the end.
    #[inline]
    pub fn width(&self, key: &[u8]) -> Result<usize> {
        let mut rest = key;
        for (layout, order) in &*self.layouts {
            layout.skip(&mut rest, *order)?;
        }
        Ok(key.len() - rest.len())
    }
}

/// A batch made ready to encode any of its rows.
pub(crate) struct Encoder {
    pub(super) columns: Vec<Column>,
}

impl Encoder {
    /// Replaces the contents of `out` with a key for each of the batch's `rows`.
    pub(super) fn write_all(&self, rows: usize, out: &mut Keys) {
        out.clear();
        match self.columns.iter().map(Plain::new).collect::<Option<Vec<_>>>() {
            Some(columns) => plain::encode(&columns, rows, &mut out.bytes, &mut out.ends),
            None => (0..rows).for_each(|row| out.push_with(|bytes| self.write(row, bytes))),
        }
    }

    #[inline(always)]
    pub(crate) fn write(&self, row: usize, out: &mut Vec<u8>) {
        for column in &self.columns {
            column.write(row, out);
        }
    }
}

/// Collects keys into columns.
pub struct KeyDecoder {
    codec: KeyCodec,
    builders: Vec<(Builder, Order)>,
    rows: usize,
}

impl KeyDecoder {
    /// Decodes the row at the front of `key`, and returns its length. An error adds no row.
    #[inline]
    pub fn push(&mut self, key: &[u8]) -> Result<usize> {
        let mut rest = key;
        if let Err(error) = self.builders.iter_mut().try_for_each(|(builder, order)| builder.push(&mut rest, *order)) {
            self.builders.iter_mut().for_each(|(builder, _)| builder.truncate(self.rows));
            return Err(error);
        }
        self.rows += 1;
        Ok(key.len() - rest.len())
    }

    /// Adds a row that is NULL in every column.
    pub fn push_null(&mut self) {
        self.builders.iter_mut().for_each(|(builder, _)| builder.push_null());
        self.rows += 1;
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Bytes on the heap.
    pub fn size(&self) -> usize {
        self.builders.iter().map(|(builder, _)| builder.size()).sum()
    }

    /// The rows so far, in exactly the fields' types. The decoder is then as new, even after an error: text that is
    /// not UTF-8, and a number too large for its column, are found here.
    pub fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        let builders = std::mem::replace(self, self.codec.decoder()).builders.into_iter();
        builders.zip(self.codec.fields()).map(|((builder, _), field)| builder.finish(&field.data_type)).collect()
    }
}
