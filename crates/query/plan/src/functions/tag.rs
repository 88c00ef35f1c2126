use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

/// `TAG(x, number)` is `x`, under a name of its own.
///
/// DataFusion names an expression without its casts and brackets, and refuses two of one name side by side.
pub(crate) const TAG: &str = "\u{1}tag";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Tag(Signature);

impl Tag {
    pub(super) fn function() -> ScalarUDF {
        Self(Signature::any(2, Volatility::Immutable)).into()
    }
}

impl ScalarUDFImpl for Tag {
    fn name(&self) -> &str {
        TAG
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn simplify(&self, mut arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(ExprSimplifyResult::Simplified(arguments.swap_remove(0)))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
