/// A declaration that cannot be followed as it stands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("there is no option {name}{}", suggestion(.nearest))]
    UnknownOption { name: String, nearest: Option<String> },
    #[error("the option {option} cannot be '{value}': it takes {wanted}{}", suggestion(.nearest))]
    BadValue { option: String, value: String, wanted: String, nearest: Option<String> },
    #[error("the option {option} is for the format {owner}, not {format}")]
    OtherFormat { option: &'static str, owner: &'static str, format: &'static str },
    #[error(r"the format regex needs the option pattern, with named groups such as (?<n>\d+)")]
    NoPattern,
    #[error("the input has no column {name}{}", suggestion(.nearest))]
    NoSuchColumn { name: String, nearest: Option<String> },
    #[error(
        "the dates in {column}, such as '{example}', may have the day or the month first; say which in a CREATE STREAM, \
         with time_format = '{day_first}' or '{month_first}'"
    )]
    AmbiguousDates { column: String, example: String, day_first: String, month_first: String },
    #[error(
        "the numbers in {0} may be a spreadsheet's count of days, or seconds since 1970; say which in a CREATE STREAM, \
         with time_format = 'spreadsheet' or '%s'"
    )]
    AmbiguousNumbers(String),
}

fn suggestion(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or(String::new(), |name| format!("; did you mean {name}?"))
}

/// The name that `wrong` is most likely a slip for.
pub(crate) fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
    let best = names.into_iter().min_by_key(|name| distance(name))?;
    (distance(best) <= wrong.len().div_ceil(3)).then(|| best.into())
}
