use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use headwater_model::Failure;
use headwater_runtime::spawn_planning;

/// Work for one request, on a thread of its own because a client blocks and plans. Dropping this calls the work off.
pub(crate) struct Errand(Recall);

/// Tells an errand's work whether it has been called off.
#[derive(Clone, Default)]
pub(crate) struct Recall(Arc<AtomicBool>);

impl Errand {
    pub(crate) fn start(work: impl FnOnce(Recall) + Send + 'static) -> Result<Self, Failure> {
        let recall = Recall::default();
        let errand = Self(recall.clone());
        spawn_planning("http-query", || work(recall))?;
        Ok(errand)
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

impl Recall {
    pub(crate) fn has_come(&self) -> bool {
        self.0.load(Relaxed)
    }
}
