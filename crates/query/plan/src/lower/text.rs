//! Expressions in words close to those that were written, for `EXPLAIN` and for warnings.

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{Column, ScalarValue};
use datafusion_expr::Expr;

use crate::functions::{ELEMENTS, MEMBER, TAG};

const LONGEST_TEXT: usize = 200;

/// Casts are left out, since most were not written.
pub(super) fn text_of(expr: &Expr, name: &dyn Fn(&Column) -> String) -> String {
    let words = |text: String| Transformed::yes(Expr::Column(Column::new_unqualified(text)));
    let plain = expr.clone().transform_up(|part| {
        Ok(match part {
            Expr::Column(column) => words(name(&column)),
            Expr::Cast(cast) => Transformed::yes(*cast.expr),
            Expr::Literal(value, _) => words(literal(&value)),
            Expr::ScalarFunction(mut call) if [TAG, ELEMENTS].contains(&call.name()) => {
                Transformed::yes(call.args.swap_remove(0))
            }
            Expr::ScalarFunction(call) if call.name() == MEMBER => {
                words(format!("{}.{}", call.args[0], call.args[1].to_string().trim_matches('\'')))
            }
            // DataFusion writes brackets only between one binary operator and another.
            Expr::Not(_) | Expr::Negative(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => {
                part.map_children(|operand| {
                    let is_compound = matches!(operand, Expr::BinaryExpr(_));
                    Ok(if is_compound { words(format!("({operand})")) } else { Transformed::no(operand) })
                })?
            }
            other => Transformed::no(other),
        })
    });
    let text = plain.map_or_else(|_| expr.to_string(), |plain| plain.data.to_string());
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text,
    }
}

fn literal(value: &ScalarValue) -> String {
    let shown = value.to_array().ok().and_then(|array| arrow::util::display::array_value_to_string(&array, 0).ok());
    match shown.filter(|_| !value.is_null()) {
        None => "NULL".into(),
        Some(shown) if value.data_type().is_numeric() || matches!(value, ScalarValue::Boolean(_)) => shown,
        Some(shown) => format!("'{}'", shown.replace('\'', "''")),
    }
}
