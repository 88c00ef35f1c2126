//! The one accounting of a process's memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::Size;

/// Memory that can be given back on demand, by moving it to disk.
pub trait Reclaim: Send + Sync {
    /// Tries to release `bytes` of reservations, and says whether it released any.
    fn reclaim(&self, bytes: usize) -> bool;
}

/// Something grew past what the budget could give, even after spilling.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory: {what} grew to {wanted}, and only {available} of the budget is free for it")]
pub struct OverBudget {
    pub what: &'static str,
    pub wanted: Size,
    pub available: Size,
}

/// A number of bytes that every buffer, table and queue of the process draws on. Clones share it.
///
/// ```
/// let budget = headwater_model::Budget::new(1000);
/// let mut table = budget.reserve("a table", 600).unwrap();
/// assert!(budget.reserve("another", 600).is_err());
/// table.resize(100).unwrap();
/// assert!(budget.reserve("another", 600).is_ok());
/// ```
#[derive(Clone)]
pub struct Budget(Arc<Account>);

struct Account {
    limit: usize,
    used: AtomicUsize,
    reclaimer: OnceLock<Box<dyn Reclaim>>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, used: AtomicUsize::new(0), reclaimer: OnceLock::new() }))
    }

    /// Names what gives way when a reservation does not fit. Only the first call counts.
    pub fn reclaim_from(&self, reclaimer: impl Reclaim + 'static) {
        self.0.reclaimer.get_or_init(|| Box::new(reclaimer));
    }

    pub fn limit(&self) -> usize {
        self.0.limit
    }

    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// Reserves memory for `what`, which completes the sentence "… grew to 80MiB".
    pub fn reserve(&self, what: &'static str, bytes: usize) -> Result<Reservation, OverBudget> {
        let mut reservation = self.empty_reservation(what);
        reservation.resize(bytes)?;
        Ok(reservation)
    }

    pub fn empty_reservation(&self, what: &'static str) -> Reservation {
        Reservation { budget: self.clone(), what, bytes: 0 }
    }

    /// Takes bytes that are free now, without reclaiming. This is how the reclaimer itself draws.
    pub fn take(&self, bytes: usize) -> bool {
        let grown = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.0.limit);
        self.0.used.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    /// Returns bytes that [`Budget::take`] gave.
    pub fn give_back(&self, bytes: usize) {
        self.0.used.fetch_sub(bytes, Relaxed);
    }

    /// No one reservation may have it all, so that what grows without end fails before what is small does.
    pub fn largest(&self) -> usize {
        self.0.limit - self.0.limit / 8
    }

    fn free(&self) -> usize {
        self.0.limit.saturating_sub(self.used())
    }
}

/// A share of the budget, returned when dropped.
pub struct Reservation {
    budget: Budget,
    what: &'static str,
    bytes: usize,
}

impl Reservation {
    /// Other threads may take what was just reclaimed, so growing tries more than once.
    const ATTEMPTS: usize = 64;

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Grows or shrinks to `bytes`. If that fails, the reservation stays as it was.
    pub fn resize(&mut self, bytes: usize) -> Result<(), OverBudget> {
        if bytes <= self.bytes {
            self.budget.give_back(self.bytes - bytes);
        } else if bytes > self.budget.largest() || !self.grow(bytes - self.bytes) {
            let available = Size((self.bytes + self.budget.free()).min(self.budget.largest()));
            return Err(OverBudget { what: self.what, wanted: Size(bytes), available });
        }
        self.bytes = bytes;
        Ok(())
    }

    fn grow(&self, more: usize) -> bool {
        for _ in 0..Self::ATTEMPTS {
            if self.budget.take(more) {
                return true;
            }
            let lacking = more.saturating_sub(self.budget.free());
            let reclaimer = self.budget.0.reclaimer.get();
            if !reclaimer.is_some_and(|reclaimer| reclaimer.reclaim(lacking)) {
                break;
            }
        }
        self.budget.take(more)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.give_back(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    struct Cache(Mutex<Option<Reservation>>);

    impl Reclaim for Cache {
        fn reclaim(&self, _: usize) -> bool {
            self.0.lock().unwrap().take().is_some()
        }
    }

    #[test]
    fn what_can_spill_gives_way_before_anything_fails() {
        let budget = Budget::new(1000);
        budget.reclaim_from(Cache(Mutex::new(budget.reserve("a cache", 850).ok())));
        let mut table = budget.reserve("a table", 800).unwrap();
        let refusal = table.resize(900).unwrap_err();
        assert_eq!(refusal, OverBudget { what: "a table", wanted: Size(900), available: Size(875) });
        assert_eq!(budget.used(), 800);
        drop(table);
        assert_eq!(budget.used(), 0);
    }
}
