//! `system.jobs` and `system.trees`.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwater_jobs::{Definition, Survey};
use headwater_model::{ColumnType, Timestamp};
use headwater_plan::{Cell, Table};
use headwater_rollup::{Id, Member, State};

use super::Options;
use crate::Parcel;

pub(crate) const JOBS: &str = "system.jobs";
pub(crate) const TREES: &str = "system.trees";

/// How long a host that declares a new job's sink is given to say that it delivers, in nanoseconds.
const DELIVERY_STARTS_WITHIN: i64 = 10_000_000_000;

pub(crate) fn jobs_table<'a>(
    definitions: impl Iterator<Item = &'a Arc<Definition>>,
    survey: &Survey,
    member: &Member<Parcel>,
    now: Timestamp,
) -> Table {
    use ColumnType::{Boolean, Float, Integer, Text, Timestamp as Time};
    let rounded = |share: f64| (share * 1000.0).round() / 1000.0;
    let row = |definition: &Arc<Definition>| -> Vec<Cell> {
        let (version, status) = (&definition.latest, survey.statuses.get(&definition.name));
        let latest = status.and_then(|status| status.latest.as_ref());
        let state = match (status, latest) {
            (None, _) => "unreachable",
            (Some(status), _) if status.has_failed => "failed",
            (_, None) => "starting",
            (_, Some(frame)) if frame.complete => "running",
            (_, Some(frame)) if frame.shed || frame.dropped.is_some() => "shedding",
            (_, Some(_)) => "incomplete",
        };
        let nearest = || {
            let up = member.roster().filter(|host| host.state == State::Up);
            up.min_by_key(|host| host.id.remoteness(definition.topic())).map(|host| host.name.clone())
        };
        let (time, options) = (latest.and_then(|frame| frame.time), Options::parse(&version.options).ok());
        let sink = options.as_ref().and_then(|options| options.sink.clone());
        let delivery = sink.as_ref().map(|_| match member.map().get(&format!("delivery/{}", definition.name)) {
            Some(held) if held.expires.is_none() => {
                String::from_utf8_lossy(&held.value).lines().next().unwrap_or_default().to_owned()
            }
            _ if now.0.saturating_sub(version.created.0) < DELIVERY_STARTS_WITHIN => "starting".to_owned(),
            _ => "no host that is up declares this sink".to_owned(),
        });
        let written = version.options.iter().map(|(name, value)| format!("{name} = '{}'", value.replace('\'', "''")));
        vec![
            definition.name.as_str().into(),
            version.number.into(),
            status.map(|status| status.master.clone()).or_else(nearest).into(),
            state.into(),
            time.map(|time| (now.0.saturating_sub(time.0) / 1_000_000) as f64 / 1000.0).into(),
            status.and_then(|status| status.utility).map(rounded).into(),
            status.and_then(|status| status.shed).map(rounded).into(),
            time.into(),
            latest.map(|frame| frame.complete).into(),
            latest.map(|frame| frame.hosts.expected).into(),
            latest.map(|frame| frame.hosts.reported).into(),
            latest.map(|frame| frame.hosts.missing.join(", ")).into(),
            status.and_then(|status| status.problem.clone()).or_else(|| unread(&version.streams, member)).into(),
            options.is_some_and(|options| options.metrics).into(),
            sink.into(),
            delivery.into(),
            definition.created.into(),
            written.collect::<Vec<_>>().join(", ").into(),
            version.sql.as_str().into(),
        ]
    };
    let columns = [
        ("name", Text),
        ("version", Integer),
        ("master", Text),
        ("state", Text),
        ("lag", Float),
        ("utility", Float),
        ("shed", Float),
        ("time", Time),
        ("complete", Boolean),
        ("expected", Integer),
        ("reported", Integer),
        ("missing", Text),
        ("problem", Text),
        ("metrics", Boolean),
        ("sink", Text),
        ("delivery", Text),
        ("created", Time),
        ("options", Text),
        ("sql", Text),
    ];
    Table::new(columns, definitions.map(row).collect())
}

/// A node's depth is NULL if its line to the root is broken, as while the tree is mended.
pub(crate) fn trees_table(survey: &Survey, member: &Member<Parcel>) -> Table {
    let names: BTreeMap<Id, &str> = member.roster().map(|host| (host.id, host.name.as_str())).collect();
    let edges = survey.edges.iter().flat_map(|(&node, edges)| edges.iter().map(move |edge| (node, edge)));
    let parents: BTreeMap<_, _> = edges.map(|(node, edge)| ((edge.job.as_str(), node), edge.parent)).collect();
    let name = |id: Id| names.get(&id).map_or_else(|| id.to_string(), |&name| name.to_owned());
    let row = |(&(job, node), parent): (&(&str, Id), &Option<Id>)| {
        let line = std::iter::successors(Some(Some(*parent)), |up| Some(parents.get(&(job, (*up)??)).copied()));
        let depth = line.take(names.len()).position(|up| up == Some(None));
        (job.to_owned(), depth, name(node), parent.map(name))
    };
    let mut rows: Vec<_> = parents.iter().map(row).collect();
    rows.sort();
    let cells = |(job, depth, node, parent): (String, Option<usize>, String, Option<String>)| {
        vec![job.into(), node.into(), parent.into(), depth.into()]
    };
    let columns = [("job", ColumnType::Text), ("node", ColumnType::Text), ("parent", ColumnType::Text)];
    Table::new(columns.into_iter().chain([("depth", ColumnType::Integer)]), rows.into_iter().map(cells).collect())
}

/// Why a host that is up cannot read one of these streams, as its agent has told the fleet.
fn unread(streams: &[String], member: &Member<Parcel>) -> Option<String> {
    streams.iter().find_map(|stream| {
        let prefix = format!("unread/{stream}/");
        member.map().under(&prefix).filter(|(_, held)| held.expires.is_none()).find_map(|(key, held)| {
            let name = key.strip_prefix(&prefix)?;
            let is_up = member.roster().any(|host| host.name == name && host.state == State::Up);
            is_up.then(|| format!("on {name}: {}", String::from_utf8_lossy(&held.value)))
        })
    })
}
