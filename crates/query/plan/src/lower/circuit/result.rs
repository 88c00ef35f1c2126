//! Ends a circuit with what its result needs in order to be printed.

use std::sync::Arc;

use headwater_engine::{
    Circuit, Closing, Edge, Input, Instants, Manner, Moments, Net, NetKind, Ordering, Root, Scope, Snapshots, Stage,
    Stateless, Step, Window,
};

use super::flow::{Flow, Pending};
use super::{Need, Timing, Wiring};
use crate::lower::{Lowered, Result};

impl Wiring<'_> {
    pub(super) fn finish(mut self, flow: Flow) -> Result<(Lowered, Timing)> {
        let (reach, is_local) = (flow.pulse.reach, !flow.pulse.remembers);
        let clocks = flow.columns.iter().map(|column| column.clock.map(|clock| clock.offset)).collect();
        let (manner, stages) = if self.settings.emits_changes { self.changes(flow)? } else { self.rows(flow)? };
        let (instants, closing) = (if self.is_timed { Instants::Times } else { Instants::Arrivals }, self.closing());
        // A table that is followed by itself has no times to wait for.
        let reads_streams = self.reads.branches.iter().any(|branch| matches!(branch.root, Root::Scan(_)));
        let is_local = is_local && self.nodes.iter().all(|node| node.hoards.is_none());
        let circuit =
            Circuit { nodes: self.nodes, instants, follows: self.settings.follows, manner, closing, reach, is_local };
        let lowered = Lowered {
            input: Input::Circuit(Arc::new(circuit)),
            stages,
            reads: self.reads,
            faults: self.compiler.faults,
            clocks,
        };
        Ok((lowered, if reads_streams || !self.settings.follows { self.timing } else { Timing::Free }))
    }

    fn closing(&self) -> Closing {
        let streams = self.reads.branches.iter().filter(|branch| matches!(branch.root, Root::Scan(_)));
        match streams.map(|branch| Some(branch.windowing.as_ref()?.window)).collect::<Option<Vec<Window>>>() {
            _ if self.timing < Timing::Closing || !self.is_timed => Closing::Never,
            Some(windows) => Closing::Windows(windows),
            None => Closing::Instants,
        }
    }

    fn changes(&mut self, flow: Flow) -> Result<(Manner, Vec<Stage>)> {
        let flow = self.settled(flow, Need::INSTANTS)?;
        self.needs(Timing::Ordered);
        let net = self.add(Net { kind: NetKind::Both, rows: flow.codec()? }, [flow.edge], "");
        self.add(Stateless::Changes, [net], "_time, _diff");
        Ok((Manner::Rows, Vec::new()))
    }

    fn rows(&mut self, flow: Flow) -> Result<(Manner, Vec<Stage>)> {
        let (Pending { order, extra, limit }, pulse, follows) = (&flow.pending, &flow.pulse, self.settings.follows);
        let sorts_by_window =
            order.first().is_none_or(|key| !key.descending && flow.columns[key.column].clock.is_some());
        let closes_windows = follows && !pulse.closings.is_empty() && !pulse.is_continuous && sorts_by_window;
        let (moments, windows): (_, &[(Window, Edge)]) = match flow.grows {
            false if !pulse.slides.is_empty() => (Some(Moments::Ticks), &pulse.slides),
            true if closes_windows => (Some(Moments::TicksOfNews), &pulse.closings),
            true if order.is_empty() || !follows => (None, &[]),
            _ => (Some(Moments::Looks), &[]),
        };
        if let Some(moments) = moments {
            let inputs = [flow.edge].into_iter().chain(windows.iter().map(|&(_, ticks)| ticks));
            let detail = if windows.is_empty() { "the whole relation" } else { "at the end of each window" };
            self.add(Snapshots { moments, rows: flow.codec()? }, inputs, detail);
            self.hoards(!flow.is_bounded && moments != Moments::TicksOfNews, "every row of the result");
        } else if flow.edge != (Edge { node: self.nodes.len() - 1, port: 0 }) {
            self.add(Stateless::Union, [flow.edge], "");
        }
        let manner = match windows.iter().map(|&(window, _)| window).min_by_key(Window::slide) {
            Some(window) => Manner::Windows(window.reaching(pulse.reach)),
            None if moments.is_some() => Manner::Relation,
            None => Manner::Rows,
        };
        let (layout, mut stages) = (flow.layout(), Vec::new());
        if !order.is_empty() {
            let end = limit.and_then(|(skip, fetch)| Some(fetch?.saturating_add(skip)));
            let scope = if windows.is_empty() { Scope::Whole } else { Scope::Window };
            stages.push(Stage::Sort(Arc::new(Ordering::new(&layout.types(), order.clone(), end)?), scope));
        }
        stages.extend(limit.map(|(skip, fetch)| Stage::Limit { skip, fetch, scope: Scope::Whole }));
        let shown = (0..layout.columns.len() - extra).map(|column| layout.column(column));
        stages.extend((*extra > 0).then(|| Stage::Step(Step::Project(shown.collect()))));
        Ok((manner, stages))
    }
}
