mod announcing;
mod duties;
mod job_calls;
mod operating;
mod seals;
mod standing;
mod viewers;

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use headwater_model::{Failure, Hosts, Timestamp};
use headwater_rollup::{Action, Config, Instant, Member, Message, QueryId, Task};

use self::operating::Operations;
use self::standing::Standing;
use crate::host::Kept;
use crate::protocol::{Duty, Round};
use crate::session::{Move, Session};
use crate::work::{Interest, Next, Product, Purpose};
use crate::{Call, Completion, Host, Parcel, Reply, Work, encode};

/// The driver's name for one client's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub u64);

/// What a node wants of its driver.
pub enum Effect {
    Send {
        to: SocketAddr,
        message: Message,
    },
    /// Carry both to the peer's [`Node::handle_parcel`], or else call [`Node::parcel_lost`].
    SendParcel {
        /// A job's parcel has none.
        query: Option<QueryId>,
        to: SocketAddr,
        header: Bytes,
        parcel: Box<Parcel>,
    },
    /// Step it on any thread, and hand its result to [`Node::complete`].
    Work(Work),
    /// Pass this to the client. An answer or a failure ends the call; after any other, [`Node::resume`] it.
    Reply {
        call: CallId,
        reply: Result<Box<Reply>, Failure>,
    },
    /// The query has ended here: stop carrying its parcels.
    Cancel {
        query: QueryId,
    },
}

/// A member of a fleet. After any call, [`poll`](Self::poll) until it gives `None`.
pub struct Node {
    member: Member<Parcel>,
    host: Arc<Host>,
    sessions: BTreeMap<CallId, Session>,
    shares: BTreeMap<QueryId, Share>,
    operations: Operations,
    standing: Option<Standing>,
    fan_in: usize,
    effects: VecDeque<Effect>,
}

/// This host's part in a query.
#[derive(Default)]
struct Share {
    interest: Interest,
    kept: Arc<Kept>,
    is_logged: bool,
}

impl Node {
    pub fn new(config: Config, host: Host, now: Instant) -> Result<Self, Failure> {
        let fan_in = config.fan_in;
        let member = Member::new(config, now).map_err(Failure::mistake)?;
        Ok(Self {
            member,
            host: Arc::new(host),
            sessions: BTreeMap::new(),
            shares: BTreeMap::new(),
            operations: Operations::new(now),
            standing: None,
            fan_in,
            effects: VecDeque::new(),
        })
    }

    /// Its place in the ring, and its roster.
    pub fn member(&self) -> &Member<Parcel> {
        &self.member
    }

    pub fn member_mut(&mut self) -> &mut Member<Parcel> {
        &mut self.member
    }

    /// Puts other declarations in force. A query keeps the streams that it has opened.
    pub fn reload(&mut self, host: Host) {
        self.host = Arc::new(host);
        self.reload_jobs();
    }

    pub fn set_seeds(&mut self, seeds: &[SocketAddr]) {
        self.member.set_seeds(seeds);
    }

    /// Starts a client's query, which ends with [`Effect::Reply`]. `now` is the value of `now()`.
    pub fn call(&mut self, id: CallId, call: Call, client: &str, now: Timestamp) {
        self.enlist(id, call.query.sql.text(), call.follows, client, now);
        if !self.view_plainly(id, &call) {
            self.sessions.insert(id, Session::new(call, now));
            self.advance(id, |session, _| Ok(session.plan()));
        }
    }

    /// Asks every host what is new in a followed query.
    pub fn resume(&mut self, id: CallId) {
        match self.operations.why_killed(id) {
            Some(failure) => self.effects.push_back(Effect::Reply { call: id, reply: Err(failure) }),
            None if self.resume_viewer(id) => {}
            None => self.advance(id, |session, _| Ok(session.resume())),
        }
    }

    /// Ends a client's query on every host.
    pub fn hang_up(&mut self, id: CallId) {
        self.strike_off(id);
        self.hang_up_viewer(id);
        let Some(session) = self.sessions.remove(&id) else { return };
        session.interest.lose();
        if let Some(query) = session.query {
            self.member.close(query);
        }
    }

    pub fn complete(&mut self, Completion { purpose, result }: Completion) {
        match (purpose, result) {
            (Purpose::Task(task), Ok(Product::Parcel(mut parcel))) => {
                self.shares.get(&task.query).inspect(|share| share.kept.censor(&mut parcel.summary.tally));
                self.member.complete(task, *parcel);
            }
            (Purpose::Task(task), result) => {
                let failure = result.err().unwrap_or_else(|| Failure::trouble("a task gave no parcel"));
                self.member.complete(task, failure.within(&format!("on {}", self.host.name)).into());
            }
            (Purpose::Job(task), result) => {
                let outcome = result.and_then(|product| match product {
                    Product::Job(outcome) => Ok(*outcome),
                    _ => Err(Failure::trouble("a job's work gave no outcome")),
                });
                self.complete_for_job(task, outcome);
            }
            (Purpose::Seals(_), result) => self.complete_seals(result),
            (Purpose::Call(id), result) if self.has_call(id) => self.complete_for_call(id, result),
            (Purpose::Call(_), _) => {}
        }
    }

