//! Lowers the frame of a function with `OVER`.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use headwater_engine::{Frame, Reach};

use super::Result;
use crate::SqlError;

const NANOS_A_DAY: i128 = 86_400_000_000_000;

pub(super) fn frame(written: &WindowFrame) -> Result<Frame> {
    let reach = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::CurrentRow if written.units == WindowFrameUnits::Rows => Ok(Reach::Rows(0)),
        WindowFrameBound::CurrentRow => Ok(Reach::Peers(0)),
        _ if bound.is_unbounded() => Ok(Reach::Unbounded),
        WindowFrameBound::Preceding(distance) => reach(written.units, distance, -1),
        WindowFrameBound::Following(distance) => reach(written.units, distance, 1),
    };
    Ok(Frame { start: reach(&written.start_bound)?, end: reach(&written.end_bound)? })
}

fn reach(units: WindowFrameUnits, distance: &ScalarValue, sign: i8) -> Result<Reach> {
    let wrong = || SqlError::new("a frame's distance must be a number or an interval that is not negative");
    let whole = match distance {
        ScalarValue::IntervalMonthDayNano(Some(length)) if length.months != 0 => {
            return Err(SqlError::new("a frame cannot be measured in months, which vary in length")
                .help("write INTERVAL '30' DAY"));
        }
        ScalarValue::IntervalMonthDayNano(Some(length)) => {
            i128::from(length.days) * NANOS_A_DAY + i128::from(length.nanoseconds)
        }
        ScalarValue::Decimal128(Some(digits), ..) => *digits,
        float if float.data_type().is_floating() => match float.cast_to(&DataType::Float64)? {
            ScalarValue::Float64(Some(distance)) if distance.is_finite() && distance >= 0.0 => {
                return Ok(Reach::Float(f64::from(sign) * distance));
            }
            _ => return Err(wrong()),
        },
        other => match other.cast_to(&DataType::Decimal128(38, 0)) {
            Ok(ScalarValue::Decimal128(Some(whole), ..)) => whole,
            _ => return Err(wrong()),
        },
    };
    let count = i64::from(sign) * i64::try_from(whole).unwrap_or(i64::MAX).max(0);
    match units {
        _ if whole < 0 => Err(wrong()),
        WindowFrameUnits::Rows => Ok(Reach::Rows(count)),
        WindowFrameUnits::Groups => Ok(Reach::Peers(count)),
        WindowFrameUnits::Range => Ok(Reach::Whole(i128::from(sign) * whole)),
    }
}
