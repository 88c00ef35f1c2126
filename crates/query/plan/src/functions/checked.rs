//! Arithmetic and casts that give NULL for a bad value and count it, where DataFusion's wrap or fail the batch.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, Scalar, new_null_array};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{cast, concat, nullif};
use arrow::datatypes::{DataType, Decimal128Type, Field, Int64Type, Schema, TimeUnit, TimestampNanosecondType};
use arrow::util::display::array_value_to_string;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, DataFusionError, Result, ScalarValue, exec_datafusion_err};
use datafusion_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions as physical;
use headwater_engine::Faults;
use headwater_model::Problem;

use super::amplifiers;

/// Functions that fail on text that they cannot read, and those that fail on a result out of range.
const PARSERS: &[&str] = &[
    "to_timestamp",
    "to_timestamp_seconds",
    "to_timestamp_millis",
    "to_timestamp_micros",
    "to_timestamp_nanos",
    "to_date",
    "to_time",
    "to_unixtime",
    "from_unixtime",
    "make_date",
    "make_time",
    "decode",
    "chr",
    super::ELEMENTS,
];
const OVERFLOWING: &[&str] = &["abs", "factorial", "gcd", "lcm", "power", "round", "sqrt"];

/// Replaces whatever can wrap or fail in an expression. `text` is how a warning names the expression.
pub(crate) fn make_checked(expr: Expr, schema: &DFSchema, faults: &Faults, text: &str) -> Result<Expr> {
    let checked = |operation, result: DataType, arguments: Vec<Expr>| {
        let signature = Signature::variadic_any(Volatility::Immutable);
        ScalarUDF::from(Checked { operation, result, signature, faults: faults.clone(), text: text.into() })
            .call(arguments)
    };
    let rewritten = expr.transform_up(|expr| {
        if !matches!(expr, Expr::BinaryExpr(_) | Expr::Negative(_) | Expr::Cast(_) | Expr::ScalarFunction(_)) {
            return Ok(Transformed::no(expr));
        }
        let result = expr.get_type(schema)?;
        Ok(Transformed::yes(match expr {
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Divide | Operator::Modulo), right }) => {
                let divisor = checked(Operation::NonZero, right.get_type(schema)?, vec![*right]);
                checked(Operation::Arithmetic(op), result, vec![*left, divisor])
            }
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
                right,
            }) => checked(Operation::Arithmetic(op), result, vec![*left, *right]),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::BitwiseShiftLeft | Operator::BitwiseShiftRight),
                right,
            }) => checked(Operation::Shift(op), result, vec![*left, *right]),
            Expr::Negative(value) if result.is_signed_integer() => {
                let zero = lit(ScalarValue::new_zero(&result)?);
                checked(Operation::Arithmetic(Operator::Minus), result, vec![zero, *value])
            }
            Expr::Cast(cast) if can_fail(&cast.expr.get_type(schema)?, &result) => {
                checked(Operation::Cast, result, vec![*cast.expr])
            }
            Expr::ScalarFunction(call) if PARSERS.contains(&call.name()) => {
                checked(Operation::Call(call.func, Problem::BadCast), result, call.args)
            }
            Expr::ScalarFunction(call) if OVERFLOWING.contains(&call.name()) => {
                checked(Operation::Call(call.func, Problem::Overflow), result, call.args)
            }
            Expr::ScalarFunction(call) if amplifiers::NAMES.contains(&call.name()) => {
                checked(Operation::Amplify(call.func), result, call.args)
            }
            unchanged => return Ok(Transformed::no(unchanged)),
        }))
    });
    Ok(rewritten?.data)
}

/// A cast that cannot fail is left for DataFusion, which can often remove it.
fn can_fail(from: &DataType, to: &DataType) -> bool {
    let always_fits = from == to || from.is_null() || from.is_numeric() && *to == DataType::Float64;
    !(always_fits || to.is_nested() || to.is_string() && !from.is_binary())
}

#[derive(Debug, PartialEq, Eq)]
enum Operation {
    Arithmetic(Operator),
    Shift(Operator),
    /// A divisor, with NULL for zero.
    NonZero,
    Cast,
    Call(Arc<ScalarUDF>, Problem),
    /// A call whose result can be far larger than its arguments.
    Amplify(Arc<ScalarUDF>),
}

#[derive(Debug)]
struct Checked {
    operation: Operation,
    result: DataType,
    signature: Signature,
    faults: Faults,
    text: String,
}

impl PartialEq for Checked {
    fn eq(&self, other: &Self) -> bool {
        (&self.operation, &self.result) == (&other.operation, &other.result)
    }
}

impl Eq for Checked {}

impl Hash for Checked {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.result.hash(state);
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        "checked"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = match &self.operation {
            Operation::NonZero => self.non_zero(&call.args[0].to_array(call.number_rows)?)?,
            Operation::Cast => self.cast(&call.args[0].to_array(call.number_rows)?)?,
            Operation::Arithmetic(op) => {
                self.isolating(&call, &Problem::Overflow, &|call| in_range(arithmetic(*op, call)?))?
            }
            Operation::Shift(op) => self.isolating(&call, &Problem::Overflow, &|call| shift(*op, call))?,
            Operation::Call(function, problem) => {
                self.isolating(&call, problem, &|call| in_range(function.invoke_with_args(call.clone())?))?
            }
            Operation::Amplify(function) => return amplifiers::invoke(function, call),
        };
        Ok(ColumnarValue::Array(values))
    }
}

