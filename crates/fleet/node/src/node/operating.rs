//! `KILL QUERY` and `DROP NODE`, and the calls that an agent has under way.

use std::collections::BTreeMap;

use headwater_cbt::Run;
use headwater_model::{Failure, Hosts, Timestamp};
use headwater_overlay::Ticker;
use headwater_plan::Command;
use headwater_rollup::{DropError, Id, Instant, QueryId};

use super::Node;
use super::announcing::Announcement;
use crate::listing::{QueryRow, shortened};
use crate::protocol::{Asker, Duty, Round};
use crate::{CallId, Effect, Head, Parcel, Reply, encode};

/// Ticks for which `DROP NODE` waits for a host that has only just died to be found silent.
const DROP_PATIENCE: u32 = 24;

pub(super) struct Operations {
    queries: BTreeMap<CallId, QueryRow>,
    /// Calls that were killed, until their clients have heard why.
    killed: BTreeMap<CallId, Failure>,
    /// `KILL QUERY` statements: the round that each has asked, and the id that it names.
    kills: BTreeMap<CallId, (QueryId, String)>,
    /// `DROP NODE` statements: the host, and the ticks left to wait.
    drops: BTreeMap<CallId, (String, u32)>,
    pub announcements: BTreeMap<CallId, Announcement>,
    ticker: Ticker,
}

impl Operations {
    pub(super) fn new(now: Instant) -> Self {
        let (queries, killed, kills, drops, announcements) = Default::default();
        Self { queries, killed, kills, drops, announcements, ticker: Ticker::new(now) }
    }

    pub(super) fn queries(&self) -> impl Iterator<Item = &QueryRow> {
        self.queries.values()
    }

    /// In whose name a call's rounds are asked.
    pub(super) fn asker(&self, id: CallId) -> Asker {
        self.queries.get(&id).map(|query| query.asker.clone()).unwrap_or_default()
    }

    pub(super) fn why_killed(&self, id: CallId) -> Option<Failure> {
        self.killed.get(&id).cloned()
    }
}

impl Node {
    /// Starts a client's command, which ends with [`Effect::Reply`].
    pub fn command(
        &mut self,
        id: CallId,
        command: Command,
        views: Vec<(String, String)>,
        client: &str,
        now: Timestamp,
    ) {
        match command {
            Command::KillQuery { id: victim } => {
                if let Err(failure) = self.ask_to_kill(id, victim, client) {
                    self.conclude(id, Err(failure));
                }
            }
            Command::DropNode { name } => self.try_to_drop(id, name, DROP_PATIENCE),
            Command::CreateJob { name, options, query, replace } => {
                if let Err(failure) = self.create_job(id, (name, options, replace), (query, views), client, now) {
                    self.conclude(id, Err(failure));
                }
            }
            Command::DropJob { name, if_exists } => {
                let change = self.drop_job(&name, if_exists);
                self.announce(id, change);
            }
        }
    }

    /// Ends a command, with its outcome in words.
    pub(super) fn conclude(&mut self, id: CallId, outcome: Result<String, Failure>) {
        self.reply(id, outcome.map(|words| Box::new(Reply { head: Head::Done(words), run: Run::default() })));
    }

    /// Enters a query in `system.queries`, until it is hung up.
    pub(super) fn enlist(&mut self, id: CallId, sql: &str, follows: bool, client: &str, started: Timestamp) {
        let unique = Id::of(encode(&(self.member.me(), id.0))).0 as u64 >> 16;
        let row = QueryRow { started, id: format!("{unique:012x}"), asker: self.asker(client, sql), follows };
        self.operations.queries.insert(id, row);
    }

    fn asker(&self, client: &str, sql: &str) -> Asker {
        Asker { client: shortened(client), agent: self.host.name.clone(), sql: shortened(sql) }
    }

    pub(super) fn strike_off(&mut self, id: CallId) {
        self.operations.queries.remove(&id);
        self.operations.killed.remove(&id);
        self.operations.drops.remove(&id);
        let kill = self.operations.kills.remove(&id).map(|(round, _)| round);
        if let Some(round) = kill.or(self.operations.announcements.remove(&id).map(|it| it.round)) {
            self.member.close(round);
        }
    }

    fn ask_to_kill(&mut self, id: CallId, victim: String, client: &str) -> Result<(), Failure> {
        let victim = shortened(&victim);
        let round =
            Round { asker: self.asker(client, &format!("KILL QUERY '{victim}'")), duty: Duty::Kill(victim.clone()) };
        let query = self.member.open(|_| true).map_err(Failure::trouble)?;
        self.operations.kills.insert(id, (query, victim));
        self.member.ask(query, encode(&round)).map_err(Failure::trouble)
    }

    /// Ends the query with this id, if this agent has it, and returns its row.
    pub(super) fn kill(&mut self, victim: &str, by: &Asker) -> Option<QueryRow> {
        let (&id, row) = self.operations.queries.iter().find(|(_, row)| row.id == victim)?;
        let (row, failure) = (row.clone(), Failure::trouble(format!("the query was killed by {}", by.client)));
        self.hang_up(id);
        self.operations.killed.insert(id, failure.clone());
        self.effects.push_back(Effect::Reply { call: id, reply: Err(failure) });
        Some(row)
    }

    /// The `KILL QUERY` that asked this round, if one did.
    pub(super) fn killer_in(&self, query: QueryId) -> Option<CallId> {
        self.operations.kills.iter().find(|(_, (round, _))| *round == query).map(|(&id, _)| id)
    }

    pub(super) fn kill_answered(&mut self, id: CallId, answer: Result<(Parcel, Hosts), Failure>) {
        let victim = self.operations.kills.get(&id).map(|(_, victim)| victim.clone()).unwrap_or_default();
        let outcome = answer.and_then(|(Parcel { summary, .. }, hosts)| match summary.failure {
            _ if summary.listing.has_queries() => Ok(format!("killed the query {victim}")),
            Some(failure) => Err(failure),
            None if hosts.missing.is_empty() => {
                Err(Failure::mistake(format!("no query has the id {victim:?}\nhelp: SHOW QUERIES lists them")))
            }
            None => {
                let missing = hosts.missing.into_iter().take(20).collect::<Vec<_>>().join(", ");
                Err(Failure::trouble(format!(
                    "no host that answered has the query {victim:?}, and these did not: {missing}"
                )))
            }
        });
        self.conclude(id, outcome);
    }

    fn try_to_drop(&mut self, id: CallId, name: String, ticks_left: u32) {
        match self.member.drop_host(&name) {
            Ok(()) => self.conclude(id, Ok(format!("dropped the node {name}"))),
            Err(DropError::IsUp) if ticks_left > 0 && name != self.host.name => {
                self.operations.drops.insert(id, (name, ticks_left));
            }
            Err(error) => self.conclude(id, Err(Failure::mistake(format!("cannot drop {name:?}: {error}")))),
        }
    }

    pub(super) fn tick_operations(&mut self, now: Instant) {
        if self.operations.ticker.tick(now).is_some() {
            self.age_announcements();
            for (id, (name, ticks_left)) in std::mem::take(&mut self.operations.drops) {
                self.try_to_drop(id, name, ticks_left - 1);
            }
        }
    }
}
