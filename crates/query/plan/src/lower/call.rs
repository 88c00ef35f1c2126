//! Chooses how each aggregate is computed: by a bounded state where there is one, else as a fold.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::{AggregateFunction, NullTreatment};
use datafusion_expr::utils::conjunction;
use datafusion_expr::{Expr, ExprSchemable, SortExpr};
use headwater_aggregate::{CountDistinct, Distinct, Fold, Function, KeyCodec, KeyField, Moment, Percentile, build};
use headwater_engine::{Call, Expression, Method};

use super::conditions::codec_of;
use super::{Lowering, Result};
use crate::SqlError;
use crate::functions::Accumulated;

pub(super) fn count_rows() -> Result<Call> {
    let method = Method::State(build(&Function::Count, &[], &DataType::Int64)?);
    Ok(Call { text: "count(*)".into(), arguments: Vec::new(), filter: None, method })
}

/// What a call comes down to.
enum Recipe {
    State(Function),
    CountDistinct,
    Percentile {
        fraction: f64,
        descending: bool,
    },
    /// DataFusion's own code, on the master.
    Borrowed,
}

impl Lowering<'_> {
    /// An aggregate, and the type of its result.
    pub(super) fn call(&self, expr: &Expr, schema: &DFSchema) -> Result<(Call, DataType)> {
        let result = expr.get_type(schema)?;
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else {
            return Err(SqlError::unsupported(format!("the aggregate {expr}")));
        };
        let compile = |exprs: &[Expr]| -> Result<Vec<Expression>> {
            exprs.iter().map(|expr| self.compiler.compile(expr, schema, &self.layout)).collect()
        };
        let (recipe, arguments) = self.recipe(&call, schema)?;
        let mut arguments = compile(&arguments)?;
        let types: Vec<DataType> = arguments.iter().map(|argument| argument.data_type().clone()).collect();
        let values = || codec_of(types.iter().cloned());
        let fold = |fold: Arc<dyn Fold>, codec| Some(Method::Fold { fold, codec, keeps_nulls: false });
        let method = match recipe {
            Recipe::CountDistinct => fold(Arc::new(CountDistinct), values()?),
            Recipe::Percentile { fraction, descending } => {
                let field = KeyField { descending, ..KeyField::ascending(types[0].clone()) };
                fold(
                    Arc::new(Percentile::new(fraction, true, field.clone(), result.clone())?),
                    KeyCodec::new(vec![field])?,
                )
            }
            Recipe::State(function) => match build(&function, &types, &result) {
                Ok(state) if call.params.distinct && counts_repeats(&function) => {
                    fold(Arc::new(Distinct::new(state, values()?)), values()?)
                }
                Err(headwater_aggregate::Error::Unsupported(_)) => None,
                state => Some(Method::State(state?)),
            },
            Recipe::Borrowed => None,
        };
        let method = match method {
            Some(method) => method,
            None => {
                arguments = compile(&ordered_arguments(&call))?;
                self.borrowed(&call, schema, &result)?
            }
        };
        let mut conditions: Vec<Expr> = call.params.filter.iter().map(|filter| (**filter).clone()).collect();
        if call.params.null_treatment == Some(NullTreatment::IgnoreNulls) {
            conditions.extend(call.params.args.first().map(|value| value.clone().is_not_null()));
        }
        let filter = compile(conjunction(conditions).as_slice())?.pop();
        Ok((Call { text: self.call_text(&call, schema)?, arguments, filter, method }, result))
    }

    /// The recipe for a call, and the arguments that it takes.
    fn recipe(&self, call: &AggregateFunction, schema: &DFSchema) -> Result<(Recipe, Vec<Expr>)> {
        let (name, arguments) = (call.func.name(), &call.params.args);
        let descending = call.params.order_by.first().is_some_and(|key| !key.asc);
        let first_only = || arguments[..1].to_vec();
        let function = match name {
            "count" if call.params.distinct => return Ok((Recipe::CountDistinct, arguments.clone())),
            "count" => {
                let may_be_null = |argument: &&Expr| argument.as_literal().is_none_or(ScalarValue::is_null);
                return Ok((Recipe::State(Function::Count), arguments.iter().filter(may_be_null).cloned().collect()));
            }
            // An average of integers is exact, and can be subtracted from a sliding window, if they stay integers.
            "avg"
                if let [Expr::Cast(cast)] = &arguments[..]
                    && cast.expr.get_type(schema)? == DataType::Int64
                    && cast.field.data_type().is_floating() =>
            {
                return Ok((Recipe::State(Function::Avg), vec![(*cast.expr).clone()]));
            }
            "median" | "percentile_cont" if !call.params.distinct => {
                return Ok((Recipe::Percentile { fraction: self.fraction(call)?, descending }, first_only()));
            }
            "approx_median" | "approx_percentile_cont" => {
                let function = Function::ApproxPercentile { fraction: self.fraction(call)?, descending };
                return Ok((Recipe::State(function), first_only()));
            }
            "first_value" | "last_value" => {
                let reversed = |field: KeyField| KeyField {
                    descending: !field.descending,
                    nulls_first: !field.nulls_first,
                    ..field
                };
                let order = order_fields(&call.params.order_by, schema)?.into_iter();
                let order = order.map(|field| if name == "last_value" { reversed(field) } else { field }).collect();
                return Ok((Recipe::State(Function::First(order)), ordered_arguments(call)));
            }
            "sum" => Function::Sum,
            "avg" => Function::Avg,
            "min" | "bool_and" | "any_value" => Function::Min,
            "max" | "bool_or" => Function::Max,
            "bit_and" => Function::BitAnd,
            "bit_or" => Function::BitOr,
            "bit_xor" => Function::BitXor,
            "approx_distinct" => Function::ApproxDistinct,
            _ if let Some(moment) = moment(name) => Function::Moment(moment),
            _ => return Ok((Recipe::Borrowed, Vec::new())),
        };
        Ok((Recipe::State(function), arguments.clone()))
    }

    fn fraction(&self, call: &AggregateFunction) -> Result<f64> {
        match call.params.args.get(1).map(|fraction| self.compiler.constant(fraction)).transpose()? {
            None => Ok(0.5),
            Some(Some(ScalarValue::Float64(Some(fraction)))) if (0.0..=1.0).contains(&fraction) => Ok(fraction),
            _ => Err(SqlError::new(format!("the percentile of {} must be a constant from 0 to 1", call.func.name()))
                .help("the 99th percentile is 0.99")),
        }
    }

    fn borrowed(&self, call: &AggregateFunction, schema: &DFSchema, result: &DataType) -> Result<Method> {
        let mut fields = order_fields(&call.params.order_by, schema)?;
        for argument in &call.params.args {
            fields.push(KeyField::ascending(argument.get_type(schema)?));
        }
        let is_argument = |key: &SortExpr| call.params.args.contains(&key.expr);
        if call.params.distinct && !call.params.order_by.iter().all(is_argument) {
            return Err(SqlError::new(format!("{}(DISTINCT …) can be ordered only by its argument", call.func.name())));
        }
        if call.func.supports_within_group_clause() && call.params.order_by.iter().any(|key| !key.asc) {
            return Err(SqlError::unsupported(format!("this {} in descending order", call.func.name())));
        }
        let fold = Accumulated {
            function: call.func.clone(),
            constants: call
                .params
                .args
                .iter()
                .map(|argument| self.compiler.constant(argument))
                .collect::<Result<_>>()?,
            codec: KeyCodec::new(fields)?,
            distinct: call.params.distinct,
            result: result.clone(),
        };
        // An aggregate that refuses its arguments does so here, before any row is read.
        fold.accumulator()?;
        Ok(Method::Fold { codec: fold.codec.clone(), fold: Arc::new(fold), keeps_nulls: true })
    }

    fn call_text(&self, call: &AggregateFunction, schema: &DFSchema) -> Result<String> {
        let text = |expr: &Expr| Ok(self.layout.text(&self.layout.place(expr, schema)?));
        let arguments = match &call.params.args[..] {
            [Expr::Literal(..)] if call.func.name() == "count" => "*".into(),
            arguments => arguments.iter().map(text).collect::<Result<Vec<_>>>()?.join(", "),
        };
        let distinct = if call.params.distinct { "DISTINCT " } else { "" };
        let filter = call.params.filter.as_deref().map(text).transpose()?.map(|filter| format!(" FILTER ({filter})"));
        Ok(format!("{}({distinct}{arguments}){}", call.func.name(), filter.unwrap_or_default()))
    }
}

