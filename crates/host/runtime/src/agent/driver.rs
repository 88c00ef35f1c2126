//! Feeds a node with what happens, and carries out what it wants.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use headwater_engine::Resources;
use headwater_model::Failure;
use headwater_net::{Endpoint, Event, Events};
use headwater_node::{Call, CallId, Completion, Effect, Host, Node, Parcel};
use headwater_rollup::{Config, Instant, Message, QueryId};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::calls::{self, Replied};
use super::parcels;
use super::pool::Pool;
use crate::system::{StopSignals, now, resolve};

/// What the driver's tasks and threads tell it.
pub(super) enum Input {
    /// A client waits for a reply: to its call, or else to the next round of a query that it follows.
    Call {
        id: CallId,
        call: Option<Box<Call>>,
        reply: oneshot::Sender<Replied>,
    },
    HangUp(CallId),
    Completed(Completion),
    Parcel {
        header: Vec<u8>,
        parcel: Box<Parcel>,
    },
    ParcelLost(Bytes),
    Seeds(Vec<SocketAddr>),
}

pub(super) struct Driver {
    node: Node,
    name: Arc<str>,
    endpoint: Endpoint,
    pool: Pool,
    resources: Resources,
    started: tokio::time::Instant,
    inputs: mpsc::Sender<Input>,
    inbox: mpsc::Receiver<Input>,
    calls: u64,
    replies: BTreeMap<CallId, oneshot::Sender<Replied>>,
    /// Dropping a query's set stops its transfers.
    transfers: BTreeMap<QueryId, JoinSet<()>>,
}

impl Driver {
    const INBOX: usize = 256;

    pub(super) fn new(
        config: Config,
        host: Host,
        endpoint: Endpoint,
        cores: f64,
        join: Vec<String>,
    ) -> Result<Self, Failure> {
        let (inputs, inbox) = mpsc::channel(Self::INBOX);
        let completions = inputs.clone();
        let pool = Pool::new(host.resources.threads, cores, move |done| {
            drop(completions.blocking_send(Input::Completed(done)))
        })?;
        if join.iter().any(|address| address.parse::<SocketAddr>().is_err()) {
            tokio::spawn(keep_resolving(join, inputs.clone()));
        }
        Ok(Self {
            name: host.name.as_str().into(),
            resources: host.resources.clone(),
            node: Node::new(config, host, Instant::ZERO)?,
            endpoint,
            pool,
            started: tokio::time::Instant::now(),
            inputs,
            inbox,
            calls: 0,
            replies: BTreeMap::new(),
            transfers: BTreeMap::new(),
        })
    }

    pub(super) async fn run(mut self, mut events: Events) -> Result<(), Failure> {
        let mut stop = StopSignals::new()?;
        loop {
            while let Some(effect) = self.node.poll() {
                self.carry_out(effect);
            }
            let due = self.started + self.node.next_timeout().since(Instant::ZERO);
            tokio::select! {
                Some(event) = events.recv() => self.on_network(event),
                Some(input) = self.inbox.recv() => self.on_input(input),
                () = tokio::time::sleep_until(due) => self.node.handle_timeout(self.now()),
                _ = stop.next() => break,
            }
        }
        tracing::info!("stopping");
        self.endpoint.close().await;
        Ok(())
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed()
    }

    fn on_network(&mut self, event: Event) {
        let inputs = self.inputs.clone();
        match event {
            Event::Datagram { from, bytes } | Event::Message { from, bytes } => match Message::decode(&bytes) {
                Ok(message) => self.node.handle_message(self.now(), message),
                Err(error) => tracing::warn!(%from, %error, "dropped a message"),
            },
            Event::Transfer { from, receiver } => {
                let (name, resources) = (self.name.clone(), self.resources.clone());
                tokio::spawn(async move {
                    match parcels::receive(receiver, &name, &resources).await {
                        Ok((header, parcel)) => {
                            drop(inputs.send(Input::Parcel { header, parcel: Box::new(parcel) }).await)
                        }
                        Err(failure) => tracing::debug!(%from, %failure, "a parcel did not arrive"),
                    }
                });
            }
            Event::Call(call) => {
                self.calls += 1;
                tokio::spawn(calls::serve(CallId(self.calls), *call, inputs, self.resources.budget.clone()));
            }
        }
    }

    fn on_input(&mut self, input: Input) {
        match input {
            Input::Call { id, call, reply } => {
                self.replies.insert(id, reply);
                match call {
                    Some(call) => self.node.call(id, *call, now()),
                    None => self.node.resume(id),
                }
            }
            Input::HangUp(id) => {
                self.replies.remove(&id);
                self.node.hang_up(id);
            }
            Input::Completed(completion) => self.node.complete(completion),
            Input::Parcel { header, parcel } => {
                if let Err(failure) = self.node.handle_parcel(&header, *parcel) {
                    tracing::warn!(%failure, "dropped a parcel");
                }
            }
            Input::ParcelLost(header) => self.node.parcel_lost(&header),
            Input::Seeds(seeds) => self.node.set_seeds(&seeds),
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Send { to, message } if message.is_datagram() => self.endpoint.datagram(to, message.encode()),
            Effect::Send { to, message } => drop(self.endpoint.message(to, message.encode())),
            Effect::SendParcel { query, to, header, parcel } => {
                let (endpoint, inputs, budget) =
                    (self.endpoint.clone(), self.inputs.clone(), self.resources.budget.clone());
                let transfers = self.transfers.entry(query).or_default();
                // A followed query goes on for days, and a set keeps each finished task until it is asked for.
                while transfers.try_join_next().is_some() {}
                transfers.spawn(async move {
                    if let Err(failure) = parcels::send(&endpoint, to, &header, &parcel, &budget).await {
                        tracing::debug!(%to, %failure, "a parcel was lost");
                        drop(inputs.send(Input::ParcelLost(header)).await);
                    }
                });
            }
            Effect::Work(work) => self.pool.run(work),
            Effect::Reply { call, reply } => drop(self.replies.remove(&call).map(|client| client.send(reply))),
            Effect::Cancel { query } => drop(self.transfers.remove(&query)),
        }
    }
}

/// Names come and go in DNS, and may not be there yet when the agent starts.
async fn keep_resolving(names: Vec<String>, inputs: mpsc::Sender<Input>) {
    const PERIOD: Duration = Duration::from_secs(10);
    loop {
        tokio::time::sleep(PERIOD).await;
        let names = names.clone();
        let found = tokio::task::spawn_blocking(move || {
            names.iter().flat_map(|name| resolve(name).unwrap_or_default()).collect()
        });
        match found.await {
            Ok(seeds) if !Vec::is_empty(&seeds) => drop(inputs.send(Input::Seeds(seeds)).await),
            _ => {}
        }
    }
}
