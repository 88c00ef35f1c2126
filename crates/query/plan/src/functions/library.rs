use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use datafusion_common::config::ConfigOptions;
use datafusion_common::{Result, TableReference, plan_err};
use datafusion_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, TableSource, Volatility, WindowUDF};

use super::json::{Elements, JsonAccess, Member};
use super::planners::{FloatComparison, TrueDivision, WideIntegers};
use super::regexp_extract::RegexpExtract;
use super::single::Single;
use super::tag::Tag;
use crate::SqlError;

/// `label('key')`, which the binder makes a column of.
pub(crate) const LABEL: &str = "label";

/// Every function by name and by alias. It is made once, and is all that DataFusion's planner can look up.
pub(crate) struct Library {
    scalar: BTreeMap<String, Arc<ScalarUDF>>,
    aggregate: BTreeMap<String, Arc<AggregateUDF>>,
    window: BTreeMap<String, Arc<WindowUDF>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    options: Arc<ConfigOptions>,
}

/// What other dialects call a function, and how it is written here.
const ELSEWHERE: &[(&[&str], &str)] = &[
    (&["count_if", "countif"], "count(*) FILTER (WHERE …)"),
    (&["if", "iif", "iff"], "CASE WHEN … THEN … ELSE … END"),
    (&["quantile", "percentile", "percentile_disc", "p50", "p90", "p95", "p99"], "percentile_cont(x, 0.99)"),
    (&["approx_quantile", "approx_percentile"], "approx_percentile_cont(x, 0.99)"),
    (&["approx_count_distinct", "uniq"], "approx_distinct(x)"),
    (&["arg_max", "argmax", "max_by", "last"], "last_value(x ORDER BY y)"),
    (&["arg_min", "argmin", "min_by", "first"], "first_value(x ORDER BY y)"),
    (&["tumble", "hop", "time_bucket"], "FROM TUMBLE(web, INTERVAL '1' MINUTE) GROUP BY window_start, or date_bin"),
    (&["json_extract", "json_extract_string", "json_value"], "a.b for a key, and a[1] for an element"),
];

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut options = ConfigOptions::default();
    options.sql_parser.collect_spans = true;
    // A subquery's order is kept, since a LIMIT or row_number() above it may rely on that.
    options.sql_parser.enable_subquery_sort_elimination = false;
    let mut scalar = datafusion_functions::all_default_functions();
    scalar.extend(datafusion_functions_nested::all_default_nested_functions());
    // It would give DataFusion's version.
    scalar.retain(|function| function.name() != "version");
    scalar.extend(
        [RegexpExtract::new().into(), Elements::function(), Member::function(), Single::function(), Tag::function()]
            .map(Arc::new),
    );
    let aggregate = datafusion_functions_aggregate::all_default_aggregate_functions();
    let window = datafusion_functions_window::all_default_window_functions();
    Library {
        scalar: by_name(scalar, |function| (function.name(), function.aliases())),
        aggregate: by_name(aggregate, |function| (function.name(), function.aliases())),
        window: by_name(window, |function| (function.name(), function.aliases())),
        planners: vec![
            Arc::new(TrueDivision),
            Arc::new(FloatComparison),
            Arc::new(JsonAccess),
            Arc::new(datafusion_functions::core::planner::CoreFunctionPlanner::default()),
            Arc::new(datafusion_functions_nested::planner::NestedFunctionPlanner),
            Arc::new(datafusion_functions_nested::planner::FieldAccessPlanner),
            Arc::new(datafusion_functions::datetime::planner::DatetimeFunctionPlanner),
            Arc::new(datafusion_functions::unicode::planner::UnicodeFunctionPlanner),
            Arc::new(datafusion_functions_aggregate::planner::AggregateFunctionPlanner),
            Arc::new(datafusion_functions_window::planner::WindowFunctionPlanner),
        ],
        options: Arc::new(options),
    }
});

fn by_name<F>(functions: Vec<Arc<F>>, names: impl Fn(&F) -> (&str, &[String])) -> BTreeMap<String, Arc<F>> {
    let mut found = BTreeMap::new();
    for function in &functions {
        let (name, aliases) = names(function);
        found.extend(aliases.iter().map(String::as_str).chain([name]).map(|name| (name.to_owned(), function.clone())));
    }
    found
}

/// Every function that a query can call, with its aliases, in order.
pub fn function_names() -> Vec<String> {
    Library::get().names().map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Library {
    pub(crate) fn get() -> &'static Self {
        &LIBRARY
    }

    pub(crate) fn shared_options(&self) -> Arc<ConfigOptions> {
        self.options.clone()
    }

    pub(crate) fn is_aggregate(&self, name: &str) -> bool {
        self.aggregate.contains_key(name)
    }

    /// Whether a function can be called only with `OVER`.
    pub(crate) fn needs_over(&self, name: &str) -> bool {
        self.window.contains_key(name) && !self.is_aggregate(name)
    }

    /// Whether a function gives another value at each call.
    pub(crate) fn is_volatile(&self, name: &str) -> bool {
        self.scalar.get(name).is_some_and(|function| function.signature().volatility == Volatility::Volatile)
    }

    /// The names that a query can call.
    fn names(&self) -> impl Iterator<Item = &str> {
        let all = self.aggregate.keys().chain(self.scalar.keys()).chain(self.window.keys());
        all.map(String::as_str).chain(["unnest", LABEL]).filter(|name| !name.starts_with(char::is_control))
    }

    /// Refuses a name that is no function's, with the nearest that is.
    pub(crate) fn check_name(&self, name: &str) -> Result<(), SqlError> {
        if self.names().any(|known| known == name) {
            return Ok(());
        }
        let error = SqlError::new(format!("there is no function {name}"));
        if let Some((_, ours)) = ELSEWHERE.iter().find(|(theirs, _)| theirs.contains(&name)) {
            return Err(error.help(format!("write {ours}")));
        }
        Err(match crate::nearest_name(name, self.names()) {
            Some(nearest) => error.help(format!("did you mean {nearest}?")),
            None => error,
        })
    }
}

impl ContextProvider for Library {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        plan_err!("{name} cannot be read here")
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(WideIntegers))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.scalar.get(name).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.aggregate.get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.window.get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        self.scalar.keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.aggregate.keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.window.keys().cloned().collect()
    }
}
