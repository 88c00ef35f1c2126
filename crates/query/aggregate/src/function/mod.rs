//! The aggregates that have a bounded, mergeable state.

mod bits;
mod count;
mod ddsketch;
mod exact_sum;
mod extreme;
mod float_sum;
mod hyperloglog;
mod least_row;
mod moment;
mod whole;

use std::sync::Arc;

use arrow::datatypes::DataType;

use crate::error::{Error, Result};
use crate::fraction::Fraction;
use crate::key::KeyField;
use crate::state::Aggregate;

pub use moment::Moment;

/// An aggregate function. All but `First` leave out the rows that have a NULL argument, and all but the counts are
/// NULL over no rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    /// The number of rows, as Int64 or UInt64. It takes any number of arguments.
    Count,
    /// Exact for integers, durations and decimals of up to 128 bits: a result that does not fit is NULL, and counted.
    /// Floats give Float64.
    Sum,
    /// Of what `Sum` takes. A decimal or a duration as the result is rounded toward zero.
    Avg,
    /// Of any type that a key can hold. NaN is above every number.
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    /// Of one Float64 or two.
    Moment(Moment),
    /// The number of distinct rows of the arguments, as Int64 or UInt64: all but exact up to 2,048, and then with a
    /// standard error of 0.8%.
    ApproxDistinct,
    /// `percentile_cont` of a Float64, from values that are each within 0.8%.
    ApproxPercentile {
        fraction: f64,
        descending: bool,
    },
    /// The last argument, of the row that comes first when the other arguments are ordered like this. Among ties, the
    /// least value wins, and NULL only if there is no other.
    First(Vec<KeyField>),
}

/// The aggregate that computes `function` of `arguments` as `result`, or [`Error::Unsupported`].
pub fn build(function: &Function, arguments: &[DataType], result: &DataType) -> Result<Arc<dyn Aggregate>> {
    let floats = *result == DataType::Float64 && arguments.iter().all(|argument| argument == result);
    let aggregate = match (function, arguments) {
        (Function::Count, _) => count::build(arguments, result),
        (Function::Sum | Function::Avg, [argument]) if argument.is_floating() => {
            float_sum::build(*function == Function::Avg, argument, result)
        }
        (Function::Sum | Function::Avg, [argument]) => exact_sum::build(*function == Function::Avg, argument, result),
        (Function::Min | Function::Max, [argument]) if same_values(argument, result) => {
            let greatest = *function == Function::Max;
            extreme::build(greatest, argument).or_else(|| least_row::extreme(greatest, argument, result))
        }
        (Function::BitAnd | Function::BitOr | Function::BitXor, [argument]) if argument == result => {
            bits::build(function, argument)
        }
        (Function::Moment(moment), _) => moment::build(*moment, arguments, result),
        (Function::ApproxDistinct, [_, ..]) => hyperloglog::build(arguments, result),
        (&Function::ApproxPercentile { fraction, descending }, [_]) if floats => {
            Some(ddsketch::build(Fraction::new(fraction)?, descending))
        }
        (Function::First(order), [.., value]) if arguments.len() == order.len() + 1 && same_values(value, result) => {
            least_row::first(order, arguments, result)
        }
        _ => None,
    };
    aggregate.ok_or_else(|| {
        let arguments: Vec<_> = arguments.iter().map(DataType::to_string).collect();
        Error::Unsupported(format!("{function:?} of ({}) as {result}", arguments.join(", ")))
    })
}

/// Whether a key of one type can be decoded as the other.
fn same_values(a: &DataType, b: &DataType) -> bool {
    a == b || a.is_string() && b.is_string()
}
