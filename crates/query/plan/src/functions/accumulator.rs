//! Runs any of DataFusion's aggregates as a fold.
//!
//! Their states are no format: they change between releases, and a damaged one can panic. So they never leave the
//! master. What travels is each group's values, in the engine's own encoding, and they arrive already in order.

use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion_common::{DataFusionError, ScalarValue};
use datafusion_expr::function::AccumulatorArgs;
use datafusion_expr::{Accumulator, AggregateUDF};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::{Column, Literal};
use headwater_aggregate::{Error, Finished, Fold, Folder, KeyCodec, KeyDecoder, Result};

use crate::wording::in_users_words;

/// An aggregate of DataFusion's, over values that hold its `ORDER BY` keys and then its arguments.
#[derive(Clone, Debug)]
pub(crate) struct Accumulated {
    pub(crate) function: Arc<AggregateUDF>,
    /// For each argument, its value if that is a constant, as a separator must be.
    pub(crate) constants: Vec<Option<ScalarValue>>,
    pub(crate) codec: KeyCodec,
    pub(crate) distinct: bool,
    pub(crate) result: DataType,
}

impl Accumulated {
    fn first_argument(&self) -> usize {
        self.codec.fields().len() - self.constants.len()
    }

    pub(crate) fn accumulator(&self) -> Result<Box<dyn Accumulator>, DataFusionError> {
        let types = self.codec.fields()[self.first_argument()..].iter().map(|field| field.data_type.clone());
        let fields: Vec<FieldRef> = types.map(|data_type| Arc::new(Field::new("argument", data_type, true))).collect();
        let argument = |(place, constant): (usize, &Option<ScalarValue>)| -> Arc<dyn PhysicalExpr> {
            match constant {
                Some(value) => Arc::new(Literal::new(value.clone())),
                None => Arc::new(Column::new("argument", place)),
            }
        };
        self.function.accumulator(AccumulatorArgs {
            return_field: Arc::new(Field::new("result", self.result.clone(), true)),
            schema: &Schema::new(fields.clone()),
            ignore_nulls: false,
            order_bys: &[],
            is_reversed: false,
            name: self.function.name(),
            is_distinct: false,
            exprs: &self.constants.iter().enumerate().map(argument).collect::<Vec<_>>(),
            expr_fields: &fields,
        })
    }
}

impl Fold for Accumulated {
    fn folder(&self) -> Box<dyn Folder> {
        Box::new(Accumulating {
            decoder: self.codec.decoder(),
            call: self.clone(),
            group: None,
            results: Vec::new(),
            bytes: 0,
        })
    }

    fn bytes_to_keep(&self, value: &[u8], count: u64) -> usize {
        (value.len() + size_of::<u128>()).saturating_mul(if self.distinct { 1 } else { count as usize })
    }
}

struct Accumulating {
    call: Accumulated,
    decoder: KeyDecoder,
    group: Option<Box<dyn Accumulator>>,
    results: Vec<ScalarValue>,
    /// What has been fed in since the last results were taken. An aggregate keeps at most about that.
    bytes: usize,
}

fn external(error: DataFusionError) -> Error {
    Error::External(in_users_words(&error.message()))
}

impl Accumulating {
    const ROWS_AT_ONCE: usize = 4096;

    fn feed(&mut self) -> Result<()> {
        if let (Some(group), false) = (&mut self.group, self.decoder.is_empty()) {
            group.update_batch(&self.decoder.finish()?[self.call.first_argument()..]).map_err(external)?;
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<()> {
        self.feed()?;
        if let Some(mut group) = self.group.take() {
            self.results.push(group.evaluate().map_err(external)?);
        }
        Ok(())
    }
}

impl Folder for Accumulating {
    fn begin(&mut self, _: u64) -> Result<()> {
        self.end_group()?;
        self.group = Some(self.call.accumulator().map_err(external)?);
        Ok(())
    }

    fn push(&mut self, value: &[u8], count: u64) -> Result<()> {
        self.bytes += self.call.bytes_to_keep(value, count);
        for _ in 0..if self.call.distinct { 1 } else { count } {
            self.decoder.push(value)?;
            if self.decoder.len() == Self::ROWS_AT_ONCE {
                self.feed()?;
            }
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.bytes + self.results.capacity() * size_of::<ScalarValue>()
    }

    fn finish(&mut self) -> Result<Finished> {
        self.end_group()?;
        self.bytes = 0;
        let values = match self.results.is_empty() {
            true => new_empty_array(&self.call.result),
            false => ScalarValue::iter_to_array(self.results.drain(..)).map_err(external)?,
        };
        Ok(Finished { values: arrow::compute::cast(&values, &self.call.result)?, overflows: 0 })
    }
}
