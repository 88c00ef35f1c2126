//! A chain of operators in words.

use std::fmt::Display;

use crate::{
    Branch, Cut, Expression, Grouping, JoinKind, Method, Ordering, Root, Scan, Scope, Stage, Step, WorkerPlan,
};

/// An operator's name, and what it does in this plan.
type Line = (&'static str, String);

/// Each with its place among the branch's meters.
pub(super) fn worker_lines(half: &WorkerPlan, branch: &Branch) -> Vec<(Line, Option<usize>)> {
    let scan = match branch.root {
        Root::Scan(place) => &half.scans[place],
        Root::Table(place) => &half.tables[place],
    };
    let sharing = half.branches.iter().filter(|other| other.root == branch.root).count();
    let shared = if sharing > 1 { format!("; one scan shared by {sharing} branches") } else { String::new() };
    let mut lines = vec![(("scan", scan_detail(scan) + &shared), Some(0))];
    for place in 0..=branch.steps.len() {
        let windowing = branch.windowing.iter().filter(|windowing| windowing.after_steps == place);
        lines.extend(windowing.map(|windowing| (("panes", format!("of {}", windowing.window.pane_length())), None)));
        let line = branch.steps.get(place).and_then(|step| match step {
            Step::Lookup(lookup) => {
                let detail = lookup.kind.describe(&lookup.keys, lookup.condition.as_ref());
                Some(("lookup", format!("in {}, {detail}", scan_detail(&half.tables[lookup.table]))))
            }
            _ => step_line(step),
        });
        lines.extend(line.map(|line| (line, Some(place + 1))));
    }
    let cut = match &branch.cut {
        Cut::Groups(grouping) => ("partial aggregate", grouping_detail(grouping)),
        Cut::Sorted(ordering) => ("partial sort", ordering_detail(ordering)),
        Cut::Rows { limit: Some(limit), .. } => ("send rows", format!("until there are {limit}")),
        Cut::Rows { limit: None, .. } | Cut::Timed { .. } => ("send rows", "all of them".into()),
    };
    lines.push((cut, Some(branch.steps.len() + 1)));
    lines
}

fn scan_detail(scan: &Scan) -> String {
    let columns = scan.request.columns.iter().map(|column| format!("{} {}", column.name, column.kind));
    format!("{} ({})", scan.stream, listed(columns))
}

impl JoinKind {
    /// A join of this kind in words.
    pub fn describe(self, keys: &[Vec<Expression>; 2], condition: Option<&Expression>) -> String {
        let kind = match self {
            Self::Inner => "inner",
            Self::Left => "left outer",
            Self::Right => "right outer",
            Self::Full => "full outer",
            Self::Semi => "with a match",
            Self::Anti => "without a match",
            Self::Mark => "whether there is a match",
        };
        let equalities = keys[0].iter().zip(&keys[1]).map(|(left, right)| format!("{left} = {right}"));
        let conditions: Vec<String> = equalities.chain(condition.map(ToString::to_string)).collect();
        if conditions.is_empty() {
            format!("{kind}, of all pairs")
        } else {
            format!("{kind}, on {}", conditions.join(" AND "))
        }
    }
}

pub fn step_detail(step: &Step) -> String {
    step_line(step).map(|(_, detail)| detail).unwrap_or_default()
}

pub(super) fn origin_lines(branch: &Branch) -> Vec<Line> {
    let merge = match &branch.cut {
        Cut::Groups(grouping) if grouping.calls.iter().any(|call| matches!(call.method, Method::Fold { .. })) => {
            "states of equal groups, and their distinct values"
        }
        Cut::Groups(_) => "states of equal groups",
        Cut::Sorted(_) => "sorted runs",
        Cut::Timed { .. } if branch.time.is_some() => "rows, in order of time",
        Cut::Rows { .. } | Cut::Timed { .. } => "rows, by host and then as they were read",
    };
    let windows = branch.master_windowing().into_iter().map(|windowing| match &windowing.leaders {
        Some(score) => {
            ("windows", format!("{}, tracking the first {} by {}", windowing.window, score.keep, score.value))
        }
        None => ("windows", windowing.window.to_string()),
    });
    std::iter::once(("merge", merge.into())).chain(windows).collect()
}

fn step_line(step: &Step) -> Option<Line> {
    match step {
        Step::Filter(condition) => Some(("filter", condition.to_string())),
        Step::Shortlist(shortlist) => Some(("shortlist", shortlist.detail())),
        Step::Unnest(_) => Some(("unnest", "a row for each element".into())),
        Step::Project(expressions) => {
            let computed: Vec<_> = expressions.iter().filter(|expression| expression.as_column().is_none()).collect();
            (!computed.is_empty()).then(|| ("compute", listed(computed)))
        }
        Step::Weigh => Some(("repeat", "each row as often as it was counted".into())),
        Step::Lookup(_) | Step::Bounds(_) | Step::PaneBounds(_) => None,
    }
}

pub(super) fn stage_line(stage: &Stage) -> Option<Line> {
    let (operator, detail, scope) = match stage {
        Stage::Step(step) => return step_line(step),
        Stage::Aggregate(grouping, scope) => ("aggregate", grouping_detail(grouping), scope),
        Stage::Sort(ordering, scope) => ("sort", ordering_detail(ordering), scope),
        Stage::Limit { skip, fetch, scope } => {
            let parts = [(*skip > 0).then(|| format!("skip {skip}")), fetch.map(|fetch| format!("keep {fetch}"))];
            ("limit", listed(parts.into_iter().flatten()), scope)
        }
        Stage::Over(over, scope) => ("over", over.detail(), scope),
    };
    Some((operator, if *scope == Scope::Window { format!("{detail}, in each window") } else { detail }))
}

pub fn grouping_detail(grouping: &Grouping) -> String {
    let calls = if grouping.calls.is_empty() {
        "distinct".into()
    } else {
        listed(grouping.calls.iter().map(|call| &call.text))
    };
    if grouping.keys.is_empty() { calls } else { format!("{calls} by {}", listed(&grouping.keys)) }
}

pub fn ordering_detail(ordering: &Ordering) -> String {
    let keys =
        listed(ordering.keys.iter().map(|key| format!("{}{}", key.text, if key.descending { " DESC" } else { "" })));
    match ordering.limit {
        Some(limit) => format!("the first {limit} by {keys}"),
        None => format!("by {keys}"),
    }
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
