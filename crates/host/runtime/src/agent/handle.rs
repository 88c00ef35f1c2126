//! A running agent, as the services beside it see it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use headwater_engine::Resources;
use headwater_feed::Feed;
use headwater_model::{Budget, Failure, lock};
use headwater_node::{CallId, Node, SharedLogs};
use headwater_plan::Catalog;
use headwater_rollup::Host;
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot};

use super::AgentOptions;
use super::driver::Input;
use super::streams::Streams;
use crate::files::Files;
use crate::{Client, Counter, Metrics};

/// The way to an agent in this process. Clones are cheap, and work from any thread.
///
/// A method that asks the node waits for the agent's network thread, so it is not for async code. It fails once the agent
/// has stopped.
#[derive(Clone)]
pub struct AgentHandle(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) name: String,
    labels: BTreeMap<String, String>,
    pub(super) resources: Resources,
    pub(super) data_folder: Option<PathBuf>,
    pub(super) streams: Mutex<Arc<Streams>>,
    pub(super) inputs: mpsc::Sender<Input>,
    /// That of the network thread.
    pub(super) runtime: Handle,
    pub(super) metrics: Metrics,
    calls: AtomicU64,
    calls_taken: Counter,
    /// Tells the supervisor that the shared map has changed, or has been reconciled.
    pub(super) news: Notify,
    pub(super) has_joined: AtomicBool,
    pub(super) is_stopping: AtomicBool,
}

impl AgentHandle {
    pub(super) fn new(
        options: &AgentOptions,
        resources: Resources,
        streams: Streams,
        inputs: mpsc::Sender<Input>,
        runtime: Handle,
    ) -> Self {
        let metrics = Metrics::default();
        Self(Arc::new(Shared {
            name: options.name.clone(),
            labels: options.labels.clone(),
            resources,
            data_folder: options.data_folder.clone(),
            streams: Mutex::new(Arc::new(streams)),
            inputs,
            runtime,
            calls: AtomicU64::new(0),
            calls_taken: metrics.counter("headwater_calls_total", "Queries and commands that came to this agent", &[]),
            metrics,
            news: Notify::new(),
            has_joined: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        }))
    }

    pub(super) fn name(&self) -> &str {
        &self.0.name
    }

    pub fn budget(&self) -> &Budget {
        &self.0.resources.budget
    }

    pub(super) fn data_folder(&self) -> Option<&Path> {
        self.0.data_folder.as_deref()
    }

    /// The bytes of the data folder that jobs may fill. It can change with each reload.
    pub(super) fn room_for_jobs(&self) -> u64 {
        self.streams().room_for_jobs
    }

    /// What this host declares. It is another `Arc` after each reload.
    pub(super) fn catalog(&self) -> Arc<Catalog> {
        self.streams().catalog.clone()
    }

    /// The running feeds, by the names of their streams.
    pub(super) fn feeds(&self) -> BTreeMap<String, Arc<Feed>> {
        self.streams().feeds()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// Whether queries should be sent here: it has met its fleet or has waited long enough for one, and is not stopping.
    pub fn is_ready(&self) -> bool {
        self.0.has_joined.load(Relaxed) && !self.is_stopping()
    }

    pub fn is_stopping(&self) -> bool {
        self.0.is_stopping.load(Relaxed)
    }

    /// A client of this agent that needs no network, and spends the agent's budget. Hosts log its queries as `who`'s.
    pub fn client(&self, who: &str) -> Result<Client, Failure> {
        Client::beside(self.clone(), who, self.0.resources.clone())
    }

    /// Every host that is expected.
    pub(super) fn roster(&self) -> Result<Vec<Host>, Failure> {
        self.with_node(|node| node.member().roster().cloned().collect())
    }

    /// Runs `visit` on the network thread, which does nothing else meanwhile.
    pub(super) fn with_node<R: Send + 'static>(
        &self,
        visit: impl FnOnce(&mut Node) -> R + Send + 'static,
    ) -> Result<R, Failure> {
        let (input, result) = visiting(visit);
        self.0.inputs.blocking_send(input).map_err(stopped)?;
        result.blocking_recv().map_err(stopped)
    }

    /// The same, for async code.
    pub(super) async fn visit<R: Send + 'static>(
        &self,
        visit: impl FnOnce(&mut Node) -> R + Send + 'static,
    ) -> Result<R, Failure> {
        let (input, result) = visiting(visit);
        self.0.inputs.send(input).await.map_err(stopped)?;
        result.await.map_err(stopped)
    }

    pub(super) fn streams(&self) -> Arc<Streams> {
        lock(&self.0.streams).clone()
    }

    /// What the node's work needs of this host, under these declarations.
    pub(super) fn host(&self, streams: &Streams) -> headwater_node::Host {
        let (name, resources) = (self.0.name.clone(), self.0.resources.clone());
        let files = Files { host: name.clone(), labels: self.0.labels.clone(), feeds: streams.feeds() };
        let logs = Box::new(SharedLogs::new(files, resources.stopwatch));
        headwater_node::Host { name, catalog: Catalog::clone(&streams.catalog), logs, resources }
    }

    pub(super) fn next_call(&self) -> CallId {
        self.0.calls_taken.add(1);
        CallId(self.0.calls.fetch_add(1, Relaxed))
    }
}

fn visiting<R: Send + 'static>(visit: impl FnOnce(&mut Node) -> R + Send + 'static) -> (Input, oneshot::Receiver<R>) {
    let (reply, result) = oneshot::channel();
    (Input::Visit(Box::new(move |node| drop(reply.send(visit(node))))), result)
}

pub(super) fn stopped<E>(_: E) -> Failure {
    Failure::trouble("the agent has stopped")
}
