//! Random queries, and an evaluator that shares nothing with the engine: it recomputes every window from the rows.

use std::collections::{BTreeMap, BTreeSet};

use headwater_model::ColumnType;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::Random;
use crate::logs::Log;

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub second: i64,
    pub key: Option<String>,
    pub n: Option<i64>,
}

pub(crate) fn log_of<'a>(rows: impl IntoIterator<Item = &'a Row>, chunk_rows: usize) -> Log {
    let log = Log::new(&[("ts", ColumnType::Timestamp), ("key", ColumnType::Text), ("n", ColumnType::Integer)]);
    let cells = |row: &Row| {
        let time = arrow::temporal_conversions::timestamp_s_to_datetime(row.second).unwrap();
        vec![Some(time.to_string()), row.key.clone(), row.n.map(|n| n.to_string())]
    };
    Log { rows: rows.into_iter().map(cells).collect(), chunk_rows, ..log }
}

/// An aggregate's SQL, and its value for a group's rows.
pub(crate) type Aggregate = (&'static str, fn(&[&Row]) -> Option<f64>);

fn values(rows: &[&Row]) -> Vec<i64> {
    let mut values: Vec<i64> = rows.iter().filter_map(|row| row.n).collect();
    values.sort_unstable();
    values
}

fn distinct(rows: &[&Row]) -> BTreeSet<i64> {
    values(rows).into_iter().collect()
}

fn reduced(values: impl IntoIterator<Item = i64>, step: fn(i64, i64) -> i64) -> Option<f64> {
    values.into_iter().reduce(step).map(|value| value as f64)
}

fn mean(rows: &[&Row]) -> Option<f64> {
    Some(reduced(values(rows), |a, b| a + b)? / values(rows).len() as f64)
}

fn percentile(rows: &[&Row], fraction: f64) -> Option<f64> {
    let values = values(rows);
    let place = values.len().checked_sub(1)? as f64 * fraction;
    let (below, above) = (values[place.floor() as usize] as f64, values[place.ceil() as usize] as f64);
    Some(below + (above - below) * place.fract())
}

/// These have exact values, so they can be sorted by.
pub(crate) const EXACT: &[Aggregate] = &[
    ("count(*)", |rows| Some(rows.len() as f64)),
    ("count(DISTINCT n)", |rows| Some(distinct(rows).len() as f64)),
    ("sum(n)", |rows| reduced(values(rows), |a, b| a + b)),
    ("count(n) FILTER (WHERE n % 2 = 0)", |rows| Some(values(rows).iter().filter(|&n| n % 2 == 0).count() as f64)),
    ("sum(n / 4)", |rows| Some(reduced(values(rows), |a, b| a + b)? / 4.0)),
    ("sum(DISTINCT n)", |rows| reduced(distinct(rows), |a, b| a + b)),
    ("min(n)", |rows| reduced(values(rows), i64::min)),
    ("max(n)", |rows| reduced(values(rows), i64::max)),
    ("bit_xor(n)", |rows| reduced(values(rows), |a, b| a ^ b)),
    ("bit_or(n)", |rows| reduced(values(rows), |a, b| a | b)),
    ("median(n)", |rows| percentile(rows, 0.5)),
    ("nth_value(n, 2 ORDER BY n)", |rows| values(rows).get(1).map(|&n| n as f64)),
    ("last_value(n ORDER BY ts, n) IGNORE NULLS", |rows| {
        rows.iter().filter_map(|row| Some((row.second, row.n?))).max().map(|(_, n)| n as f64)
    }),
];

const ROUNDED: &[Aggregate] = &[
    ("avg(n)", mean),
    ("percentile_cont(n, 0.9)", |rows| percentile(rows, 0.9)),
    ("var_pop(n)", |rows| {
        let (mean, values) = (mean(rows)?, values(rows));
        Some(values.iter().map(|&n| (n as f64 - mean).powi(2)).sum::<f64>() / values.len() as f64)
    }),
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Window {
    None,
    Bracket { range: i64, slide: i64 },
    Hop { range: i64, slide: i64 },
}

/// Which of each window's groups to keep, in order of the first aggregate and then of the key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Top {
    pub descending: bool,
    pub skip: usize,
    pub keep: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub window: Window,
    /// Rows whose `n` is not above it are left out.
    pub above: Option<i64>,
    /// Rows of a window's first second are left out, which no pane can decide.
    pub skips_first_second: bool,
    pub keyed: bool,
    pub aggregates: Vec<Aggregate>,
    /// Groups with more rows are left out.
    pub most_rows: Option<usize>,
    pub top: Option<Top>,
}

/// A window's end in seconds, the key, and the aggregates.
pub(crate) type Group = (i64, Option<String>, Vec<Option<f64>>);

impl Query {
    pub(crate) fn random(random: &mut Random) -> Self {
        let slide = random.random_range(2..12);
        let ranges = [slide, slide * 3, slide * 2 + 1, slide + 4, slide - 1];
        let range = *ranges.choose(random).unwrap();
        let window = match random.random_range(0..8) {
            0 => Window::None,
            1..5 => Window::Bracket { range, slide },
            _ => Window::Hop { range, slide },
        };
        let mut aggregates = vec![*EXACT.choose(random).unwrap()];
        aggregates.extend([EXACT, ROUNDED].concat().sample(random, 3));
        let top = Top { descending: random.random(), skip: random.random_range(0..2), keep: random.random_range(1..5) };
        Self {
            window,
            above: random.random_bool(0.3).then(|| random.random_range(-10..25)),
            skips_first_second: !matches!(window, Window::None) && random.random_bool(0.15),
            keyed: random.random_bool(0.75),
            aggregates,
            most_rows: random.random_bool(0.3).then(|| random.random_range(1..10)),
            top: random.random_bool(0.5).then_some(top),
        }
    }

    pub(crate) fn sql(&self) -> String {
        let (from, mut keys) = match self.window {
            Window::None => ("s".into(), vec![]),
            Window::Bracket { range, slide } => (format!("s [RANGE {range} SECONDS SLIDE {slide} SECONDS]"), vec![]),
            Window::Hop { range, slide } => (format!("HOP(s, '{slide}s', '{range}s')"), vec!["window_end"]),
        };
        keys.extend(self.keyed.then_some("key"));
        let end = if matches!(self.window, Window::None) { "0" } else { "to_unixtime(window_end)" };
        let calls = self.aggregates.iter().enumerate().map(|(place, (call, _))| format!(", {call} AS a{place}"));
        let key = if self.keyed { "key" } else { "NULL" };
        let mut sql = format!("SELECT {end}, {key} AS k{} FROM {from}", calls.collect::<String>());
        let mut conditions: Vec<String> = self.above.iter().map(|least| format!("n > {least}")).collect();
        conditions.extend(self.skips_first_second.then(|| "ts > window_start".into()));
        if !conditions.is_empty() {
            sql += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !keys.is_empty() {
            sql += &format!(" GROUP BY {}", keys.join(", "));
        }
        sql.extend(self.most_rows.map(|most| format!(" HAVING count(*) <= {most}")));
        let Some(Top { descending, skip, keep }) = self.top else { return sql };
        let order = format!("a0 {} NULLS LAST, k NULLS FIRST", if descending { "DESC" } else { "ASC" });
        sql + &match self.window {
            Window::Hop { .. } => format!(
                " QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY {order}) > {skip} AND \
                 row_number() OVER (PARTITION BY window_end ORDER BY {order}) <= {} ORDER BY window_end, {order}",
                skip + keep
            ),
            _ => format!(" ORDER BY {order} LIMIT {keep} OFFSET {skip}"),
        }
    }

    /// The groups, window by window. Within one they are in order of their keys, unless there is a top.
    pub(crate) fn evaluate(&self, rows: &[Row]) -> Vec<Group> {
        let (range, is_end): (i64, &dyn Fn(i64) -> bool) = match self.window {
            Window::None => return self.groups(0, rows.iter()),
            Window::Bracket { range, slide } => (range, &move |end| end % slide == 0),
            Window::Hop { range, slide } => (range, &move |end| (end - range) % slide == 0),
        };
        let within = |end: i64| rows.iter().filter(move |row| (end - range..end).contains(&row.second));
        let seconds = || rows.iter().map(|row| row.second);
        let ends = (seconds().min().unwrap_or(0)..=seconds().max().unwrap_or(0) + range).filter(|&end| is_end(end));
        let holds_rows = |end: &i64| within(*end).next().is_some();
        let Some((first, last)) = ends.clone().find(holds_rows).zip(ends.clone().rfind(holds_rows)) else {
            return Vec::new();
        };
        let groups =
            |end| self.groups(end, within(end).filter(|row| !self.skips_first_second || row.second > end - range));
        ends.filter(|end| (first..=last).contains(end)).flat_map(groups).collect()
    }

    fn groups<'a>(&self, end: i64, rows: impl Iterator<Item = &'a Row>) -> Vec<Group> {
        let mut members: BTreeMap<Option<String>, Vec<&Row>> = BTreeMap::new();
        if !self.keyed && !matches!(self.window, Window::Hop { .. }) {
            members.insert(None, Vec::new());
        }
        for row in rows.filter(|row| self.above.is_none() || row.n > self.above) {
            members.entry(row.key.clone().filter(|_| self.keyed)).or_default().push(row);
        }
        members.retain(|_, rows| self.most_rows.is_none_or(|most| rows.len() <= most));
        let finish = |(key, rows): (_, Vec<_>)| (end, key, self.aggregates.iter().map(|(_, of)| of(&rows)).collect());
        let mut groups: Vec<Group> = members.into_iter().map(finish).collect();
        let Some(Top { descending, skip, keep }) = self.top else { return groups };
        let score = |group: &Group| group.2[0].map_or(f64::INFINITY, |value| if descending { -value } else { value });
        groups.sort_by(|a, b| score(a).partial_cmp(&score(b)).unwrap());
        groups.into_iter().skip(skip).take(keep).collect()
    }
}
