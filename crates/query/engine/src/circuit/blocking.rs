use std::sync::Arc;

use arrow::array::Int64Array;

use super::operator::Stepped;
use super::queue::Batch;
use super::{Blueprint, ENDED, LAST, Operator, Setting};
use crate::operator::{self, Element};
use crate::saved::{Loader, Saver};
use crate::{Result, Stage, Train};

/// An aggregate, a sort or an `OVER` of finished input that only grows, where no instant but the last matters.
/// Unlike the incremental operators, it can spill.
pub struct AtTheEnd(pub Stage);

impl Blueprint for AtTheEnd {
    fn names(&self) -> (&'static str, &'static str) {
        match self.0 {
            Stage::Sort(..) => ("sort", "the rows being sorted"),
            Stage::Over(..) => ("over", "the rows in the frames of OVER"),
            _ => ("aggregate", "the table of groups"),
        }
    }

    fn start(self: Arc<Self>, setting: &Setting) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Collecting { inner: operator::build(&self.0, &setting.resources) }))
    }
}

struct Collecting {
    inner: Box<dyn operator::Operator>,
}

impl Operator for Collecting {
    fn feed(&mut self, batch: Batch) -> Result<()> {
        let rows = batch.inputs.into_iter().filter_map(|input| input.rows).map(Element::Rows);
        rows.chain((batch.frontier == ENDED).then_some(Element::End)).try_for_each(|element| self.inner.push(element))
    }

    fn step(&mut self) -> Result<Stepped> {
        Ok(match self.inner.pull()? {
            Some(Element::Rows(rows)) => {
                let rows = Train { times: Some(Int64Array::from_value(LAST, rows.len)), ..rows };
                Stepped { outputs: vec![rows.into()], paused_at: Some(LAST) }
            }
            _ => Stepped { outputs: Vec::new(), paused_at: None },
        })
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.inner.save(saver)
    }

    fn restore(&mut self, loader: &mut Loader) -> Result<()> {
        self.inner.restore(loader)
    }
}
