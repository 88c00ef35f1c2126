//! A host's part in the rounds of a followed query.

use std::sync::{Arc, Mutex, MutexGuard};

use headwater_model::{Failure, lock};

use crate::following::Following;
use crate::work::{Next, Stage, Turn};
use crate::{Host, Parcel, Summary};

/// What a host keeps of a followed query between rounds. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Reporter(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// It is `None` on a host that has nothing to follow.
    following: Option<Following>,
    /// The last round and its parcel. What was read is in no other, so a round that is asked again gets the same.
    reported: Option<(u64, Parcel)>,
}

impl Reporter {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// Reads what is new, and reports it. `begin` is called in the host's first round, and its summary goes into that.
    pub(crate) fn round(
        self,
        host: Arc<Host>,
        round: u64,
        may_begin: bool,
        begin: impl FnOnce() -> Result<(Option<Following>, Summary), Failure>,
    ) -> Result<Next, Failure> {
        let mut state = self.state();
        let mut summary = Summary::default();
        match (&state.following, &state.reported) {
            (None, None) if may_begin => (state.following, summary) = begin()?,
            // Starting again would count a second time what it has reported already.
            (None, None) => summary.adrift = [host.name.clone()].into(),
            _ => {}
        }
        drop(state);
        Ok(Next::then(Box::new(Reading { reporter: self, host, round, summary, has_read: false })))
    }

    /// Stops following, for a host whose rows the query has given up.
    pub(crate) fn withdraw(&self) {
        *self.state() = State::default();
    }
}

struct Reading {
    reporter: Reporter,
    host: Arc<Host>,
    round: u64,
    summary: Summary,
    has_read: bool,
}

impl Stage for Reading {
    fn step(mut self: Box<Self>, turn: &mut Turn) -> Result<Next, Failure> {
        let reporter = self.reporter.clone();
        let mut state = reporter.state();
        if let Some((_, parcel)) = state.reported.as_ref().filter(|(round, _)| *round >= self.round) {
            return Ok(parcel.clone().into());
        }
        let parcel = match &mut state.following {
            None => Parcel::from(self.summary),
            // Reporting is a step of its own, so that its cost is not taken for that of the rows.
            Some(following) if !self.has_read => {
                self.has_read = !following.advance(turn)?;
                return Ok(Next::then(self));
            }
            Some(following) => {
                let report = following.report()?;
                let summary = Summary { tally: self.host.sign(report.tally), pace: report.pace, ..self.summary };
                match report.partial {
                    Some(partial) => self.host.parcel(partial, summary)?,
                    None => summary.into(),
                }
            }
        };
        turn.delivered(&parcel.run);
        state.reported = Some((self.round, parcel.clone()));
        Ok(parcel.into())
    }
}
