//! Hosts on the virtual network, and their clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwater_model::{Failure, TimeRange, Timestamp};
use headwater_node::{Call, CallId};
use headwater_plan::{Statement, parse_script};
use headwater_rollup::{Config, Id, Instant};
use headwater_sim::{Network, address};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::agent::{Agent, Machine};
use crate::logs::{EPOCH, Log};
use crate::seconds;
use crate::viewer::{Frame, Viewer};

/// How often the test looks at its hosts and its clients.
const GLANCE: Duration = Duration::from_millis(100);

pub(crate) struct Fleet {
    pub network: Network<Agent>,
    pub machines: Vec<Machine>,
    pub viewers: Vec<Viewer>,
    pub random: Xoshiro256PlusPlus,
    pub forget_after: Duration,
    fan_in: usize,
    seed: u64,
    /// The hosts that are leaving, and when they stop whatever they still owe.
    leaving: BTreeMap<usize, Instant>,
    answers: BTreeMap<CallId, Result<Frame, Failure>>,
    /// Counts calls and starts.
    serial: u64,
}

impl Fleet {
    /// A fleet at rest. The seed decides the hosts' ids, and so the masters and the trees.
    pub(crate) fn of(seed: u64, hosts: usize) -> Self {
        let mut fleet = Self::empty(seed, 2);
        (0..hosts).for_each(|_| _ = fleet.add(0.0, |_| {}));
        fleet.run_for(seconds(3.0));
        fleet
    }

    pub(crate) fn empty(seed: u64, fan_in: usize) -> Self {
        let (machines, viewers, leaving, answers) = Default::default();
        let (network, random) = (Network::new(seed), Xoshiro256PlusPlus::seed_from_u64(!seed));
        let forget_after = Duration::from_secs(3600);
        Self { network, machines, viewers, random, forget_after, fan_in, seed, leaving, answers, serial: 0 }
    }

    /// Starts a new host, with this share of tardy rows in its log.
    pub(crate) fn add(&mut self, tardy: f64, adjust: impl FnOnce(&mut Machine)) -> usize {
        let number = self.machines.len();
        let (name, log) =
            (format!("host-{number}.{}", self.seed), Arc::new(Log::random(number, tardy, &mut self.random)));
        let mut machine =
            Machine { name, log, disk: Arc::default(), keepsakes: None, skew: 0, declares_stream: true, cpu: None };
        adjust(&mut machine);
        self.machines.push(machine);
        let config = self.config(number);
        self.network.start(|_, now| Agent::new(&self.machines[number], config, now))
    }

    fn config(&mut self, host: usize) -> Config {
        self.serial += 1;
        Config {
            name: self.machines[host].name.clone(),
            address: address(host),
            labels: [("half".to_owned(), (host % 2).to_string())].into(),
            version: "1.0".into(),
            incarnation: self.serial,
            fan_in: self.fan_in,
            seeds: (0..self.machines.len().max(2)).map(address).collect(),
            forget_after: self.forget_after,
        }
    }

    /// The time by the network's clock.
    pub(crate) fn now(&self) -> i64 {
        EPOCH + self.network.now().since(Instant::ZERO).as_nanos() as i64
    }

    pub(crate) fn running(&self) -> Vec<usize> {
        self.network.nodes().map(|(host, _)| host).collect()
    }

    /// The running hosts, nearest to a job first: its master, and then its heirs.
    pub(crate) fn succession(&self, job: &str) -> Vec<usize> {
        let mut hosts = self.running();
        hosts.sort_by_key(|&host| Id::of(&self.machines[host].name).remoteness(Id::of(job)));
        hosts
    }

    pub(crate) fn kill(&mut self, host: usize) {
        if self.network.is_running(host) {
            let member = self.network.node(host).node.member();
            self.machines[host].keepsakes = Some((member.map().export(), member.export_roster()));
            self.network.stop(host);
            self.leaving.remove(&host);
            self.viewers.iter_mut().for_each(|viewer| _ = viewer.line.take_if(|(via, _)| *via == host));
        }
    }

    /// As on SIGTERM.
    pub(crate) fn ask_to_leave(&mut self, host: usize) {
        self.with(host, |agent, _| agent.node.leave_jobs());
        self.leaving.entry(host).or_insert(self.network.now() + seconds(5.0));
    }

    pub(crate) fn revive(&mut self, host: usize) {
        if !self.network.is_running(host) {
            self.machines[host].disk.state().has_crashed = false;
            let config = self.config(host);
            self.network.restart(host, |_, now| Agent::new(&self.machines[host], config, now));
        }
    }

    pub(crate) fn is_leaving(&self) -> bool {
        !self.leaving.is_empty()
    }

    fn with<R>(&mut self, host: usize, act: impl FnOnce(&mut Agent, Timestamp) -> R) -> R {
        let clock = self.network.clock(host);
        self.network.call(host, |agent| {
            let wall = agent.set_time(clock);
            act(agent, wall)
        })
    }

