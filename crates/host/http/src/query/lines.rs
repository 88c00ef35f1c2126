//! An answer as lines of JSON: frames, and the notices that a request has asked for.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, SchemaRef};
use axum::body::Bytes;
use headwater_model::{Failure, FrameHeader, is_grouping_key};
use headwater_output::{Format, Printer, Style, warnings};
use headwater_runtime::{Audience, Ending, Stop};
use serde_json::{Value, json};

use super::parameters::Parameters;
use super::pipe::{Piece, Writer};
use crate::errand::Recall;

/// Writes the answer to one statement.
pub(super) struct Lines<'a> {
    pipe: &'a Writer,
    parameters: &'a Parameters,
    recall: &'a Recall,
    announced: Option<SchemaRef>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(pipe: &'a Writer, parameters: &'a Parameters, recall: &'a Recall) -> Self {
        Self { pipe, parameters, recall, announced: None }
    }

    /// A command's answer is one row.
    pub(super) fn outcome(&mut self, words: String) -> Result<(), Stop> {
        let row = RecordBatch::try_from_iter([("outcome", Arc::new(StringArray::from(vec![words])) as _)]);
        self.frame(&FrameHeader { complete: true, ..FrameHeader::default() }, &row.map_err(Failure::trouble)?)
    }

    fn write(&mut self, line: &Value) -> Result<(), Stop> {
        self.pipe.write_all(format!("{line}\n").as_bytes()).map_err(Stop::of_writing)
    }

    fn announce(&mut self, schema: SchemaRef) -> Result<(), Stop> {
        if !self.parameters.notices || self.announced.replace(schema.clone()).as_ref() == Some(&schema) {
            return Ok(());
        }
        let column = |field: &Field| json!({ "name": field.name(), "kind": kind(field.data_type()), "key": is_grouping_key(field) });
        self.write(&json!({ "columns": schema.fields().iter().map(|field| column(field)).collect::<Vec<_>>() }))
    }
}

impl Audience for Lines<'_> {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        self.announce(rows.schema())?;
        let printer = Printer::new(Format::Frames, rows.schema(), self.pipe, Style::default());
        printer.map_err(Failure::mistake)?.frame(header, rows).map_err(Stop::of_writing)
    }

    /// A followed query calls this once it is planned, perhaps long before its first frame. If the client has gone,
    /// the next frame finds that out.
    fn warn(&mut self, ending: &Ending) {
        let mut text = String::new();
        if self.parameters.notices {
            let all = warnings(&ending.tally, &ending.hosts).into_iter().chain(ending.notes.iter().cloned());
            text.extend(all.map(|warning| format!("{}\n", json!({ "warning": warning }))));
        }
        drop(self.pipe.send(Piece::Text(Bytes::from(text))));
    }

    fn is_leaving(&self) -> bool {
        self.recall.has_come()
    }

    fn takes_new_columns(&self) -> bool {
        true
    }

    fn rows_to_redraw(&self) -> Option<usize> {
        self.parameters.redraw
    }

    fn redraw(&mut self, header: &FrameHeader, rows: &RecordBatch, unshown: usize) -> Result<(), Stop> {
        self.announce(rows.schema())?;
        self.write(&json!({ "redraw": { "unshown": unshown } }))?;
        self.frame(header, rows)
    }
}

fn kind(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Dictionary(_, values) => kind(values),
        DataType::Boolean => "boolean",
        DataType::Timestamp(..) => "time",
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text",
        number if number.is_numeric() => "number",
        _ => "other",
    }
}
