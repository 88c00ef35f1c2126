//! What a plan reads. A stream is scanned once, for all of the columns that any part of the plan needs.

use std::sync::Arc;

use datafusion_expr::TableScan;
use headwater_engine::{Branch, Root, Scan, WorkerPlan};
use headwater_model::{Column, ColumnType, ScanRequest, TimeRange, hidden};

use super::Result;
use crate::bind::StreamSource;
use crate::{RelationName, SqlError};

#[derive(Clone, Default)]
pub(super) struct Reads {
    scans: Vec<(RelationName, Scan)>,
    tables: Vec<(RelationName, Scan)>,
    pub(super) branches: Vec<Arc<Branch>>,
}

/// Whether a relation is read whole, and not as rows that arrive.
pub(super) fn is_plain_table(source: &StreamSource) -> bool {
    source.traits.is_table && source.traits.change.is_none()
}

/// What a scan reads, and which of its columns.
pub(super) fn projection_of(scan: &TableScan) -> Result<(&StreamSource, Vec<usize>)> {
    let source = StreamSource::of(scan).ok_or_else(|| SqlError::new("only streams can be scanned"))?;
    Ok((source, scan.projection.clone().unwrap_or_else(|| (0..source.schema.fields().len()).collect())))
}

pub(super) fn time_column() -> Column {
    Column { hidden: true, ..Column::fixed(hidden::TIME, ColumnType::Timestamp) }
}

pub(super) fn text_column(name: &str) -> Column {
    Column { hidden: true, ..Column::fixed(name, ColumnType::Text) }
}

impl Reads {
    pub(super) fn root(&mut self, source: &StreamSource, times: TimeRange) -> Result<Root> {
        let is_table = source.traits.is_table;
        if !times.is_everything() && !source.timed && !is_table {
            let error =
                SqlError::new(format!("--since and --until need times, and {} has no time column", source.name));
            return Err(error.help(
                "name it, as in CREATE STREAM s WITH (path = '…', time = 'started'), or declare it with CREATE TABLE",
            ));
        }
        let (known, root, times): (_, fn(usize) -> Root, _) = match is_table {
            true if is_plain_table(source) => (&mut self.tables, Root::Table, TimeRange::default()),
            // What a table holds at a time depends on all of the changes before.
            true => (&mut self.scans, Root::Scan, TimeRange { since: None, ..times }),
            false => (&mut self.scans, Root::Scan, times),
        };
        Ok(root(known.iter().position(|(name, _)| *name == source.name).unwrap_or_else(|| {
            let request = ScanRequest { times, ..ScanRequest::default() };
            known.push((source.name.clone(), Scan { stream: source.name.to_string(), request, is_table }));
            known.len() - 1
        })))
    }

    pub(super) fn request(&mut self, root: Root) -> &mut ScanRequest {
        match root {
            Root::Scan(place) => &mut self.scans[place].1.request,
            Root::Table(place) => &mut self.tables[place].1.request,
        }
    }

    /// Has a column scanned, and gives its place in the scan.
    pub(super) fn column(&mut self, root: Root, column: &Column) -> usize {
        let columns = &mut self.request(root).columns;
        columns.iter().position(|known| known.name == column.name).unwrap_or_else(|| {
            columns.push(column.clone());
            columns.len() - 1
        })
    }

    pub(super) fn names(&mut self, root: Root, columns: &[usize]) -> Vec<String> {
        columns.iter().filter_map(|&column| Some(self.request(root).columns.get(column)?.name.clone())).collect()
    }

    /// The worker half, and the names of its scans and of its tables.
    pub(super) fn finish(
        mut self,
        is_whole: impl Fn(&RelationName) -> bool,
        is_metered: bool,
    ) -> (Option<Arc<WorkerPlan>>, [Vec<RelationName>; 2]) {
        self.scans
            .iter_mut()
            .chain(&mut self.tables)
            .for_each(|(name, scan)| scan.request.every_column = is_whole(name));
        let ((streams, scans), (table_names, tables)) =
            (self.scans.into_iter().unzip(), self.tables.into_iter().unzip());
        let half = (!self.branches.is_empty())
            .then(|| Arc::new(WorkerPlan { scans, tables, branches: self.branches, is_metered, local: None }));
        (half, [streams, table_names])
    }
}