    fn call(&mut self, via: usize, sql: &str, follows: bool, since: Option<i64>) -> CallId {
        self.serial += 1;
        let id = CallId(self.serial);
        self.with(via, |agent, wall| match parse_script(sql).unwrap().remove(0) {
            Statement::Command(command) => agent.node.command(id, command, Vec::new(), "ann", wall),
            Statement::Query(query) => {
                let (views, times) = (Vec::new(), TimeRange { since: since.map(Timestamp), until: None });
                let from_start = follows && since.is_none();
                let call = Call { query, views, times, by_window: true, emits_changes: false, follows, from_start };
                agent.node.call(id, call, "ann", wall);
            }
            other => panic!("{other:?}"),
        });
        id
    }

    /// Runs a command, or a query that ends.
    pub(crate) fn ask(&mut self, via: usize, sql: &str) -> Result<Frame, Failure> {
        let id = self.call(via, sql, false, None);
        assert!(self.run_until(seconds(30.0), |fleet| fleet.answers.contains_key(&id)), "no answer to {sql}");
        self.answers.remove(&id).unwrap()
    }

    /// Runs a command, and stops the fleet within a millisecond of its outcome.
    pub(crate) fn stop_at_outcome(&mut self, via: usize, sql: &str) -> Result<Frame, Failure> {
        let id = self.call(via, sql, false, None);
        let has_come = (0..30_000).any(|_| self.run_until(seconds(0.001), |fleet| fleet.answers.contains_key(&id)));
        assert!(has_come, "no answer to {sql}");
        self.answers.remove(&id).unwrap()
    }

    /// What comes with the first frame of a query that is followed from a time.
    pub(crate) fn first_notes(&mut self, sql: &str, since: i64) -> Vec<String> {
        let id = self.call(0, sql, true, Some(since));
        assert!(self.run_until(seconds(30.0), |fleet| fleet.answers.contains_key(&id)), "no answer to {sql}");
        self.answers.remove(&id).unwrap().unwrap().notes
    }

    /// Starts a command, whose outcome does not matter.
    pub(crate) fn order(&mut self, via: usize, sql: &str) {
        self.call(via, sql, false, None);
    }

    /// Follows a query from the first frame that is kept, and returns the viewer's number.
    pub(crate) fn follow(&mut self, via: usize, sql: &str) -> usize {
        let line = Some((via, self.call(via, sql, true, None)));
        self.viewers.push(Viewer { sql: sql.into(), line, seen: Vec::new(), best: BTreeMap::new(), failure: None });
        self.viewers.len() - 1
    }

    pub(crate) fn run_for(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    /// Says whether `is_done` became true within the limit.
    pub(crate) fn run_until(&mut self, limit: Duration, is_done: impl Fn(&Self) -> bool) -> bool {
        let end = self.network.now() + limit;
        while !is_done(self) {
            if self.network.now() >= end {
                return false;
            }
            self.network.run_for(GLANCE.min(end.since(self.network.now())));
            self.take_replies();
            self.tend();
        }
        true
    }

    fn take_replies(&mut self) {
        for sighting in self.network.take_sightings() {
            let ((call, reply), at) = (sighting.event, EPOCH + sighting.at.since(Instant::ZERO).as_nanos() as i64);
            let frame = reply.map(|reply| Frame::read(&reply, at));
            match (self.viewers.iter_mut().find(|viewer| viewer.line == Some((sighting.node, call))), frame) {
                (Some(viewer), Ok(frame)) => viewer.take(call, frame),
                (Some(viewer), Err(failure)) => (viewer.line, viewer.failure) = (None, Some(failure)),
                (None, answer) => _ = self.answers.entry(call).or_insert(answer),
            }
        }
    }

    /// Stops the hosts that have crashed or left, and has their clients call another.
    fn tend(&mut self) {
        for host in self.running() {
            let agent = self.network.node(host);
            let has_left =
                self.leaving.get(&host).is_some_and(|&by| agent.node.has_left_jobs() || by <= self.network.now());
            let has_crashed = agent.disk.state().has_crashed;
            if has_left {
                self.with(host, |agent, _| agent.node.member_mut().leave());
            }
            if has_left || has_crashed {
                self.kill(host);
            }
        }
        for number in 0..self.viewers.len() {
            if self.viewers[number].line.is_none() {
                let knowing: Vec<_> = self.network.nodes().filter(|(_, it)| it.node.jobs().next().is_some()).collect();
                let Some(&(via, _)) = knowing.get(self.serial as usize % knowing.len().max(1)) else { continue };
                let sql = self.viewers[number].sql.clone();
                self.viewers[number].line = Some((via, self.call(via, &sql, true, None)));
            }
        }
    }
}
