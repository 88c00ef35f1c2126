//! Logs in memory. Their values are text, and are converted to the types that a scan asks for.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray, StringViewArray, new_null_array};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use arrow::datatypes::Schema;
use headwater_model::{
    Budget, Column, ColumnType, Failure, ScanRequest, Shape, StreamDeclaration, Tally, Timestamp, hidden,
};
use headwater_node::{Chunk, Logs, OpenFailure, OpenStream, Pass, PassReader, Start, Tail};
use headwater_plan::{Declared, Statement, parse_script};

use crate::replay::Replay;

/// One host's part of a stream. A column named `ts` is its time.
#[derive(Clone)]
pub(crate) struct Log {
    pub shape: Shape,
    pub rows: Vec<Vec<Option<String>>>,
    pub host: String,
    pub chunk_rows: usize,
    /// How many chunks have been read from it and from its clones.
    pub chunks_read: Arc<AtomicUsize>,
}

impl Log {
    pub(crate) fn new(columns: &[(&str, ColumnType)]) -> Self {
        let mut columns: Vec<Column> = columns.iter().map(|&(name, kind)| Column::found(name, kind)).collect();
        let time = columns.iter().find(|column| column.name == "ts").map(|column| column.name.clone());
        columns.iter_mut().for_each(|column| column.hidden = column.name.contains('.'));
        columns.push(Column { hidden: true, ..Column::fixed(hidden::TIME, ColumnType::Timestamp) });
        columns.push(Column { hidden: true, ..Column::fixed(hidden::HOST, ColumnType::Text) });
        let open = columns.iter().any(|column| column.kind == ColumnType::Json);
        let shape = Shape { formats: Vec::new(), columns, time, open, traits: Default::default() };
        Self { shape, rows: Vec::new(), host: String::new(), chunk_rows: 2, chunks_read: Arc::default() }
    }

    /// Reads a line of `name TYPE` and then a line for each row, with `|` between cells. An empty cell is NULL.
    /// A declaration may come before those.
    pub(crate) fn parse(text: &str) -> Self {
        if let Some((declaration, rest)) = text.split_once('\n').filter(|_| text.starts_with("CREATE")) {
            return Self::parse(rest).declared(declaration);
        }
        use ColumnType::*;
        let mut lines = text.lines().map(|line| line.split('|').map(str::trim));
        let columns = lines.next().unwrap().map(|cell| {
            let (name, written) = cell.split_once(' ').unwrap();
            let kinds = [Boolean, Integer, WideInteger, Float, Timestamp, Json, Text];
            (name, kinds.into_iter().find(|kind| kind.to_string() == written).unwrap())
        });
        let log = Self::new(&columns.collect::<Vec<_>>());
        let rows = lines.map(|cells| cells.map(|cell| (!cell.is_empty()).then(|| cell.to_owned())).collect());
        Self { rows: rows.collect(), ..log }
    }

    /// With the traits that a `CREATE STREAM` or `CREATE TABLE` gives.
    pub(crate) fn declared(mut self, declaration: &str) -> Self {
        match parse_script(declaration).unwrap().remove(0) {
            Statement::Declare { declared: Declared::Stream(stream), .. } => self.shape.traits = stream.traits,
            other => panic!("{other:?} declares no stream"),
        }
        self
    }

    pub(crate) fn time_of(text: &str) -> Timestamp {
        Timestamp(string_to_timestamp_nanos(text).unwrap())
    }

    pub(crate) fn times(&self) -> impl Iterator<Item = Timestamp> {
        let column = self.shape.columns.iter().position(|column| column.name == "ts");
        self.rows.iter().filter_map(move |row| row[column?].as_deref().map(Self::time_of))
    }

    pub(crate) fn opened(&self) -> Arc<dyn OpenStream> {
        Arc::new(Opened(Arc::new(self.clone())))
    }

    /// The rows in order, cut into so many parts. Each part of a table is all of it.
    pub(crate) fn part(&self, part: usize, parts: usize) -> Self {
        let host = part;
        let (part, parts) = if self.shape.traits.is_table { (0, 1) } else { (part, parts) };
        let rows = self.rows[self.rows.len() * part / parts..self.rows.len() * (part + 1) / parts].to_vec();
        Self { rows, host: format!("host-{host}"), ..self.clone() }
    }
}

pub(crate) struct InMemory(BTreeMap<String, Arc<Opened>>);

impl InMemory {
    pub(crate) fn new(logs: Vec<(&str, Log)>) -> Self {
        Self(logs.into_iter().map(|(name, log)| (name.to_owned(), Arc::new(Opened(Arc::new(log))))).collect())
    }
}

impl Logs for InMemory {
    fn open(&self, declaration: &StreamDeclaration) -> Result<Arc<dyn OpenStream>, OpenFailure> {
        Ok(self.0[&declaration.name].clone())
    }
}

struct Opened(Arc<Log>);

impl OpenStream for Opened {
    fn shape(&self) -> &Shape {
        &self.0.shape
    }

    fn scan(&self, request: &ScanRequest, _: &Budget) -> Result<Arc<dyn Pass>, Failure> {
        let (log, columns) = (self.0.clone(), request.columns.clone());
        Ok(Arc::new(Reading { log, columns, next: Arc::default(), tally: Arc::default() }))
    }

    fn follow(&self, request: &ScanRequest, start: Start, budget: &Budget) -> Result<Box<dyn Tail>, Failure> {
        Replay::of(&self.0, request, start, budget)
    }
}

/// Clones share their place in the log.
#[derive(Clone)]
struct Reading {
    log: Arc<Log>,
    columns: Vec<Column>,
    next: Arc<AtomicUsize>,
    tally: Arc<Mutex<Tally>>,
}

impl Pass for Reading {
    fn reader(&self) -> Box<dyn PassReader> {
        Box::new(self.clone())
    }

    fn finish(&self) -> Tally {
        self.tally.lock().unwrap().clone()
    }
}

impl PassReader for Reading {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        let sequence = self.next.fetch_add(1, SeqCst);
        let Some(rows) = self.log.rows.chunks(self.log.chunk_rows).nth(sequence) else { return Ok(None) };
        self.log.chunks_read.fetch_add(1, SeqCst);
        let mut tally = self.tally.lock().unwrap();
        tally.records += rows.len() as u64;
        let mut values = |column: &Column| -> ArrayRef {
            if column.name == hidden::HOST {
                return Arc::new(StringViewArray::from_iter_values(rows.iter().map(|_| &self.log.host)));
            }
            let name = if column.name == hidden::TIME { "ts" } else { &column.name };
            let Some(place) = self.log.shape.columns.iter().position(|known| known.name == name) else {
                return new_null_array(&column.kind.data_type(), rows.len());
            };
            let text: StringArray = rows.iter().map(|row| row[place].as_deref()).collect();
            let values = cast(&text, &column.kind.data_type()).unwrap();
            if values.null_count() > text.null_count() {
                tally.widen(column.name.clone(), ColumnType::Text);
            }
            values
        };
        let columns = self.columns.iter().map(&mut values).collect();
        let schema = Arc::new(Schema::new(self.columns.iter().map(Column::field).collect::<Vec<_>>()));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let rows = RecordBatch::try_new_with_options(schema, columns, &options).unwrap();
        Ok(Some(Chunk { too_narrow: !tally.wider.is_empty(), ..Chunk::new(sequence as u64, rows) }))
    }
}
