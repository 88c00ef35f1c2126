//! Encoders for arrays that are made of other arrays. Lists, structs and maps are JSON in every format.

use std::ops::Range;

use arrow::array::{
    AnyDictionaryArray, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, RunArray, StructArray, UnionArray,
};
use arrow::datatypes::{Field, Fields, RunEndIndexType, UnionFields};

use crate::cells::{Cells, Encoder};
use crate::escape::Dialect;

/// Columns as one JSON object a row. Keys are escaped once.
pub(crate) struct Objects<'a> {
    /// Each column, after all that stands between it and the value before.
    members: Vec<(Vec<u8>, Cells<'a>)>,
}

impl<'a> Objects<'a> {
    pub(crate) fn new(fields: &Fields, columns: &'a [ArrayRef], json: Dialect) -> Self {
        let members = fields.iter().zip(columns).enumerate().map(|(index, (field, column))| {
            let mut key = if index == 0 { Vec::new() } else { vec![b','] };
            json.write_text(field.name(), &mut key);
            key.push(b':');
            (key, Cells::new(field, column, json))
        });
        Self { members: members.collect() }
    }

    pub(crate) fn write(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, cells) in &mut self.members {
            out.extend_from_slice(key);
            cells.write(row, out);
        }
        out.push(b'}');
    }
}

pub(crate) fn record(array: &StructArray, dialect: Dialect) -> Encoder<'_> {
    as_json(dialect, |json| {
        let mut objects = Objects::new(array.fields(), array.columns(), json);
        Box::new(move |row, out| objects.write(row, out))
    })
}

pub(crate) fn list<'a, O: OffsetSizeTrait>(
    item: &Field,
    array: &'a GenericListArray<O>,
    dialect: Dialect,
) -> Encoder<'a> {
    let offsets = array.value_offsets();
    items(item, array.values(), dialect, move |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

pub(crate) fn list_view<'a, O: OffsetSizeTrait>(
    item: &Field,
    array: &'a GenericListViewArray<O>,
    dialect: Dialect,
) -> Encoder<'a> {
    items(item, array.values(), dialect, |row| {
        let start = array.value_offset(row).as_usize();
        start..start + array.value_size(row).as_usize()
    })
}

pub(crate) fn fixed_list<'a>(item: &Field, array: &'a FixedSizeListArray, dialect: Dialect) -> Encoder<'a> {
    let length = array.value_length() as usize;
    items(item, array.values(), dialect, move |row| row * length..(row + 1) * length)
}

/// Keys of any type become strings.
pub(crate) fn map(array: &MapArray, dialect: Dialect) -> Encoder<'_> {
    as_json(dialect, |json| {
        let (fields, offsets) = (array.entries().fields(), array.value_offsets());
        let mut keys = Cells::new(&fields[0], array.keys(), Dialect::Raw { terminal: false });
        let mut keys = respelled(json, Box::new(move |entry, out| keys.write(entry, out)));
        let mut values = Cells::new(&fields[1], array.values(), json);
        Box::new(move |row, out| {
            enclose(*b"{}", offsets[row] as usize..offsets[row + 1] as usize, out, |entry, out| {
                keys(entry, out);
                out.push(b':');
                values.write(entry, out);
            });
        })
    })
}

pub(crate) fn dictionary<'a>(field: &Field, array: &'a dyn AnyDictionaryArray, dialect: Dialect) -> Encoder<'a> {
    // With no values every row is NULL, and Arrow refuses to give the keys.
    let keys = if array.values().is_empty() { Vec::new() } else { array.normalized_keys() };
    let mut values = Cells::new(field, array.values(), dialect);
    Box::new(move |row, out| values.write(keys[row], out))
}

pub(crate) fn runs<'a, R: RunEndIndexType>(field: &Field, array: &'a RunArray<R>, dialect: Dialect) -> Encoder<'a> {
    let mut values = Cells::new(field, array.values(), dialect);
    Box::new(move |row, out| values.write(array.get_physical_index(row), out))
}

pub(crate) fn union<'a>(fields: &UnionFields, array: &'a UnionArray, dialect: Dialect) -> Encoder<'a> {
    let mut arms: Vec<_> = fields.iter().map(|(id, field)| (id, Cells::new(field, array.child(id), dialect))).collect();
    Box::new(move |row, out| match arms.iter_mut().find(|(id, _)| *id == array.type_id(row)) {
        Some((_, cells)) => cells.write(array.value_offset(row), out),
        None => out.extend_from_slice(dialect.null()),
    })
}

fn items<'a>(
    item: &Field,
    values: &'a ArrayRef,
    dialect: Dialect,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Encoder<'a> {
    as_json(dialect, |json| {
        let mut values = Cells::new(item, values, json);
        Box::new(move |row, out| enclose(*b"[]", range(row), out, |index, out| values.write(index, out)))
    })
}

fn enclose([open, close]: [u8; 2], range: Range<usize>, out: &mut Vec<u8>, mut write: impl FnMut(usize, &mut Vec<u8>)) {
    out.push(open);
    for index in range.clone() {
        if index != range.start {
            out.push(b',');
        }
        write(index, out);
    }
    out.push(close);
}

/// Builds an encoder that writes JSON. In any other dialect, that JSON is the cell's text.
fn as_json<'a>(dialect: Dialect, build: impl FnOnce(Dialect) -> Encoder<'a>) -> Encoder<'a> {
    match dialect {
        Dialect::Json { .. } => build(dialect),
        _ => respelled(dialect, build(Dialect::Json { terminal: false })),
    }
}

/// Writes what `encode` gives as text in `dialect`.
fn respelled<'a>(dialect: Dialect, mut encode: Encoder<'a>) -> Encoder<'a> {
    let mut scratch = Vec::new();
    Box::new(move |row, out| {
        scratch.clear();
        encode(row, &mut scratch);
        dialect.write_text(&String::from_utf8_lossy(&scratch), out);
    })
}
