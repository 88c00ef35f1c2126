//! Takes conditions apart: into those that can fail, a join's keys, and the bounds that it puts on time.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_common::ScalarValue;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{Between, BinaryExpr, Expr, JoinType, Operator};
use headwater_aggregate::{KeyCodec, KeyField};
use headwater_engine::{Expression, JoinKind, Step};

use super::Result;
use super::compile::Compiler;
use super::layout::{Layout, index_of, placed_column, replace_columns};
use crate::SqlError;

pub(super) fn may_fail(condition: &Expr) -> bool {
    let found = condition.exists(|part| {
        Ok(match part {
            Expr::BinaryExpr(binary) => matches!(binary.op, Operator::Divide | Operator::Modulo),
            Expr::Cast(cast) => cast.expr.any_column_refs(),
            _ => false,
        })
    });
    found.unwrap_or(true)
}

/// A balanced tree, so that many conditions do not make a deep one.
pub(super) fn all_of(mut conditions: Vec<Expr>) -> Option<Expr> {
    if conditions.len() < 2 {
        return conditions.pop();
    }
    let later = conditions.split_off(conditions.len().div_ceil(2));
    Some(all_of(conditions)?.and(all_of(later)?))
}

/// What can fail sees only the rows that have passed what stands before it, as in `n > 0 AND 1 / n < 1`.
pub(super) fn guarded(conditions: &[Expr]) -> impl Iterator<Item = Expr> {
    conditions.chunk_by(|_, next| !may_fail(next)).filter_map(|run| all_of(run.to_vec()))
}

pub(super) fn codec_of(types: impl IntoIterator<Item = DataType>) -> Result<KeyCodec> {
    Ok(KeyCodec::new(types.into_iter().map(KeyField::ascending).collect())?)
}

pub(super) fn key_codec(keys: &[Expression]) -> Result<KeyCodec> {
    codec_of(keys.iter().map(|key| key.data_type().clone()))
}

pub(super) fn kind_of(join: JoinType) -> Result<JoinKind> {
    Ok(match join {
        JoinType::Inner => JoinKind::Inner,
        JoinType::Left => JoinKind::Left,
        JoinType::Right => JoinKind::Right,
        JoinType::Full => JoinKind::Full,
        JoinType::LeftSemi => JoinKind::Semi,
        JoinType::LeftAnti => JoinKind::Anti,
        JoinType::LeftMark => JoinKind::Mark,
        other => return Err(SqlError::unsupported(format!("a {other} join"))),
    })
}

/// The columns that a placed expression reads.
pub(super) fn columns_of(placed: &Expr) -> impl Iterator<Item = usize> {
    placed.column_refs().into_iter().filter_map(index_of)
}

pub(super) fn shifted(placed: &Expr, place: impl Fn(usize) -> usize) -> Expr {
    replace_columns(placed, |column| placed_column(place(column))).unwrap_or_else(|| placed.clone())
}

/// The two sides of an equality, with the input that each reads, if each reads one and they differ.
pub(super) fn equated(placed: &Expr, input_of: impl Fn(usize) -> usize) -> Option<[(usize, &Expr); 2]> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = placed else { return None };
    let only_input = |side: &Expr| {
        let mut inputs = columns_of(side).map(&input_of);
        inputs.next().filter(|&first| inputs.all(|input| input == first) && !side.is_volatile())
    };
    let mut sides = [(only_input(left)?, &**left), (only_input(right)?, &**right)];
    sides.sort_by_key(|&(input, _)| input);
    (sides[0].0 != sides[1].0).then_some(sides)
}

/// A join's conditions, over the columns of a left row and then a right one.
pub(super) struct Matching {
    pub(super) keys: [Vec<Expression>; 2],
    pub(super) others: Vec<Expr>,
}

impl Compiler {
    pub(super) fn condition(&self, placed: Expr, layout: &Layout) -> Result<Expression> {
        let condition = self.compile_placed(placed.clone(), layout)?;
        match condition.data_type() {
            DataType::Boolean => Ok(condition),
            _ => self.compile_placed(datafusion_expr::cast(placed, DataType::Boolean), layout),
        }
    }

    pub(super) fn filters(&self, placed: &[Expr], layout: &Layout) -> Result<Vec<Step>> {
        guarded(placed).map(|condition| self.condition(condition, layout).map(Step::Filter)).collect()
    }

    pub(super) fn matching(&self, placed: &[Expr], sides: [&Layout; 2]) -> Result<Matching> {
        let (width, mut matching) = (sides[0].columns.len(), Matching { keys: Default::default(), others: Vec::new() });
        for condition in placed {
            let Some([(_, left), (_, right)]) = equated(condition, |column| usize::from(column >= width)) else {
                matching.others.push(condition.clone());
                continue;
            };
            let (left, right) = (
                self.compile_placed(left.clone(), sides[0])?,
                self.compile_placed(shifted(right, |it| it - width), sides[1])?,
            );
            if left.data_type() == right.data_type() {
                matching.keys.iter_mut().zip([left, right]).for_each(|(keys, key)| keys.push(key));
            } else {
                matching.others.push(condition.clone());
            }
        }
        Ok(matching)
    }

    /// Each `(a, b, n)` for which a condition says that the timestamp in column `a` is at most `n` ns after that in `b`.
    pub(super) fn time_bounds(&self, placed: &Expr) -> Vec<(usize, usize, i64)> {
        let at_most = |a: &Expr, b: &Expr| {
            let ((a, a_offset), (b, b_offset)) = (self.time_plus(a)?, self.time_plus(b)?);
            Some((a, b, b_offset.checked_sub(a_offset)?))
        };
        let bounds = match placed {
            Expr::Between(Between { expr, negated: false, low, high }) => [at_most(low, expr), at_most(expr, high)],
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => [
                at_most(left, right).filter(|_| matches!(op, Operator::Lt | Operator::LtEq | Operator::Eq)),
                at_most(right, left).filter(|_| matches!(op, Operator::Gt | Operator::GtEq | Operator::Eq)),
            ],
            _ => [None, None],
        };
        bounds.into_iter().flatten().collect()
    }

    /// The column and the nanoseconds of an expression such as `ts + INTERVAL '5' MINUTE`.
    fn time_plus(&self, placed: &Expr) -> Option<(usize, i64)> {
        const DAY: i64 = 86_400 * 1_000_000_000;
        match placed {
            Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _)) => {
                self.time_plus(&cast.expr)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Plus | Operator::Minus), right }) => {
                let (column, offset) = self.time_plus(left)?;
                let ScalarValue::IntervalMonthDayNano(Some(length)) = self.silent().constant(right).ok()?? else {
                    return None;
                };
                let nanos = i64::from(length.days)
                    .checked_mul(DAY)?
                    .checked_add(length.nanoseconds)
                    .filter(|_| length.months == 0)?;
                Some((
                    column,
                    if *op == Operator::Plus { offset.checked_add(nanos)? } else { offset.checked_sub(nanos)? },
                ))
            }
            other => Some((index_of(other.try_as_col()?)?, 0)),
        }
    }
}
