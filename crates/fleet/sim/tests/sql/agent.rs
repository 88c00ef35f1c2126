//! The real node, driven by the simulator as an agent's runtime drives it.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use headwater_cbt::RunBuilder;
use headwater_engine::Resources;
use headwater_model::Failure;
use headwater_node::{CallId, Effect as Wanted, Host, Node, Parcel, Work, decode, encode};
use headwater_rollup::{Config, Instant, Message};
use headwater_sim::Effect;

use crate::answer::{Answer, blocks};

/// The virtual time that one step of work takes.
pub(crate) const STEP: Duration = Duration::from_micros(200);

/// A parcel as it is on the wire.
pub(crate) struct Encoded {
    summary: Bytes,
    blocks: Vec<Vec<u8>>,
}

/// A node with one thread, which steps its work in turn.
pub(crate) struct Agent {
    pub node: Node,
    pub resources: Resources,
    /// The calls that have had no reply yet.
    pub calls: BTreeSet<CallId>,
    work: VecDeque<Work>,
    next_step: Option<Instant>,
}

impl Agent {
    pub(crate) fn new(config: Config, host: Host, now: Instant) -> Self {
        let resources = host.resources.clone();
        let node = Node::new(config, host, now).unwrap();
        Self { node, resources, calls: BTreeSet::new(), work: VecDeque::new(), next_step: None }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.work.is_empty()
    }
}

impl headwater_sim::Node for Agent {
    type Parcel = Encoded;
    type Event = (CallId, Result<Answer, Failure>);

    fn handle_message(&mut self, now: Instant, message: Message) {
        self.node.handle_message(now, message);
    }

    fn handle_parcel(&mut self, _: Instant, header: Bytes, parcel: Encoded) {
        let mut run = RunBuilder::new(self.resources.store.clone());
        parcel.blocks.iter().for_each(|block| run.push_block(block).unwrap());
        let parcel = Parcel { summary: decode(&parcel.summary).unwrap(), run: run.finish() };
        self.node.handle_parcel(&header, parcel).unwrap();
    }

    fn parcel_lost(&mut self, header: Bytes) {
        self.node.parcel_lost(&header);
    }

    fn handle_timeout(&mut self, now: Instant) {
        if self.node.next_timeout() <= now {
            self.node.handle_timeout(now);
        }
        if self.next_step.take_if(|due| *due <= now).is_some()
            && let Some(work) = self.work.pop_front()
            && let Some(completion) = work.step(|rest| self.work.push_back(rest))
        {
            self.node.complete(completion);
        }
    }

    fn next_timeout(&self) -> Instant {
        self.next_step.into_iter().fold(self.node.next_timeout(), Instant::min)
    }

    fn poll(&mut self, now: Instant) -> Option<Effect<Encoded, Self::Event>> {
        while let Some(wanted) = self.node.poll() {
            match wanted {
                Wanted::Send { to, message } => return Some(Effect::Send { to, message }),
                Wanted::SendParcel { to, header, parcel, .. } => {
                    let parcel = Encoded { summary: encode(&parcel.summary), blocks: blocks(&parcel.run) };
                    return Some(Effect::SendParcel { to, header, parcel });
                }
                Wanted::Reply { call, reply } => {
                    assert!(self.calls.remove(&call), "a reply that nobody waits for");
                    return Some(Effect::Event((call, reply.map(|reply| Answer::read(&reply)))));
                }
                Wanted::Work(work) => self.work.push_back(work),
                Wanted::Cancel { .. } => {}
            }
        }
        self.next_step = self.next_step.or((!self.is_idle()).then(|| now + STEP));
        None
    }
}
