//! Logs in memory that are followed: their rows come in order of time, a chunk at each look.

use std::time::Duration;

use headwater_engine::{LiveMaster, Manner, Progress, Resources};
use headwater_model::{Budget, Failure, ScanRequest, Tally, Timestamp};
use headwater_node::{Chunk, Following, Inputs, PassReader, Start, Tail, start_of};
use headwater_plan::{Definition, Draft, HostJoins, RelationName, Settings, Statement, parse_script};

use crate::answer::cells;
use crate::logs::Log;

/// Time stands still here, well after the last row.
const LAST_HEARTBEAT: Timestamp = Timestamp(61_000_000_000);

pub(crate) struct Replay {
    reader: Box<dyn PassReader>,
    /// Of the rows that are still to come, the last first.
    times: Vec<Timestamp>,
    has_given: bool,
}

impl Replay {
    pub(crate) fn of(
        log: &Log,
        request: &ScanRequest,
        start: Start,
        budget: &Budget,
    ) -> Result<Box<dyn Tail>, Failure> {
        let mut rows: Vec<_> = log.times().zip(log.rows.clone()).collect();
        rows.retain(|&(time, _)| !matches!(start, Start::At(since) if time < since));
        rows.sort();
        let (mut times, rows): (Vec<_>, _) = rows.into_iter().unzip();
        times.reverse();
        let reader = Log { rows, ..log.clone() }.opened().scan(request, budget)?.reader();
        Ok(Box::new(Self { reader, times, has_given: false }))
    }
}

impl Tail for Replay {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        self.has_given = !self.has_given;
        let chunk = if self.has_given { self.reader.read()? } else { None };
        self.times.truncate(self.times.len() - chunk.as_ref().map_or(0, |chunk| chunk.rows.num_rows()));
        Ok(chunk)
    }

    fn heartbeat(&self) -> Option<Timestamp> {
        Some(self.times.last().copied().unwrap_or(LAST_HEARTBEAT))
    }

    fn close_before(&mut self, time: Timestamp) {
        assert!(Some(time) <= self.heartbeat(), "a row that is in time would be late");
    }

    fn take_tally(&mut self) -> Tally {
        Tally::default()
    }

    fn wait(&mut self, _: Duration) {}
}

/// One followed query on some hosts, with its client.
pub(crate) struct Followed {
    hosts: Vec<Following>,
    pub master: LiveMaster,
    /// All that has come out, or else the latest state of a relation.
    pub rows: Vec<Vec<String>>,
}

impl Followed {
    /// Each host has its logs by name. Only the client draws on `resources`.
    pub(crate) fn start(sql: &str, now: Timestamp, hosts: &[Vec<(&str, Log)>], resources: &Resources) -> Self {
        let Some(Statement::Query(query)) = parse_script(sql).unwrap().pop() else { panic!("{sql} is no query") };
        let (times, follows, spans_hosts, host_joins) = (Default::default(), true, true, HostJoins::Any);
        let settings =
            Settings { now, times, can_reread: false, follows, emits_changes: false, spans_hosts, host_joins };
        let mut draft = Draft::new(query, settings);
        for (name, log) in &hosts[0] {
            draft.define(RelationName::Declared((*name).into()), Definition::Stream(log.shape.clone()));
        }
        let planned = draft.plan().unwrap_or_else(|error| panic!("{sql}: {error:?}"));
        let start = start_of(Some(&planned.plan), draft.settings(), false);
        let follow = |logs: &Vec<(&str, Log)>| {
            let open = |name: String| logs.iter().find(|(own, _)| *own == name).map(|(_, log)| log.opened());
            let host = &logs[0].1.host;
            let inputs = Inputs::open(&planned, host, &mut Tally::default(), |name| Ok(open(name.to_string())));
            Following::new(host, &inputs.unwrap(), &planned.plan, start, &Resources::unbounded()).unwrap()
        };
        let after = if let Start::At(reach) = start { planned.plan.whole_after(reach) } else { None };
        let master = LiveMaster::new(planned.plan.clone(), resources, after, true).unwrap();
        Self { hosts: hosts.iter().map(follow).collect(), master, rows: Vec::new() }
    }

    pub(crate) fn round(&mut self) -> Result<(), Failure> {
        let mut heartbeat = LAST_HEARTBEAT;
        for host in &mut self.hosts {
            while host.read()? {}
            let report = host.report()?;
            heartbeat = heartbeat.min(report.pace.heartbeat.unwrap());
            report.partial.into_iter().try_for_each(|partial| self.master.add(partial))?;
        }
        if !self.master.advance(Some(heartbeat))? {
            return Ok(());
        }
        if self.master.plan().manner() == Manner::Relation {
            self.rows.clear();
        }
        loop {
            match self.master.step()? {
                Progress::Rows { rows, .. } => self.rows.extend(cells(&rows)),
                Progress::Heartbeat(_) | Progress::Working => {}
                Progress::NeedsRows | Progress::Done => return Ok(()),
            }
        }
    }
}
