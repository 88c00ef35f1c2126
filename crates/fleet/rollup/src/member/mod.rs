mod membership;
mod namesakes;
mod sharing;

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::net::SocketAddr;

use bytes::Bytes;
use headwater_overlay::{self as overlay, BadMessage, Id, Instant, Message, Output, Overlay, Peer, Ticker, decode};

use self::namesakes::Namesakes;
use crate::config::{check_labels, check_name};
use crate::context::Context;
use crate::gossip::{self, Gossip};
use crate::message::{Header, Payload};
use crate::queries::Queries;
use crate::roster::Roster;
use crate::{Action, AskError, BadConfig, Config, Event, Host, Map, QueryId, State, Task, TooManyQueries};

/// One member of a fleet: its place in the ring, its roster, and its share of every query.
///
/// After any call, [`poll`](Self::poll) and [`poll_event`](Self::poll_event) until both return `None`, and then wake
/// it by [`next_timeout`](Self::next_timeout). Several calls may share one bout of polling, which saves messages.
///
/// ```
/// use headwater_rollup::{Action, Config, Instant, Member};
///
/// let config = Config {
///     name: "web-1".into(),
///     address: "127.0.0.1:7946".parse()?,
///     labels: Default::default(),
///     version: "1.0".into(),
///     incarnation: 1,
///     fan_in: 16,
///     seeds: Vec::new(),
///     forget_after: std::time::Duration::from_secs(3600),
/// };
/// let mut member = Member::<u64>::new(config, Instant::ZERO)?;
/// let query = member.open(|_| true)?;
/// member.ask(query, "count the lines".into())?;
/// let mut answers = Vec::new();
/// while let Some(action) = member.poll() {
///     match action {
///         Action::Compute { task, .. } => member.complete(task, 42),
///         Action::Merge { task, partials, .. } | Action::Finish { task, partials, .. } => {
///             member.complete(task, partials.iter().sum())
///         }
///         Action::Answer { answer, hosts, .. } => answers.push((answer, hosts.reported)),
///         other => unreachable!("a fleet of one has no need of {other:?}"),
///     }
/// }
/// member.close(query);
/// assert_eq!(answers, [(42, 1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Member<P> {
    now: Instant,
    ticker: Ticker,
    context: Context<P>,
    gossip: Gossip,
    queries: Queries<P>,
    /// Whether the leaf set or the routing table may have a gap, which the roster can fill best.
    has_vacancy: bool,
    has_left: bool,
    namesakes: Namesakes,
    map: Map,
    /// The topics subscribed to that are not queries.
    topics: BTreeSet<Id>,
    events: VecDeque<Event>,
}

impl<P> Member<P> {
    pub fn new(config: Config, now: Instant) -> Result<Self, BadConfig> {
        let Config { name, address, labels, version, incarnation, fan_in, seeds, forget_after } = config;
        check_name(&name)?;
        check_labels(&labels, &version)?;
        if fan_in == 0 {
            return Err(BadConfig::FanIn);
        }
        let id = Id::of(&name);
        let mut overlay = Overlay::new(Peer { id, address, incarnation }, fan_in, now);
        overlay.join(&seeds);
        let host = Host { name, id, address, version, labels, state: State::Up };
        let roster = Roster::new(host, incarnation, forget_after);
        let context = Context { overlay, roster, actions: VecDeque::new(), loopback: VecDeque::new(), last_serial: 0 };
        Ok(Self {
            now,
            ticker: Ticker::new(now),
            context,
            gossip: Gossip::default(),
            queries: Queries::new(),
            has_vacancy: false,
            has_left: false,
            namesakes: Namesakes::new(now),
            map: Map::default(),
            topics: BTreeSet::new(),
            events: VecDeque::new(),
        })
    }

    pub fn me(&self) -> Peer {
        self.context.overlay.me()
    }

    /// Replaces the addresses to join, as when their names resolve differently.
    pub fn set_seeds(&mut self, seeds: &[SocketAddr]) {
        self.context.overlay.join(seeds);
    }

    /// The queries that this member has opened or takes part in.
    pub fn queries(&self) -> impl Iterator<Item = QueryId> {
        self.queries.ids()
    }

    /// This member's view of the ring and of the trees.
    pub fn overlay(&self) -> &Overlay {
        &self.context.overlay
    }

    /// Opens a query over the hosts now in the roster that `include` accepts. It lasts until it is closed.
    pub fn open(&mut self, include: impl Fn(&Host) -> bool) -> Result<QueryId, TooManyQueries> {
        self.queries.open(self.context.roster.seats(include), &mut self.context)
    }

    /// Starts a round, which ends with [`Action::Answer`] or [`Action::Failed`]. A query has one round at a time.
    pub fn ask(&mut self, query: QueryId, request: Bytes) -> Result<(), AskError> {
        self.queries.ask(query, request, &mut self.context)
    }

    /// Ends a query that was opened here. Each member that has a share in it gets [`Action::Cancel`].
    pub fn close(&mut self, query: QueryId) {
        self.queries.close(query, &mut self.context);
    }