impl Checked {
    fn non_zero(&self, divisors: &ArrayRef) -> Result<ArrayRef> {
        if !divisors.data_type().is_numeric() {
            return Ok(divisors.clone());
        }
        let zero = ScalarValue::new_zero(divisors.data_type())?;
        let mut is_zero = eq(divisors, &Scalar::new(zero.to_array()?))?;
        if divisors.data_type().is_floating() {
            // Arrow compares floats by their bits, so -0.0 is not 0.0.
            is_zero =
                arrow::compute::or(&is_zero, &eq(divisors, &Scalar::new(zero.arithmetic_negate()?.to_array()?))?)?;
        }
        self.faults.note(Problem::DivisionByZero, is_zero.true_count() as u64, || self.text.clone());
        Ok(nullif(divisors, &is_zero)?)
    }

    fn cast(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let converted = cast(values, &self.result)?;
        let failed = converted.logical_null_count().saturating_sub(values.logical_null_count());
        self.faults.note(Problem::BadCast, failed as u64, || {
            let first = (0..values.len()).find(|&row| values.is_valid(row) && converted.is_null(row));
            let value = first.and_then(|row| array_value_to_string(values, row).ok()).unwrap_or_default();
            format!("{:?} in {}", value.chars().take(60).collect::<String>(), self.text)
        });
        Ok(converted)
    }

    /// Computes all rows at once. If that fails, it halves them until the rows at fault stand alone.
    fn isolating(
        &self,
        call: &ScalarFunctionArgs,
        problem: &Problem,
        compute: &dyn Fn(&ScalarFunctionArgs) -> Result<ColumnarValue>,
    ) -> Result<ArrayRef> {
        let rows = call.number_rows;
        match compute(call) {
            Ok(values) => values.into_array(rows),
            Err(error @ (DataFusionError::Internal(_) | DataFusionError::NotImplemented(_))) => Err(error),
            Err(error)
                if error.to_string().contains("Invalid") && matches!(self.operation, Operation::Arithmetic(_)) =>
            {
                Err(error)
            }
            Err(_) if rows <= 1 => {
                self.faults.note(problem.clone(), rows as u64, || self.text.clone());
                Ok(new_null_array(&self.result, rows))
            }
            Err(_) => {
                let half = |start, len| {
                    let slice = |argument: &ColumnarValue| match argument {
                        ColumnarValue::Array(values) => ColumnarValue::Array(values.slice(start, len)),
                        scalar => scalar.clone(),
                    };
                    let part = ScalarFunctionArgs {
                        args: call.args.iter().map(slice).collect(),
                        number_rows: len,
                        ..call.clone()
                    };
                    self.isolating(&part, problem, compute)
                };
                Ok(concat(&[&half(0, rows / 2)?, &half(rows / 2, rows - rows / 2)?])?)
            }
        }
    }
}

/// Fails on a distance that DataFusion would take modulo the integer's width.
fn shift(op: Operator, call: &ScalarFunctionArgs) -> Result<ColumnarValue> {
    let width = call.args[0].data_type().primitive_width().map_or(0, |bytes| 8 * bytes as i64);
    let distances = cast(&call.args[1].to_array(1)?, &DataType::Int64)?;
    match distances.as_primitive::<Int64Type>().iter().flatten().all(|distance| (0..width).contains(&distance)) {
        true => arithmetic(op, call),
        false => Err(exec_datafusion_err!("a shift out of range")),
    }
}

/// Fails on what the kernels let through: a decimal with too many digits, or a time that was clamped.
fn in_range(values: ColumnarValue) -> Result<ColumnarValue> {
    match values.data_type() {
        DataType::Decimal128(precision, _) => {
            values
                .to_array(1)?
                .as_primitive::<Decimal128Type>()
                .validate_decimal_precision(precision)
                .map_err(|_| exec_datafusion_err!("too many digits"))?;
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let times = values.to_array(1)?;
            if times
                .as_primitive::<TimestampNanosecondType>()
                .iter()
                .any(|time| matches!(time, Some(i64::MIN | i64::MAX)))
            {
                return Err(exec_datafusion_err!("a time out of range"));
            }
        }
        _ => {}
    }
    Ok(values)
}

/// DataFusion's own arithmetic, which knows dates and intervals too, told to fail rather than wrap.
fn arithmetic(op: Operator, call: &ScalarFunctionArgs) -> Result<ColumnarValue> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    let mut operand = |argument: &ColumnarValue| -> Arc<dyn PhysicalExpr> {
        match argument {
            ColumnarValue::Scalar(value) => Arc::new(physical::Literal::new(value.clone())),
            ColumnarValue::Array(values) => {
                fields.push(Field::new("operand", values.data_type().clone(), true));
                columns.push(values.clone());
                Arc::new(physical::Column::new("operand", columns.len() - 1))
            }
        }
    };
    let expr =
        physical::BinaryExpr::new(operand(&call.args[0]), op, operand(&call.args[1])).with_fail_on_overflow(true);
    let options = RecordBatchOptions::new().with_row_count(Some(call.number_rows));
    expr.evaluate(&RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}
