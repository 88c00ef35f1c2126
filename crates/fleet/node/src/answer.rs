//! A query's answer on its way to a client: a head, then frames as the records of a run.
//!
//! A row is a record. Its key is its frame's number, the window's end if it has one, and its place in the frame.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use headwater_aggregate::{KeyCodec, KeyField, Keys, read_i64, write_i64};
use headwater_cbt::{Run, RunBuilder, RunWriter, Store};
use headwater_engine::{Error, Resources};
use headwater_model::{Failure, FrameHeader, Hosts, Problem, Reservation, Tally, Timestamp};
use serde::{Deserialize, Serialize};

pub struct Answer {
    pub head: AnswerHead,
    pub frames: Run,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerHead {
    /// In Arrow's IPC format.
    schema: Vec<u8>,
    /// How many rows follow, so that a client can tell when it has not had them all.
    pub rows: u64,
    pub ending: Ending,
}

/// How far an answer can be trusted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub tally: Tally,
    pub hosts: Hosts,
    /// Warnings that are not counts of anything.
    pub notes: Vec<String>,
}

impl Ending {
    /// `unseen` warns of names that no record has, which says nothing if there were no records.
    pub fn new(tally: Tally, hosts: Hosts, unseen: Vec<String>) -> Self {
        let notes = if tally.records > 0 { unseen } else { Vec::new() };
        Self { tally, hosts, notes }
    }

    /// Under `strict`, any line or value that was lost makes an answer incomplete.
    pub fn is_complete(&self, strict: bool) -> bool {
        self.hosts.reported == self.hosts.expected
            && !self.tally.is_incomplete()
            && !(strict && self.tally.lost_input())
    }

    pub fn header(&self, strict: bool) -> FrameHeader {
        FrameHeader {
            revision: self.hosts.reported,
            complete: self.is_complete(strict),
            hosts: self.hosts.clone(),
            malformed: self.tally.count(&Problem::Malformed),
            ..FrameHeader::default()
        }
    }
}

impl Answer {
    pub(crate) fn new(schema: &Schema, frames: Run, ending: Ending) -> Result<Self, Failure> {
        let schema =
            StreamWriter::try_new(Vec::new(), schema).and_then(StreamWriter::into_inner).map_err(Failure::trouble)?;
        Ok(Self { head: AnswerHead { schema, rows: frames.len(), ending }, frames })
    }
}

fn row_codec(schema: &Schema) -> Result<KeyCodec, Error> {
    Ok(KeyCodec::new(schema.fields().iter().map(|field| KeyField::ascending(field.data_type().clone())).collect())?)
}

pub(crate) struct FrameWriter {
    codec: KeyCodec,
    writer: RunWriter,
    frames: i64,
    _memory: Reservation,
}

impl FrameWriter {
    pub(crate) fn new(schema: &Schema, resources: &Resources) -> Result<Self, Error> {
        let (writer, _memory) = resources.run_writer()?;
        Ok(Self { codec: row_codec(schema)?, writer, frames: 0, _memory })
    }

    pub(crate) fn write(&mut self, window_end: Option<Timestamp>, rows: &RecordBatch) -> Result<(), Error> {
        let mut encoded = Keys::default();
        self.codec.encode(rows.columns(), rows.num_rows(), &mut encoded)?;
        let mut key = Vec::new();
        for number in [self.frames, window_end.is_some().into(), window_end.map_or(0, |end| end.0)] {
            write_i64(number, &mut key);
        }
        self.frames += 1;
        let frame = key.len();
        for (place, row) in encoded.iter().enumerate() {
            key.truncate(frame);
            write_i64(place as i64, &mut key);
            self.writer.push(&key, row)?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Run, Error> {
        Ok(self.writer.finish()?)
    }
}

/// Turns an answer's blocks back into rows, one block at a time.
pub struct FrameDecoder {
    schema: SchemaRef,
    codec: KeyCodec,
    store: Store,
}

impl FrameDecoder {
    pub fn new(head: &AnswerHead) -> Result<Self, Failure> {
        let schema = StreamReader::try_new(&head.schema[..], None).map_err(Failure::trouble)?.schema();
        Ok(Self { codec: row_codec(&schema)?, schema, store: Store::unbounded() })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The rows of a block, in batches that each lie within one frame, with their windows' ends.
    pub fn decode(&self, block: &[u8]) -> Result<Vec<(Option<Timestamp>, RecordBatch)>, Error> {
        let mut builder = RunBuilder::new(self.store.clone());
        builder.push_block(block)?;
        let (mut cursor, mut decoder) = (builder.finish().cursor(), self.codec.decoder());
        let (mut batches, mut open) = (Vec::new(), None);
        loop {
            let record = cursor.next()?;
            let frame = record.map(|(key, _)| frame_of(key)).transpose()?;
            if let Some((_, window_end)) = open.filter(|_| frame != open) {
                let options = RecordBatchOptions::new().with_row_count(Some(decoder.len()));
                batches.push((
                    window_end,
                    RecordBatch::try_new_with_options(Arc::clone(&self.schema), decoder.finish()?, &options)?,
                ));
            }
            let Some((_, row)) = record else { return Ok(batches) };
            decoder.push(row)?;
            open = frame;
        }
    }
}

fn frame_of(mut key: &[u8]) -> Result<(i64, Option<Timestamp>), Error> {
    let (number, has_end, end) = (read_i64(&mut key)?, read_i64(&mut key)?, read_i64(&mut key)?);
    Ok((number, (has_end != 0).then_some(Timestamp(end))))
}
