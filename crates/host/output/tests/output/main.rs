mod formats;
mod round_trip;
mod table;
mod values;
mod warnings;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::Schema;
use headwater_model::{Column, ColumnType, FrameHeader};
use headwater_output::{Format, Printer, Style};

const PIPE: Style = Style { colour: false, terminal: false };
const TERMINAL: Style = Style { colour: false, terminal: true };

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// One column, `v`, that is marked as holding JSON.
fn json_column(texts: Vec<&str>) -> RecordBatch {
    let schema = Schema::new(vec![Column::found("v", ColumnType::Json).field()]);
    RecordBatch::try_new(schema.into(), vec![array(StringViewArray::from(texts))]).unwrap()
}

fn print_frames(mut printer: Printer<Vec<u8>>, frames: &[RecordBatch]) -> String {
    for rows in frames {
        printer.frame(&FrameHeader::default(), rows).unwrap();
    }
    printer.finish().unwrap();
    String::from_utf8(printer.into_inner()).unwrap()
}

fn print(format: Format, style: Style, rows: &RecordBatch) -> String {
    print_frames(Printer::new(format, rows.schema(), Vec::new(), style).unwrap(), std::slice::from_ref(rows))
}