    fn complete_for_call(&mut self, id: CallId, result: Result<Product, Failure>) {
        match result {
            Ok(Product::Planning(planning)) => {
                let job = planning.needs().and_then(|name| self.job(name));
                self.advance(id, |session, member| session.planned(*planning, job, member));
            }
            Ok(Product::Parcel(parcel)) => self.advance(id, |session, _| session.answered(*parcel, Hosts::alone())),
            Ok(Product::Definition(job)) => {
                let change = self.publish_job(*job);
                self.announce(id, change);
            }
            Ok(Product::Reply(reply)) => self.reply(id, Ok(reply)),
            Ok(Product::Job(_) | Product::Jobs(_)) => {
                self.reply(id, Err(Failure::trouble("a call was given a job's outcome")))
            }
            Err(failure) => self.reply(id, Err(failure)),
        }
    }

    pub fn handle_message(&mut self, now: Instant, message: Message) {
        self.member.handle_message(now, message);
    }

    pub fn handle_parcel(&mut self, header: &[u8], parcel: Parcel) -> Result<(), Failure> {
        if parcel.summary.is_for_job {
            let handled = self.with_jobs(|jobs, member, now| jobs.handle_parcel(header, parcel.run, member, now));
            return handled.unwrap_or(Ok(()));
        }
        self.member.handle_partial(header, parcel).map_err(Failure::trouble)
    }

    pub fn parcel_lost(&mut self, header: &[u8]) {
        self.member.partial_lost(header);
    }

    pub fn next_timeout(&self) -> Instant {
        self.standing.iter().map(|standing| standing.next_timeout()).fold(self.member.next_timeout(), Instant::min)
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.member.handle_timeout(now);
        self.tick_operations(now);
        self.with_jobs(|_, _, _| ());
    }

    pub fn poll(&mut self) -> Option<Effect> {
        while self.effects.is_empty() {
            match self.member.poll() {
                Some(action) => self.act(action),
                None => self.poll_jobs()?,
            }
        }
        self.effects.pop_front()
    }

    fn act(&mut self, action: Action<Parcel>) {
        match action {
            Action::Send { to, message } => self.effects.push_back(Effect::Send { to, message }),
            Action::SendPartial { query, to, header, partial } => {
                self.effects.push_back(Effect::SendParcel {
                    query: Some(query),
                    to,
                    header,
                    parcel: Box::new(partial),
                });
            }
            Action::Compute { task, request } => self.compute(task, &request),
            Action::Merge { task, request, partials } => self.combine(task, &request, partials, false),
            Action::Finish { task, request, partials, .. } => self.combine(task, &request, partials, true),
            Action::Answer { query, answer, hosts } => self.round_ended(query, Ok((answer, hosts))),
            Action::Failed { query, error } => self.round_ended(query, Err(Failure::trouble(error))),
            Action::Cancel { query } => {
                self.shares.remove(&query).inspect(|share| share.interest.lose());
                self.effects.push_back(Effect::Cancel { query });
            }
        }
    }

    fn start(&mut self, task: Task, begin: impl FnOnce(Arc<Host>, &Kept) -> Result<Next, Failure> + Send + 'static) {
        let share = self.shares.entry(task.query).or_default();
        let (host, kept) = (self.host.clone(), share.kept.clone());
        self.effects.push_back(Effect::Work(Work::new(Purpose::Task(task), share.interest.clone(), move || {
            begin(host, &kept)
        })));
    }

    fn round_ended(&mut self, query: QueryId, answer: Result<(Parcel, Hosts), Failure>) {
        if let Some((&id, _)) = self.sessions.iter().find(|(_, session)| session.query == Some(query)) {
            self.advance(id, |session, _| answer.and_then(|(parcel, hosts)| session.answered(parcel, hosts)));
        } else if let Some(id) = self.killer_in(query) {
            self.kill_answered(id, answer);
        } else {
            self.announced(query);
        }
    }

    /// Tells a session of an event, and does what it needs next.
    fn advance(&mut self, id: CallId, event: impl FnOnce(&mut Session, &Member<Parcel>) -> Result<Move, Failure>) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let reply = match event(session, &self.member) {
            Ok(Move::Work(begin)) => {
                let host = self.host.clone();
                let work = Work::new(Purpose::Call(id), session.interest.clone(), move || begin(host));
                return self.effects.push_back(Effect::Work(work));
            }
            Ok(Move::Ask(request)) => return self.ask(id, Duty::Request(encode(&request))),
            Ok(Move::List(listed)) => return self.ask(id, Duty::List(listed)),
            Ok(Move::Jobs(wanted)) => return self.move_for_jobs(id, wanted),
            Ok(Move::Reply(reply)) => Ok(reply),
            Err(failure) => Err(failure),
        };
        self.reply(id, reply);
    }

    fn reply(&mut self, id: CallId, reply: Result<Box<Reply>, Failure>) {
        if reply.as_ref().map_or(true, |reply| reply.head.is_last()) {
            self.hang_up(id);
        }
        self.effects.push_back(Effect::Reply { call: id, reply });
    }

    fn ask(&mut self, id: CallId, duty: Duty) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let round = encode(&Round { asker: self.operations.asker(id), duty });
        let query = session.open(&mut self.member).map_err(Failure::trouble);
        let asked = query.and_then(|query| self.member.ask(query, round).map_err(Failure::trouble));
        if let Err(failure) = asked {
            self.reply(id, Err(failure));
        }
    }
}