fn counts_repeats(function: &Function) -> bool {
    use Function::*;
    !matches!(function, Min | Max | BitAnd | BitOr | ApproxDistinct | First(_))
}

fn ordered_arguments(call: &AggregateFunction) -> Vec<Expr> {
    call.params.order_by.iter().map(|key| &key.expr).chain(&call.params.args).cloned().collect()
}

fn order_fields(order: &[SortExpr], schema: &DFSchema) -> Result<Vec<KeyField>> {
    let field = |key: &SortExpr| {
        Ok(KeyField { data_type: key.expr.get_type(schema)?, descending: !key.asc, nulls_first: key.nulls_first })
    };
    order.iter().map(field).collect()
}

fn moment(name: &str) -> Option<Moment> {
    Some(match name {
        "var" => Moment::VarSamp,
        "var_pop" => Moment::VarPop,
        "stddev" => Moment::StddevSamp,
        "stddev_pop" => Moment::StddevPop,
        "covar_samp" => Moment::CovarSamp,
        "covar_pop" => Moment::CovarPop,
        "corr" => Moment::Corr,
        "regr_slope" => Moment::RegrSlope,
        "regr_intercept" => Moment::RegrIntercept,
        "regr_count" => Moment::RegrCount,
        "regr_r2" => Moment::RegrR2,
        "regr_avgx" => Moment::RegrAvgX,
        "regr_avgy" => Moment::RegrAvgY,
        "regr_sxx" => Moment::RegrSxx,
        "regr_syy" => Moment::RegrSyy,
        "regr_sxy" => Moment::RegrSxy,
        _ => return None,
    })
}
