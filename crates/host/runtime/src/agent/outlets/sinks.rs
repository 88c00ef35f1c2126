//! Gives the outlet crate this agent's view of its fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use headwater_model::{Budget, Failure, FrameHeader, SinkDeclaration, TimeRange, Timestamp};
use headwater_node::JobOptions;
use headwater_outlet::{Delivery, Dispatcher, Fleet, Job, Listener};
use headwater_plan::{Catalog, Declared, Query};
use headwater_rollup::State;

use crate::system::PLANNING_STACK;
use crate::{AgentHandle, Audience, Counter, Ending, Gauge, QueryOptions, Stop, contained};

pub(super) struct Sinks {
    agent: AgentHandle,
    dispatcher: Dispatcher,
    /// By job and sink.
    series: BTreeMap<(String, String), Series>,
}

struct Series {
    waiting: Gauge,
    failing: Gauge,
    given_up: Counter,
    counted: u64,
}

impl Sinks {
    pub(super) fn new(agent: AgentHandle) -> Self {
        Self { dispatcher: Dispatcher::new(Arc::new(agent.clone())), agent, series: BTreeMap::new() }
    }

    pub(super) fn step(&mut self) -> Result<(), Failure> {
        self.dispatcher.step()?;
        let mut before = std::mem::take(&mut self.series);
        for Delivery { job, waiting, given_up, is_failing } in self.dispatcher.deliveries() {
            let key = (job.name.clone(), job.sink.clone());
            let mut series = before.remove(&key).unwrap_or_else(|| Series::new(&self.agent, job, given_up));
            series.waiting.set(waiting as f64);
            series.failing.set(u8::from(is_failing).into());
            series.given_up.add(given_up.saturating_sub(std::mem::replace(&mut series.counted, given_up)));
            self.series.insert(key, series);
        }
        Ok(())
    }
}

impl Series {
    fn new(agent: &AgentHandle, job: &Job, counted: u64) -> Self {
        // Prometheus keeps the label `job` for itself.
        let (metrics, labels) = (agent.metrics(), &[("name", job.name.as_str()), ("sink", &job.sink)]);
        Self {
            waiting: metrics.gauge(
                "headwater_sink_waiting_messages",
                "A job's messages that wait for its sink",
                labels,
            ),
            failing: metrics.gauge("headwater_sink_failing", "Whether the latest attempt to deliver failed", labels),
            given_up: metrics.counter("headwater_sink_given_up_total", "Messages that will never be delivered", labels),
            counted,
        }
    }
}

impl Fleet for AgentHandle {
    fn host(&self) -> &str {
        self.name()
    }

    fn budget(&self) -> &Budget {
        self.budget()
    }

    fn sinks(&self) -> Vec<SinkDeclaration> {
        let sink = |(_, declared): (_, &Declared)| match declared {
            Declared::Sink(sink) => Some(sink.clone()),
            Declared::Stream(_) | Declared::View(_) => None,
        };
        self.catalog().iter().filter_map(sink).collect()
    }

    fn is_informed(&self) -> bool {
        self.is_ready()
    }

    fn hosts_up(&self) -> Result<BTreeSet<String>, Failure> {
        Ok(self.roster()?.into_iter().filter(|host| host.state == State::Up).map(|host| host.name).collect())
    }

    fn jobs(&self) -> Result<Vec<Job>, Failure> {
        let defined: Vec<_> = self.with_node(|node| node.jobs().cloned().collect())?;
        let jobs = defined.iter().filter_map(|job| {
            let JobOptions { sink, alert_for, retain, .. } = JobOptions::parse(&job.latest.options).ok()?;
            Some(Job { name: job.name.clone(), created: job.created, sink: sink?, alert_for, retain })
        });
        Ok(jobs.collect())
    }

    fn entries(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>, Failure> {
        let entries = self.under(prefix)?.into_iter();
        Ok(entries.filter_map(|(key, value)| Some((key.strip_prefix(prefix)?.into(), value.into()))).collect())
    }

    fn share(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), Failure> {
        value.map_or_else(|| self.remove(key), |value| self.put(key, value.into()))
    }

    fn stack_size(&self) -> usize {
        PLANNING_STACK
    }

    fn follow(&self, job: &str, since: Option<Timestamp>, listener: &mut dyn Listener) -> Result<(), Failure> {
        let (times, from_start) = (TimeRange { since, until: None }, since.is_none());
        let options = QueryOptions { times, follows: true, from_start, by_window: true, ..QueryOptions::default() };
        contained(|| {
            let ran = self.client("sink")?.run(&Query::of_job(job), &Catalog::default(), options, &mut Relay(listener));
            ran.map(drop).or_else(Stop::unless_closed)
        })
    }
}

struct Relay<'a>(&'a mut dyn Listener);

impl Audience for Relay<'_> {
    fn frame(&mut self, header: &FrameHeader, rows: &RecordBatch) -> Result<(), Stop> {
        self.0.frame(header, rows);
        Ok(())
    }

    fn warn(&mut self, ending: &Ending) {
        ending.notes.iter().for_each(|note| self.0.missed(note));
    }

    fn takes_new_columns(&self) -> bool {
        true
    }

    fn is_leaving(&self) -> bool {
        self.0.is_leaving()
    }
}
