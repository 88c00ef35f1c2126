use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use headwater_model::FrameHeader;

use crate::escape::{Dialect, escape_controls};
use crate::spool::Spool;
use crate::table::Table;
use crate::{Format, Style, lines};

/// Why an answer cannot be written in the format asked for.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unprintable {
    #[error("raw output needs exactly one text column, as in SELECT _raw, and this query has {0} columns")]
    RawColumns(usize),
    #[error("raw output needs a text column, and {0} is not text: write CAST(… AS TEXT), or choose csv")]
    RawType(String),
}

/// Writes the frames of one answer. It buffers its own output, in memory that does not grow with the answer.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow::array::{Int64Array, RecordBatch};
/// # use headwater_model::FrameHeader;
/// # use headwater_output::{Format, Printer, Style};
/// let rows = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![7])) as _)])?;
/// let mut printer = Printer::new(Format::Json, rows.schema(), Vec::new(), Style::default())?;
/// printer.frame(&FrameHeader::default(), &rows)?;
/// printer.finish()?;
/// assert_eq!(printer.into_inner(), b"{\"n\":7}\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Printer<W> {
    schema: SchemaRef,
    layout: Layout,
    spool: Spool<W>,
}

enum Layout {
    Table { table: Table, gather: bool },
    Cells(Dialect),
    Objects(Dialect),
    Frames(Dialect),
}

impl<W: Write> Printer<W> {
    /// Nothing reaches `out` before the first frame, so a query that fails at once leaves no header behind.
    pub fn new(format: Format, schema: SchemaRef, out: W, style: Style) -> Result<Self, Unprintable> {
        let Style { colour, terminal } = style;
        let mut spool = Spool::new(out);
        let layout = match format {
            Format::Table => Layout::Table { table: Table::new(schema.fields(), colour && terminal), gather: false },
            Format::Csv => {
                lines::write_names(schema.fields(), Dialect::Csv { terminal }, &mut spool.text);
                Layout::Cells(Dialect::Csv { terminal })
            }
            Format::Raw => match &schema.fields()[..] {
                [only] if is_text(only.data_type()) => Layout::Cells(Dialect::Raw { terminal }),
                [only] => return Err(Unprintable::RawType(escape_controls(only.name()).into_owned())),
                fields => return Err(Unprintable::RawColumns(fields.len())),
            },
            Format::Json => Layout::Objects(Dialect::Json { terminal }),
            Format::Frames => Layout::Frames(Dialect::Json { terminal }),
        };
        Ok(Self { schema, layout, spool })
    }

    /// Lets a table hold rows back across frames, a thousand or so at a time, so that many small frames line up
    /// under one header. This suits a query that ends, and not a live one. Other formats are unchanged.
    #[must_use]
    pub fn gathering(mut self) -> Self {
        if let Layout::Table { gather, .. } = &mut self.layout {
            *gather = true;
        }
        self
    }

    /// Writes one frame and flushes. The writer's errors, such as a broken pipe, come back as they are.
    pub fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> io::Result<()> {
        let (fields, spool) = (self.schema.fields(), &mut self.spool);
        if rows.num_columns() != fields.len() {
            let message = format!("a frame has {} columns, and its query has {}", rows.num_columns(), fields.len());
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        match &mut self.layout {
            Layout::Table { table, gather } => {
                table.push(fields, rows, spool)?;
                if !*gather {
                    table.print_block(spool)?;
                }
            }
            Layout::Cells(dialect) => lines::write_cells(fields, rows, *dialect, spool)?,
            Layout::Objects(json) => lines::write_objects(fields, rows, *json, spool)?,
            Layout::Frames(json) => lines::write_frame(header, fields, rows, *json, spool)?,
        }
        spool.flush()
    }

    /// Writes what is still held, such as the header of an answer with no rows, and flushes.
    pub fn finish(&mut self) -> io::Result<()> {
        if let Layout::Table { table, .. } = &mut self.layout {
            table.print_block(&mut self.spool)?;
            table.print_header(&mut self.spool.text);
        }
        self.spool.flush()
    }

    pub fn into_inner(self) -> W {
        self.spool.into_inner()
    }
}

/// A column in which no value was seen has the null type, and may as well be text.
fn is_text(kind: &DataType) -> bool {
    match kind {
        DataType::Dictionary(_, values) => is_text(values),
        _ => matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null),
    }
}
