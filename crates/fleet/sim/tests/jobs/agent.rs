//! The real node, driven by the simulator as an agent's runtime drives it.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use headwater_cbt::{Run, RunBuilder};
use headwater_engine::Resources;
use headwater_model::{Failure, Timestamp};
use headwater_node::{
    CallId, CpuOptions, Effect as Wanted, Host, Node, Now, Parcel, Reply, SharedLogs, Work, decode, encode,
};
use headwater_plan::{Catalog, Statement, parse_script};
use headwater_rollup::{Config, Instant, Message};
use headwater_sim::Effect;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::disk::Disk;
use crate::logs::{EPOCH, Log, Shared};
use crate::processor::Processor;

thread_local! {
    /// The network's time, by which a shared scan tells how old its last look is.
    static ELAPSED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// What outlasts an agent on its host.
pub(crate) struct Machine {
    pub name: String,
    pub log: Arc<Log>,
    pub disk: Arc<Disk>,
    /// The member's map and roster, as they were when it stopped.
    pub keepsakes: Option<(Bytes, Bytes)>,
    /// How far its wall clock is ahead, in nanoseconds.
    pub skew: i64,
    pub declares_stream: bool,
    /// With a budget, its work is scheduled and takes the time that its rows cost.
    pub cpu: Option<CpuOptions>,
}

/// A node whose work takes a random time, and so finishes in any order.
pub(crate) struct Agent {
    pub node: Node,
    pub resources: Resources,
    pub disk: Arc<Disk>,
    log: Arc<Log>,
    skew: i64,
    now: Arc<Mutex<Now>>,
    work: VecDeque<Work>,
    next_step: Option<Instant>,
    processor: Option<Processor>,
    random: Xoshiro256PlusPlus,
}

impl Agent {
    pub(crate) fn new(machine: &Machine, config: Config, instant: Instant) -> Self {
        let (mut catalog, resources) = (Catalog::default(), Resources::unbounded());
        if let (true, [Statement::Declare { name, declared, .. }]) =
            (machine.declares_stream, &parse_script("CREATE STREAM s WITH (path = 's')").unwrap()[..])
        {
            catalog.declare(name, declared.clone(), false).unwrap();
        }
        let (logs, random) = (
            Box::new(SharedLogs::new(Shared(machine.log.clone()), || ELAPSED.get())),
            Xoshiro256PlusPlus::seed_from_u64(config.incarnation),
        );
        let host = Host { name: machine.name.clone(), catalog, logs, resources: resources.clone() };
        let mut agent = Self {
            node: Node::new(config, host, instant).unwrap(),
            resources,
            disk: machine.disk.clone(),
            log: machine.log.clone(),
            skew: machine.skew,
            now: Arc::new(Mutex::new(Now { instant, wall: Timestamp(0) })),
            work: VecDeque::new(),
            next_step: None,
            processor: machine.cpu.map(|options| Processor::new(options, instant)),
            random,
        };
        agent.set_time(instant);
        if let Some((map, roster)) = &machine.keepsakes {
            agent.node.member_mut().load_map(map).unwrap();
            agent.node.member_mut().load_roster(roster).unwrap();
        }
        let now = agent.now.clone();
        agent.node.start_jobs(Arc::new(move || *now.lock().unwrap()), Some(machine.disk.clone())).unwrap();
        agent
    }

    pub(crate) fn set_time(&mut self, instant: Instant) -> Timestamp {
        let wall = Timestamp(EPOCH + self.skew + instant.since(Instant::ZERO).as_nanos() as i64);
        ELAPSED.set(instant.since(Instant::ZERO));
        self.log.wall.store(wall.0, SeqCst);
        *self.now.lock().unwrap() = Now { instant, wall };
        wall
    }

    /// Does one piece of work, and none once the host has crashed.
    fn work(&mut self) {
        let Some(work) = self.work.remove(self.random.random_range(0..self.work.len().clamp(1, 3))) else { return };
        let mut steps = vec![work];
        while let Some(step) = steps.pop().filter(|_| !self.disk.state().has_crashed) {
            step.step(|rest| steps.push(rest)).into_iter().for_each(|completion| self.node.complete(completion));
        }
    }
}

pub(crate) fn blocks(run: &Run) -> Vec<Vec<u8>> {
    let read = |block: &headwater_cbt::Block| {
        let mut bytes = Vec::new();
        block.read(&mut bytes).unwrap();
        bytes
    };
    run.blocks().map(read).collect()
}

impl headwater_sim::Node for Agent {
    /// A summary and some blocks, as they are on the wire.
    type Parcel = (Bytes, Vec<Vec<u8>>);
    type Event = (CallId, Result<Box<Reply>, Failure>);

    fn handle_message(&mut self, now: Instant, message: Message) {
        self.set_time(now);
        self.node.handle_message(now, message);
    }

    fn handle_parcel(&mut self, now: Instant, header: Bytes, (summary, blocks): Self::Parcel) {
        self.set_time(now);
        let mut run = RunBuilder::new(self.resources.store.clone());
        blocks.iter().for_each(|block| run.push_block(block).unwrap());
        self.node.handle_parcel(&header, Parcel { summary: decode(&summary).unwrap(), run: run.finish() }).unwrap();
    }

    fn parcel_lost(&mut self, header: Bytes) {
        self.node.parcel_lost(&header);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.set_time(now);
        if self.node.next_timeout() <= now {
            self.node.handle_timeout(now);
        }
        if self.next_step.take_if(|due| *due <= now).is_some() {
            self.work();
        }
        if let Some(completion) = self.processor.as_mut().and_then(|processor| processor.wake(now)) {
            self.node.complete(completion);
        }
    }

    fn next_timeout(&self) -> Instant {
        let wakes_at = self.processor.as_ref().and_then(|processor| processor.wakes_at);
        self.next_step.into_iter().chain(wakes_at).fold(self.node.next_timeout(), Instant::min)
    }

    fn poll(&mut self, now: Instant) -> Option<Effect<Self::Parcel, Self::Event>> {
        self.set_time(now);
        while let Some(wanted) = self.node.poll() {
            match wanted {
                _ if self.disk.state().has_crashed => {}
                Wanted::Send { to, message } => return Some(Effect::Send { to, message }),
                Wanted::SendParcel { to, header, parcel, .. } => {
                    let parcel = (encode(&parcel.summary), blocks(&parcel.run));
                    return Some(Effect::SendParcel { to, header, parcel });
                }
                Wanted::Reply { call, reply } => {
                    if reply.as_ref().is_ok_and(|reply| !reply.head.is_last()) {
                        self.node.resume(call);
                    }
                    return Some(Effect::Event((call, reply)));
                }
                Wanted::Work(work) if let Some(processor) = &mut self.processor => processor.add(now, work),
                Wanted::Work(work) => self.work.push_back(work),
                Wanted::Cancel { .. } => {}
            }
        }
        if self.next_step.is_none() && !self.work.is_empty() {
            let longest = if self.random.random_bool(0.01) { 200_000 } else { 2_000 };
            self.next_step = Some(now + Duration::from_micros(self.random.random_range(1..longest)));
        }
        None
    }
}
