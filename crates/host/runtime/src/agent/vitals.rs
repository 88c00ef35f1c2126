//! The figures of an agent as a whole.

use headwater_model::Failure;
use headwater_rollup::State;

use super::AgentHandle;
use crate::{Counter, Gauge, Metrics};

pub(super) struct Vitals {
    budget: Gauge,
    reserved: Gauge,
    windows: Gauge,
    up: Gauge,
    silent: Gauge,
    queries: Gauge,
    pub(super) reloads: Counter,
    pub(super) failed_reloads: Counter,
}

impl Vitals {
    pub(super) fn new(metrics: &Metrics) -> Self {
        let hosts = |state| metrics.gauge("headwater_hosts", "Hosts in this agent's roster", &[("state", state)]);
        let reloads = |outcome| {
            metrics.counter("headwater_reloads_total", "Readings of its files on SIGHUP", &[("outcome", outcome)])
        };
        Self {
            budget: metrics.gauge("headwater_memory_budget_bytes", "The memory that work may reserve", &[]),
            reserved: metrics.gauge("headwater_memory_reserved_bytes", "The memory that work has reserved", &[]),
            windows: metrics.gauge("headwater_window_rows_bytes", "The memory that holds the rows of windows", &[]),
            up: hosts("up"),
            silent: hosts("silent"),
            queries: metrics.gauge("headwater_queries", "Queries that this agent takes part in", &[]),
            reloads: reloads("done"),
            failed_reloads: reloads("failed"),
        }
    }

    pub(super) fn measure(&self, agent: &AgentHandle) -> Result<(), Failure> {
        let counts = agent.with_node(|node| {
            let hosts = |state| node.member().roster().filter(|host| host.state == state).count();
            [hosts(State::Up), hosts(State::Silent), node.member().queries().count()]
        })?;
        let gauges = [&self.up, &self.silent, &self.queries, &self.budget, &self.reserved, &self.windows];
        let memory = [agent.budget().limit(), agent.budget().used(), agent.0.resources.strips.size()];
        let values = counts.into_iter().chain(memory);
        gauges.into_iter().zip(values).for_each(|(gauge, value)| gauge.set(value as f64));
        Ok(())
    }
}
