//! Counters and gauges, for whoever serves them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use headwater_model::lock;

type Labels = Vec<(&'static str, String)>;

/// An agent's own figures. Clones share them, and each is listed for as long as its counter or gauge lives.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<(&'static str, Labels), Series>>>);

struct Series {
    help: &'static str,
    kind: Kind,
    cell: Weak<AtomicU64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counter,
    Gauge,
}

/// One figure, as it stood.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
    pub labels: Vec<(&'static str, String)>,
    pub value: f64,
}

/// A figure that only grows. It costs one atomic operation to change.
#[derive(Clone, Debug)]
pub struct Counter(Arc<AtomicU64>);

/// A figure that is set. It costs one atomic operation to change.
#[derive(Clone, Debug)]
pub struct Gauge(Arc<AtomicU64>);

impl Counter {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }
}

impl Gauge {
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Metrics {
    /// Asking again for a name and labels gives the same counter.
    pub fn counter(&self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)]) -> Counter {
        Counter(self.cell(name, help, labels, Kind::Counter))
    }

    pub fn gauge(&self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)]) -> Gauge {
        Gauge(self.cell(name, help, labels, Kind::Gauge))
    }

    fn cell(
        &self,
        name: &'static str,
        help: &'static str,
        labels: &[(&'static str, &str)],
        kind: Kind,
    ) -> Arc<AtomicU64> {
        let key = (name, labels.iter().map(|&(label, value)| (label, value.to_owned())).collect());
        let mut all = lock(&self.0);
        all.get(&key).and_then(|series| series.cell.upgrade()).unwrap_or_else(|| {
            let cell = Arc::default();
            all.retain(|_, series| series.cell.strong_count() > 0);
            all.insert(key, Series { help, kind, cell: Arc::downgrade(&cell) });
            cell
        })
    }

    /// In the order of their names and labels.
    pub fn samples(&self) -> Vec<Sample> {
        let all = lock(&self.0);
        let sample = |(&(name, ref labels), series): (&(_, Labels), &Series)| {
            let bits = series.cell.upgrade()?.load(Relaxed);
            let value = if series.kind == Kind::Counter { bits as f64 } else { f64::from_bits(bits) };
            Some(Sample { name, help: series.help, kind: series.kind, labels: labels.clone(), value })
        };
        all.iter().filter_map(sample).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_shared_by_name_and_goes_with_its_last_holder() {
        let metrics = Metrics::default();
        let values = || metrics.samples().into_iter().map(|sample| (sample.name, sample.value)).collect::<Vec<_>>();
        let (sent, lag) = (metrics.counter("sent", "", &[("sink", "a")]), metrics.gauge("lag", "", &[]));
        sent.add(2);
        metrics.counter("sent", "", &[("sink", "a")]).add(3);
        lag.set(0.5);
        assert_eq!(values(), [("lag", 0.5), ("sent", 5.0)]);
        drop(lag);
        assert_eq!(values(), [("sent", 5.0)]);
    }
}