    /// Hands in the result of a compute, a merge or a finish. One that is no longer wanted is dropped.
    pub fn complete(&mut self, task: Task, result: P) {
        self.queries.complete(task, result, &mut self.context);
    }

    pub fn handle_message(&mut self, now: Instant, message: Message) {
        self.now = now;
        if !self.has_left && self.vet(message.sender()) {
            self.context.overlay.handle_message(now, message);
        }
    }

    /// Hands in what a peer's [`Action::SendPartial`] sent, once it has arrived whole.
    pub fn handle_partial(&mut self, header: &[u8], partial: P) -> Result<(), BadMessage> {
        self.queries.receive(decode(header)?, partial, &mut self.context);
        Ok(())
    }

    /// Reports that the [`Action::SendPartial`] with this header failed, or may have. Its hosts are asked again.
    pub fn partial_lost(&mut self, header: &[u8]) {
        if let Ok(Header { query, content, .. }) = decode(header)
            && let Some(share) = self.queries.stir(query)
        {
            share.undelivered(&content, &mut self.context);
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due: within half a second.
    pub fn next_timeout(&self) -> Instant {
        if self.has_left {
            return self.now + overlay::TICK;
        }
        let tick = self.ticker.due().min(self.context.overlay.next_timeout());
        self.gossip.due(&self.context.overlay).map_or(tick, |due| due.min(tick))
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.now = now;
        if self.has_left {
            return;
        }
        self.context.overlay.handle_timeout(now);
        if let Some(tick) = self.ticker.tick(now) {
            self.namesakes.tick();
            self.context.roster.tick(now).into_iter().for_each(|change| self.follow(change));
            self.gossip.tick(tick, &self.context.roster, &self.map, &mut self.context.overlay);
            self.queries.tick(tick, &mut self.context);
        }
    }

    pub fn poll(&mut self) -> Option<Action<P>> {
        loop {
            if let Some(action) = self.context.actions.pop_front() {
                return Some(action);
            }
            match self.context.overlay.poll() {
                // Not even a goodbye, which would be taken for the rightful holder's.
                Some(Output::Send { .. }) if self.rival().is_some() => {}
                Some(Output::Send { to, message }) => return Some(Action::Send { to, message }),
                Some(Output::Event(event)) => {
                    if let Err(error) = self.handle_event(event) {
                        tracing::warn!(%error, "ignored a message from a peer");
                    }
                }
                None if !self.has_left && self.advance() => {}
                None => return None,
            }
        }
    }

    /// The next of the events that polling has brought to light.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Does one piece of the work that events have left, and says whether there was any.
    fn advance(&mut self) -> bool {
        if mem::take(&mut self.has_vacancy) {
            self.context.roster.up().for_each(|peer| self.context.overlay.introduce(peer));
            return true;
        }
        if let Some((header, answer)) = self.context.loopback.pop_front() {
            self.queries.receive(header, answer, &mut self.context);
            return true;
        }
        self.queries.advance(&mut self.context)
            || self.gossip.flush(self.now, &self.context.roster, &self.map, &mut self.context.overlay)
    }

    fn handle_event(&mut self, event: overlay::Event) -> Result<(), BadMessage> {
        let context = &mut self.context;
        match event {
            overlay::Event::Received { from, payload } => self.receive(from, decode(&payload)?),
            overlay::Event::Delivered { key, origin, payload, .. } => {
                self.events.push_back(Event::Delivered { key, origin, payload });
            }
            overlay::Event::Published { topic, payload } if self.topics.contains(&topic) => {
                self.events.push_back(Event::Published { topic, payload });
            }
            overlay::Event::Published { topic, payload } => {
                self.queries.notice(QueryId(topic), decode(&payload)?, context);
            }
            overlay::Event::RootFound { topic, .. } if self.topics.contains(&topic) => {}
            overlay::Event::RootFound { topic, root } => self.queries.root_found(QueryId(topic), root, context),
            overlay::Event::TreeChanged { topic } => {
                if self.queries.stir(QueryId(topic)).is_none() {
                    self.events.push_back(Event::TreeChanged { topic });
                }
            }
            overlay::Event::Lost(peer) => self.lose(peer),
        }
        Ok(())
    }

    fn receive(&mut self, from: Peer, payload: Payload) {
        let context = &mut self.context;
        match payload {
            Payload::Namesake { running_for } => self.challenged(from, running_for),
            _ if from.id == context.overlay.me().id && from != context.overlay.me() => {}
            Payload::Query { query, lease, message } => self.queries.handle(from, query, lease, message, context),
            Payload::Roster(message) => {
                let changes =
                    gossip::rosters::reconcile(self.now, from, message, &mut context.roster, &mut context.overlay);
                changes.into_iter().for_each(|change| self.follow(change));
            }
            Payload::Map(message) => {
                let entries = gossip::maps::reconcile(from, message, &mut self.map, &mut context.overlay);
                self.put_all(entries);
            }
            Payload::NameHeld { at } => self.challenge(at),
            Payload::Opaque(payload) => self.events.push_back(Event::Received { from, payload }),
        }
    }
}
