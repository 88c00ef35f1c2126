//! Looks inside JSON text that the scanner has not taken apart, such as an array's elements.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListBuilder, StringViewBuilder};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, Result, ScalarValue, exec_datafusion_err, internal_err, plan_err};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion_expr::{
    ColumnarValue, ExprSchemable, GetFieldAccess, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    lit,
};
use serde_json::value::RawValue;

/// `ELEMENTS(x)`: a JSON array as a list of text. A list stays as it is.
pub(crate) const ELEMENTS: &str = "\u{1}unnest";
/// `MEMBER(x, 'a.b', any_case)`: the key `b` inside `a`, or else the key `"a.b"`, as text.
pub(crate) const MEMBER: &str = "\u{1}member";

/// A column of which no value has been seen may yet hold JSON.
pub(crate) fn may_hold_json(data_type: &DataType) -> bool {
    data_type.is_string() || data_type.is_null()
}

fn texts(call: &ScalarFunctionArgs) -> Result<ArrayRef> {
    Ok(cast(&call.args[0].to_array(call.number_rows)?, &DataType::Utf8View)?)
}

/// A string loses its quotes, `null` is NULL, and anything else stays as it was written.
fn append(value: Option<&RawValue>, to: &mut StringViewBuilder) {
    match value.map(RawValue::get) {
        None | Some("null") => to.append_null(),
        Some(text) if text.starts_with('"') => match serde_json::from_str::<String>(text) {
            Ok(unquoted) => to.append_value(unquoted),
            // Half of a surrogate pair is no character, so its escape stays.
            Err(_) => to.append_value(&text[1..text.len() - 1]),
        },
        Some(text) => to.append_value(text),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Elements(Signature);

impl Elements {
    pub(super) fn function() -> ScalarUDF {
        Self(Signature::any(1, Volatility::Immutable)).into()
    }
}

impl ScalarUDFImpl for Elements {
    fn name(&self) -> &str {
        ELEMENTS
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match &arguments[0] {
            text if may_hold_json(text) => Ok(DataType::new_list(DataType::Utf8View, true)),
            list @ (DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)) => Ok(list.clone()),
            other => plan_err!("unnest needs a list or a JSON array, not {other}"),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !may_hold_json(&call.args[0].data_type()) {
            return Ok(call.args[0].clone());
        }
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        for text in texts(&call)?.as_string_view() {
            let elements: Option<Vec<&RawValue>> =
                serde_json::from_str(text.unwrap_or("null")).map_err(|_| exec_datafusion_err!("not a JSON array"))?;
            elements.iter().flatten().for_each(|&element| append(Some(element), lists.values()));
            lists.append(elements.is_some());
        }
        Ok(ColumnarValue::Array(Arc::new(lists.finish())))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Member(Signature);

impl Member {
    pub(super) fn function() -> ScalarUDF {
        Self(Signature::any(3, Volatility::Immutable)).into()
    }
}

impl ScalarUDFImpl for Member {
    fn name(&self) -> &str {
        MEMBER
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [_, ColumnarValue::Scalar(path), ColumnarValue::Scalar(ScalarValue::Boolean(Some(any_case)))] =
            &call.args[..]
        else {
            return internal_err!("a key must be a constant");
        };
        let (path, mut found) = (path.try_as_str().flatten().unwrap_or_default(), StringViewBuilder::new());
        for text in texts(&call)?.as_string_view() {
            append(text.and_then(|text| member(text, path, *any_case)), &mut found);
        }
        Ok(ColumnarValue::Array(Arc::new(found.finish())))
    }
}

fn member<'a>(text: &'a str, path: &str, any_case: bool) -> Option<&'a RawValue> {
    let object: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let get = |key: &str| {
        let alike = || object.iter().find(|(known, _)| any_case && known.to_lowercase() == key.to_lowercase());
        object.get(key).or_else(|| Some(alike()?.1)).copied()
    };
    let inside = |(dot, _)| member(get(&path[..dot])?.get(), &path[dot + 1..], any_case);
    path.match_indices('.').find_map(inside).or_else(|| get(path))
}

/// `x['key']` and `x[1]`, where `x` is JSON.
#[derive(Debug)]
pub(super) struct JsonAccess;

impl ExprPlanner for JsonAccess {
    fn plan_field_access(
        &self,
        mut raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        if raw.expr.get_type(schema).is_ok_and(|found| may_hold_json(&found)) {
            if let GetFieldAccess::NamedStructField { name } = raw.field_access {
                return Ok(PlannerResult::Planned(Member::function().call(vec![raw.expr, lit(name), lit(false)])));
            }
            raw.expr = Elements::function().call(vec![raw.expr]);
        }
        Ok(PlannerResult::Original(raw))
    }
}
