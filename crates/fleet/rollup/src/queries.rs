use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use headwater_overlay::{Id, Peer, encode};

use crate::asker::Asker;
use crate::context::{Context, LEASE};
use crate::message::{Content, Header, Notice, QueryMessage, Seat};
use crate::share::Share;
use crate::{Action, AskError, QueryId, Task};

/// Queries that one member may have opened.
const MAX_OPEN: usize = 256;
/// Queries that one member takes part in. Any more name it as missing.
const MAX_SHARES: usize = 4096;
const MAX_CLOSED: usize = 16_384;

/// Why a query cannot be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this agent already has {MAX_OPEN} queries open; wait for one to end, or ask another agent")]
pub struct TooManyQueries;

/// Every query that a member knows of, from its first message to its end.
#[derive(Debug)]
pub(crate) struct Queries<P> {
    opened: BTreeMap<QueryId, Asker>,
    shares: BTreeMap<QueryId, Share<P>>,
    /// Ticks for which a closed query is remembered, so that a late message does not start it again.
    closed: BTreeMap<QueryId, u32>,
    /// The shares that something has happened to. Each advances once for a whole batch of events.
    stirred: BTreeSet<QueryId>,
}

impl<P> Queries<P> {
    pub(crate) fn new() -> Self {
        Self { opened: BTreeMap::new(), shares: BTreeMap::new(), closed: BTreeMap::new(), stirred: BTreeSet::new() }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = QueryId> {
        self.opened.keys().chain(self.shares.keys().filter(|query| !self.opened.contains_key(query))).copied()
    }

    pub(crate) fn open(&mut self, roster: Vec<Seat>, context: &mut Context<P>) -> Result<QueryId, TooManyQueries> {
        if self.opened.len() >= MAX_OPEN {
            return Err(TooManyQueries);
        }
        let query = QueryId(Id::of(encode(&(context.overlay.me(), context.serial()))));
        self.opened.insert(query, Asker::new(roster));
        Ok(query)
    }

    pub(crate) fn ask(&mut self, query: QueryId, request: Bytes, context: &mut Context<P>) -> Result<(), AskError> {
        self.opened.get_mut(&query).ok_or(AskError::NotOpen)?.ask(request, &mut context.scope(query, LEASE))
    }

    pub(crate) fn close(&mut self, query: QueryId, context: &mut Context<P>) {
        if let Some(asker) = self.opened.remove(&query) {
            asker.close(&mut context.scope(query, LEASE));
            self.bury(query, context);
        }
    }

    fn bury(&mut self, query: QueryId, context: &mut Context<P>) {
        if self.closed.len() >= MAX_CLOSED {
            self.closed.pop_first();
        }
        self.closed.insert(query, LEASE);
        if self.shares.remove(&query).is_some() {
            cancel(query, context);
        }
    }

    /// The query's share, which will be advanced.
    pub(crate) fn stir(&mut self, query: QueryId) -> Option<&mut Share<P>> {
        let share = self.shares.get_mut(&query)?;
        self.stirred.insert(query);
        Some(share)
    }

    /// Advances one share, and says whether any needed it.
    pub(crate) fn advance(&mut self, context: &mut Context<P>) -> bool {
        let Some(query) = self.stirred.pop_first() else { return false };
        self.shares.entry(query).and_modify(|share| share.advance(context));
        true
    }

    pub(crate) fn handle(
        &mut self,
        from: Peer,
        query: QueryId,
        lease: u32,
        message: QueryMessage,
        context: &mut Context<P>,
    ) {
        let scope = &mut context.scope(query, LEASE);
        if self.closed.contains_key(&query) {
            // The sender missed the notice, perhaps between two parents.
            if message != QueryMessage::Close {
                scope.send(from.address, QueryMessage::Close);
            }
            return;
        }
        match (message, self.opened.get_mut(&query)) {
            (QueryMessage::Mastering(term), Some(asker)) => asker.mastering(from, term),
            (QueryMessage::Resign(term), Some(asker)) => asker.resigned(from, term, scope),
            (QueryMessage::Close, None) => {
                for child in scope.context.overlay.children(query.0).collect::<Vec<_>>() {
                    scope.send(child.address, QueryMessage::Close);
                }
                self.bury(query, context);
            }
            (message, _) => {
                let may_be_first =
                    matches!(message, QueryMessage::Ask { .. } | QueryMessage::Invite(_) | QueryMessage::Reach { .. });
                if may_be_first && !self.shares.contains_key(&query) && self.shares.len() < MAX_SHARES {
                    self.shares.insert(query, Share::new(query, lease));
                    context.overlay.subscribe(query.0);
                }
                if let Some(share) = self.stir(query) {
                    share.handle(from, message, context);
                }
            }
        }
    }

    pub(crate) fn notice(&mut self, query: QueryId, notice: Notice, context: &mut Context<P>) {
        match notice {
            Notice::Renew => self.stir(query).into_iter().for_each(Share::renew),
            Notice::Close => self.bury(query, context),
        }
    }

    pub(crate) fn root_found(&mut self, query: QueryId, root: Peer, context: &mut Context<P>) {
        match self.opened.get_mut(&query) {
            Some(asker) => asker.root_found(root, &mut context.scope(query, LEASE)),
            None => context.overlay.forget_root(query.0),
        }
    }

    pub(crate) fn receive(&mut self, Header { sender, query, content }: Header, partial: P, context: &mut Context<P>) {
        match content {
            Content::Partial { attempt, hosts } => {
                if let Some(share) = self.stir(query) {
                    share.receive(sender, attempt, &hosts, partial);
                }
            }
            Content::Answer { term, hosts } => {
                if let Some(asker) = self.opened.get_mut(&query) {
                    asker.answered(sender, term, hosts, partial, &mut context.scope(query, LEASE));
                }
            }
        }
    }

    pub(crate) fn complete(&mut self, task: Task, result: P, context: &mut Context<P>) {
        if let Some(share) = self.stir(task.query) {
            share.complete(task, result, context);
        }
    }

    pub(crate) fn lost(&mut self, peer: Peer, context: &mut Context<P>) {
        for (&query, asker) in &mut self.opened {
            asker.lost(peer, &mut context.scope(query, LEASE));
        }
        self.shares.values_mut().for_each(|share| share.lost(peer));
        self.stirred.extend(self.shares.keys());
    }

    pub(crate) fn tick(&mut self, tick: u64, context: &mut Context<P>) {
        for (&query, asker) in &mut self.opened {
            asker.tick(tick, &mut context.scope(query, LEASE));
        }
        self.shares.retain(|&query, share| {
            let holds = share.tick(tick, context);
            if !holds {
                cancel(query, context);
            }
            holds
        });
        self.stirred.extend(self.shares.keys());
        self.closed.retain(|_, ticks| {
            *ticks -= 1;
            *ticks > 0
        });
    }
}

fn cancel<P>(query: QueryId, context: &mut Context<P>) {
    context.overlay.unsubscribe(query.0);
    context.actions.push_back(Action::Cancel { query });
}
