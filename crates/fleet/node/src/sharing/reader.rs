use std::sync::{Arc, Mutex};
use std::time::Duration;

use headwater_model::{Budget, Failure, ScanRequest, Tally, Timestamp, lock};

use super::scan::{CommonScan, Served};
use super::sieve::Sieve;
use crate::{Chunk, Company, OpenStream, Tail, Unwanted};

/// One query's tail, which reads by itself or from a seat at the common scan.
pub(super) struct Reader {
    stream: Arc<dyn OpenStream>,
    budget: Budget,
    common: Arc<Mutex<CommonScan>>,
    /// It has just one of these two. With a seat goes the position after its last lot.
    own: Option<Box<dyn Tail>>,
    seat: Option<(u64, Arc<[u8]>)>,
    sieve: Sieve,
    unwanted: Option<Unwanted>,
    /// It never goes back, whichever tail it comes from.
    heartbeat: Option<Timestamp>,
    tally: Tally,
    sequence: u64,
    /// The lots that it has read for the common scan since it last gave `None`, in trying to join.
    attempts: usize,
    /// How often it will catch up before it tries again, and how long it waited last time.
    patience: (u32, u32),
}

impl Reader {
    const MOST_ATTEMPTS: usize = 16;
    const MOST_PATIENCE: u32 = 32;
    /// A common heartbeat that is further ahead of its own has not learnt the stream's disorder, and would make rows late.
    const MOST_HASTE: i64 = 1_000_000_000;

    pub(super) fn new(
        own: Box<dyn Tail>,
        stream: Arc<dyn OpenStream>,
        request: ScanRequest,
        common: Arc<Mutex<CommonScan>>,
        budget: &Budget,
    ) -> Self {
        let (heartbeat, sieve, budget) = (own.heartbeat(), Sieve::new(request), budget.clone());
        let (seat, unwanted, tally, sequence, attempts, patience) = Default::default();
        let own = Some(own);
        Self { stream, budget, common, own, seat, sieve, unwanted, heartbeat, tally, sequence, attempts, patience }
    }

    fn beat(&mut self, heartbeat: Option<Timestamp>) {
        self.heartbeat = heartbeat.and(self.heartbeat.max(heartbeat));
    }

    fn read_alone(&mut self) -> Result<Option<Chunk>, Failure> {
        let Some(own) = &mut self.own else { return Ok(None) };
        let (chunk, heartbeat) = (own.read()?, own.heartbeat());
        self.beat(heartbeat);
        if chunk.is_some() || self.heartbeat.is_none() || Arc::strong_count(&self.common) == 1 {
            return Ok(chunk);
        }
        if let Some(left) = self.patience.0.checked_sub(1) {
            self.patience.0 = left;
            return Ok(None);
        }
        if self.try_to_join().is_some() {
            return Ok(Some(self.sieve.nothing()));
        }
        let wait = if self.seat.is_some() { 0 } else { (2 * self.patience.1).clamp(1, Self::MOST_PATIENCE) };
        (self.attempts, self.patience) = (0, (wait, wait));
        Ok(None)
    }

    /// Its own tail has just caught up. With `Some`, the common one has read on, and it is worth another try at once.
    fn try_to_join(&mut self) -> Option<()> {
        let own = self.own.as_mut()?;
        let (place, mut common) = (Some(own.place()?), lock(&self.common));
        let is_level = |common: &CommonScan| common.resting_tail().is_some_and(|tail| tail.place() == place);
        if common.is_running() && !is_level(&common) {
            if self.attempts >= Self::MOST_ATTEMPTS || !common.has_room() {
                return None;
            }
            self.attempts += 1;
            common.read();
            if !is_level(&common) {
                return Some(());
            }
        }
        let latest = self.heartbeat.map(|own| Timestamp(own.0.saturating_add(Self::MOST_HASTE)));
        let is_hasty = common.resting_tail().is_some_and(|tail| tail.heartbeat() > latest);
        if is_hasty && self.sieve.closed_before.is_some() {
            return None;
        }
        let (position, columns) = (own.position()?, &self.sieve.request.columns);
        self.tally.merge(own.take_tally());
        let seat = if common.is_running() { common.join(columns)? } else { common.found(&mut self.own, columns)? };
        common.skim(seat, self.unwanted.clone());
        (self.own, self.seat) = (None, Some((seat, position.into())));
        None
    }

    fn read_seated(&mut self, seat: u64, position: &[u8]) -> Result<Option<Chunk>, Failure> {
        let served = lock(&self.common).serve(seat);
        match served {
            Served::Lot(lot) => {
                let (chunk, tally) = self.sieve.sift(&lot, self.stream.shape().time.as_deref())?;
                self.tally.merge(tally);
                self.seat = Some((seat, lot.position.clone()));
                self.beat(lot.heartbeat);
                Ok(Some(chunk))
            }
            Served::Busy => Ok(Some(self.sieve.nothing())),
            Served::CaughtUp(heartbeat) => {
                self.beat(heartbeat);
                Ok(None)
            }
            Served::LeftBehind => {
                let mut own = self.stream.resume(&self.sieve.request, position, &self.budget)?;
                self.sieve.closed_before.inspect(|&time| own.close_before(time));
                own.skim(self.unwanted.clone());
                (self.own, self.seat) = (Some(own), None);
                self.read_alone()
            }
        }
    }
}

impl Tail for Reader {
    fn read(&mut self) -> Result<Option<Chunk>, Failure> {
        let chunk = match self.seat.clone() {
            Some((seat, position)) => self.read_seated(seat, &position)?,
            None => self.read_alone()?,
        };
        self.sequence += 1;
        Ok(chunk.map(|chunk| Chunk { sequence: self.sequence, ..chunk }))
    }

    fn heartbeat(&self) -> Option<Timestamp> {
        self.heartbeat
    }

    fn suspects_gap(&self) -> bool {
        match &self.own {
            Some(own) => own.suspects_gap(),
            None => lock(&self.common).resting_tail().is_some_and(Tail::suspects_gap),
        }
    }

    fn close_before(&mut self, time: Timestamp) {
        self.sieve.closed_before = self.sieve.closed_before.max(Some(time));
        self.own.iter_mut().for_each(|own| own.close_before(time));
    }

    fn take_tally(&mut self) -> Tally {
        self.tally.merge(self.own.as_mut().map(|own| own.take_tally()).unwrap_or_default());
        std::mem::take(&mut self.tally)
    }

    fn position(&self) -> Option<Vec<u8>> {
        self.seat.as_ref().map(|(_, position)| position.to_vec()).or_else(|| self.own.as_ref()?.position())
    }

    fn company(&self) -> Option<Company> {
        self.seat.as_ref().map(|_| lock(&self.common).company())
    }

    fn skim(&mut self, unwanted: Option<Unwanted>) {
        self.own.iter_mut().for_each(|own| own.skim(unwanted.clone()));
        self.seat.iter().for_each(|&(seat, _)| lock(&self.common).skim(seat, unwanted.clone()));
        self.unwanted = unwanted;
    }

    /// From a seat it returns at once, since waiting on the common tail would hold up the other readers.
    fn wait(&mut self, at_most: Duration) {
        self.own.iter_mut().for_each(|own| own.wait(at_most));
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.seat.iter().for_each(|&(seat, _)| lock(&self.common).leave(seat));
    }
}
