//! A query whose master is saved and restored at each heartbeat, as a job's may be.

use std::collections::BTreeSet;

use headwater_engine::{Delivery, LiveMaster, Manner, Progress, Resources, Worker};
use headwater_model::{Tally, TimeRange, Timestamp};
use headwater_node::{Met, load_table};
use headwater_plan::{
    Definition, Draft, HostJoins, Narrowness, PlanError, Planned, RelationName, Settings, Statement, parse_script,
};

use crate::answer::cells;
use crate::fleet::{EMIT_CHANGES, NOW};
use crate::logs::Log;

pub(crate) struct Resumed<'a> {
    pub logs: &'a [(&'a str, Log)],
    pub views: &'a [(String, String)],
    pub follows: bool,
}

impl Resumed<'_> {
    fn log(&self, name: &RelationName) -> Option<&Log> {
        self.logs.iter().find(|(known, _)| *known == name.to_string()).map(|(_, log)| log)
    }

    fn draft(&self, sql: &str) -> Draft {
        let Some(Statement::Query(query)) = parse_script(sql).unwrap().pop() else { panic!("{sql} is no query") };
        let (times, follows, emits_changes) = (TimeRange::default(), self.follows, sql.contains(EMIT_CHANGES));
        let mut draft = Draft::new(
            query,
            Settings {
                now: NOW,
                times,
                can_reread: !follows,
                follows,
                emits_changes,
                spans_hosts: false,
                host_joins: HostJoins::None,
            },
        );
        self.views.iter().for_each(|(name, text)| {
            draft.define(RelationName::Declared(name.clone()), Definition::View(text.clone()))
        });
        draft
    }

    /// Gives `None` for a query that reads something other than the logs.
    pub(crate) fn plan(&self, draft: &mut Draft) -> Option<Planned> {
        loop {
            match draft.plan() {
                Err(PlanError::Needs { name, .. }) => {
                    draft.define(name.clone(), Definition::Stream(self.log(&name)?.shape.clone()))
                }
                planned => return Some(planned.unwrap()).filter(|planned| planned.plan.worker().is_some()),
            }
        }
    }

    fn scan(&self, planned: &Planned, resources: &Resources) -> (Worker, Met) {
        let (half, mut met) = (planned.plan.worker().unwrap(), Met::default());
        let worker = Worker::new(
            half.clone(),
            planned.plan.faults.clone(),
            resources,
            Delivery::InPartial { host: "here".into() },
        );
        for (place, name) in planned.tables.iter().enumerate() {
            let table = self.log(name).unwrap().opened();
            met.add(name, load_table(&worker, place, &half.tables[place], &*table, &resources.budget).unwrap());
        }
        let mut lane = worker.lane();
        for (place, name) in planned.streams.iter().enumerate() {
            let pass = self.log(name).unwrap().opened().scan(&half.scans[place].request, &resources.budget).unwrap();
            let mut reader = pass.reader();
            while let Some(chunk) = reader.read().unwrap() {
                lane.push(place, chunk.sequence, chunk.rows).unwrap();
            }
            met.add(name, pass.finish());
        }
        lane.flush().unwrap();
        (worker, met)
    }

    /// The rows, and what the plan counted.
    pub(crate) fn run(&self, sql: &str) -> Option<(Vec<Vec<String>>, Tally)> {
        let (mut draft, resources) = (self.draft(sql), Resources::unbounded());
        let (Planned { plan, streams, .. }, worker) = loop {
            let planned = self.plan(&mut draft).filter(|planned| !planned.plan.is_analyzed)?;
            match self.scan(&planned, &resources) {
                (_, met) if !met.widening.is_empty() && draft.narrowness() != Narrowness::Accept => {
                    draft.revise(met.widening, &[])
                }
                (worker, _) => break (planned, worker),
            }
        };
        let partial = worker.partial().unwrap();
        // Finished input has windows only where it has rows, which one chain's master learns from its heartbeats.
        let is_inside = |time: &Timestamp| match (plan.only_branch(), plan.manner()) {
            (Some(_), Manner::Windows(window)) => partial.windows().is_some_and(|span| *time <= window.end(span.last)),
            _ => true,
        };
        let times: BTreeSet<Timestamp> =
            streams.iter().flat_map(|name| self.log(name).unwrap().times()).filter(is_inside).collect();
        let mut master = LiveMaster::new(plan.clone(), &resources, None, false).unwrap();
        master.add(partial).unwrap();
        let mut rows = Vec::new();
        for heartbeat in times.into_iter().skip(1).map(Some).chain([None]) {
            master = LiveMaster::restore(plan.clone(), &resources, &master.snapshot().unwrap()).unwrap();
            if !master.advance(heartbeat).unwrap() {
                continue;
            }
            if plan.manner() == Manner::Relation {
                rows.clear();
            }
            let is_done = loop {
                match master.step().unwrap() {
                    Progress::Rows { rows: batch, .. } => rows.extend(cells(&batch)),
                    Progress::Heartbeat(_) | Progress::Working => {}
                    last => break matches!(last, Progress::Done),
                }
            };
            if is_done && plan.manner() != Manner::Relation {
                break;
            }
        }
        Some((rows, plan.faults.take()))
    }
}
