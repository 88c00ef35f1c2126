use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef, TimestampNanosecondType};
use headwater_model::{Column, ColumnType, Example, Failure, Problem, ScanRequest, Tally, Timestamp};

use super::lot::Lot;
use super::scan::place_of;
use crate::Chunk;

/// Makes of a lot what one reader's own tail would have given: its columns, its rows and its tally.
pub(super) struct Sieve {
    pub(super) request: ScanRequest,
    pub(super) closed_before: Option<Timestamp>,
    schema: SchemaRef,
    /// The columns of the last lot, and where the request's are among them.
    places: Option<(Arc<[Column]>, Vec<usize>)>,
}

impl Sieve {
    pub(super) fn new(request: ScanRequest) -> Self {
        let schema = Arc::new(Schema::new(request.columns.iter().map(Column::field).collect::<Vec<_>>()));
        Self { request, closed_before: None, schema, places: None }
    }

    pub(super) fn nothing(&self) -> Chunk {
        Chunk { bytes: 0, ..Chunk::new(0, RecordBatch::new_empty(self.schema.clone())) }
    }

    /// `time` is the name of the stream's time column.
    pub(super) fn sift(&mut self, lot: &Lot, time: Option<&str>) -> Result<(Chunk, Tally), Failure> {
        let mut tally = self.own_part(lot, time);
        let mut rows = self.project(lot)?;
        if let Some(keep) = self.keep(lot, self.request.punctuations().map(|column| rows.column(column)), &mut tally) {
            rows = filter_record_batch(&rows, &keep).map_err(Failure::trouble)?;
        }
        let (too_narrow, bytes, skimmed) = (!tally.wider.is_empty(), lot.chunk.bytes, lot.chunk.skimmed.clone());
        let (future_rows, strays) = Default::default();
        Ok((Chunk { sequence: 0, rows, too_narrow, bytes, skimmed, future_rows, strays }, tally))
    }

    fn project(&mut self, lot: &Lot) -> Result<RecordBatch, Failure> {
        self.places.take_if(|(columns, _)| !Arc::ptr_eq(columns, &lot.columns));
        let (_, places) = self.places.get_or_insert_with(|| {
            (lot.columns.clone(), self.request.columns.iter().filter_map(|it| place_of(&lot.columns, it)).collect())
        });
        let arrays = places.iter().map(|&place| lot.chunk.rows.column(place).clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(lot.chunk.rows.num_rows()));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(Failure::trouble)
    }

    fn needs_times(&self) -> bool {
        self.closed_before.is_some() || !self.request.times.is_everything()
    }

    /// The rows to keep, unless that is plainly all of them. Those that are left out are counted.
    fn keep(&self, lot: &Lot, punctuations: Option<&ArrayRef>, tally: &mut Tally) -> Option<BooleanArray> {
        let Chunk { rows, future_rows, strays, .. } = &lot.chunk;
        let earliest = self.closed_before.max(self.request.times.since);
        if !self.needs_times() || lot.oldest >= earliest && future_rows.is_empty() {
            return None;
        }
        let mut left_out = BTreeMap::<Problem, (u64, Option<Timestamp>)>::new();
        let is_kept = |(row, time): (usize, Option<i64>)| {
            if time.is_none() && punctuations.is_some_and(|lines| lines.is_valid(row)) {
                return true;
            }
            let (time, is_future) = (time.map(Timestamp), future_rows.binary_search(&row).is_ok());
            let verdict = self.request.times.admits(time, self.closed_before, is_future);
            verdict.unwrap_or_else(|problem| (left_out.entry(problem).or_insert((0, time)).0 += 1, false).1)
        };
        let times = rows.column(0).as_primitive::<TimestampNanosecondType>();
        let keep = BooleanArray::new(times.iter().enumerate().map(is_kept).collect(), None);
        for (problem, (count, time)) in left_out {
            let detail = time.map(|time| format!("stamped {time}")).unwrap_or_default();
            let example = strays.get(&problem).cloned().unwrap_or(Example { detail, ..Example::default() });
            tally.note(problem, count, example);
        }
        Some(keep)
    }

    /// The lot's tally, without what is only about other readers' columns.
    fn own_part(&self, lot: &Lot, time: Option<&str>) -> Tally {
        let mut tally = lot.tally.clone();
        let has = |columns: &[Column], name: &str, kind| columns.iter().any(|it| it.name == name && it.kind == kind);
        let asks_for_time = || place_of(&self.request.columns, &lot.columns[0]).is_some();
        let is_own = |name: &str, kind: ColumnType| match kind {
            _ if has(&self.request.columns, name, kind) => true,
            ColumnType::Timestamp if Some(name) == time || !has(&lot.columns[1..], name, kind) => {
                self.needs_times() || asks_for_time()
            }
            _ => !has(&lot.columns, name, kind),
        };
        let is_others =
            |problem: &Problem| matches!(problem, Problem::Unfit { column, kind } if !is_own(column, *kind));
        let others: Vec<_> = tally.problems.extract_if(.., |problem, _| is_others(problem)).collect();
        for (problem, _) in others {
            let Problem::Unfit { column: name, .. } = problem else { continue };
            if !tally.problems.keys().any(|own| matches!(own, Problem::Unfit { column, .. } if *column == name)) {
                tally.wider.remove(&name);
            }
        }
        tally
    }
}
