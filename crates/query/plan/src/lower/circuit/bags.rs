//! Lowers the operators on whole bags, and those from a relation to a stream.

use datafusion_expr::Union;
use headwater_engine::{Moments, Net, NetKind, SetKind, SetOperation, Snapshots, Stateless};

use super::flow::{Clock, Column, Flow, Pulse};
use super::{Need, Timing, Wiring};
use crate::bind::{self, SetNode, StreamKind, StreamNode};
use crate::lower::Result;

impl Wiring<'_> {
    pub(super) fn union(&mut self, union: &Union, need: Need) -> Result<Flow> {
        let flows =
            union.inputs.iter().map(|input| self.input(input, need.punctuated(false))).collect::<Result<Vec<_>>>()?;
        let edge = self.add(Stateless::Union, flows.iter().map(|flow| flow.edge), "");
        let column = |place: usize| {
            let each = || flows.iter().map(|flow| &flow.columns[place]);
            let mut column = Column::from(flows[0].columns[place].physical.clone());
            let clocks: Vec<Clock> = each().map(|column| column.clock).collect::<Option<_>>().unwrap_or_default();
            if each().all(|column| column.is_instant) {
                column.stamp(edge);
            } else if let Some(offset) = clocks.iter().map(|clock| clock.offset).max() {
                let is_exact = clocks.iter().all(|clock| clock.is_exact && clock.offset == offset);
                column.clock = Some(Clock { offset, is_exact, family: (edge.node, place + 1) });
            }
            // Only grouping sets carry a window's bounds through a union, and all of those have the same windows.
            column.bound = flows[0].columns[place].bound.filter(|_| each().all(|column| column.bound.is_some()));
            column
        };
        let (grows, is_bounded) = (flows.iter().all(|flow| flow.grows), flows.iter().all(|flow| flow.is_bounded));
        Ok(Flow {
            grows,
            is_bounded,
            ..Flow::new(edge, (0..flows[0].columns.len()).map(column), Pulse::of_all(&flows))
        })
    }

    pub(super) fn set_operation(&mut self, node: &SetNode, need: Need) -> Result<Flow> {
        let below = need.punctuated(false).compared(self.settings.follows);
        let sides = [self.input(&node.left, below)?, self.input(&node.right, below)?];
        let kind = if node.kind == bind::SetKind::Except { SetKind::Except } else { SetKind::Intersect };
        let operation = SetOperation { kind, all: node.all, rows: sides[0].codec()? };
        let edge =
            self.add(operation, sides.iter().map(|side| side.edge), if node.all { "with repeats" } else { "distinct" });
        let is_bounded = sides.iter().all(|side| side.is_bounded);
        self.hoards(!is_bounded, "every distinct row");
        let grows = kind == SetKind::Intersect && sides.iter().all(|side| side.grows);
        Ok(Flow { grows, is_bounded, ..Flow::new(edge, sides[0].layout().columns, Pulse::of_all(&sides)) })
    }

    pub(super) fn stream(&mut self, node: &StreamNode, need: Need) -> Result<Flow> {
        let is_whole = node.kind == StreamKind::Relation;
        // ISTREAM is how a stream is made of finished groups.
        let (punctuations, open_groups) = (need.punctuations && !is_whole, node.kind != StreamKind::Insert);
        let below = Need { instants: true, punctuations, arrivals: is_whole, open_groups };
        let flow = self.input(&node.input, below)?;
        let (rows, mut promised) = (flow.codec()?, flow.promised.clone().delayed());
        let edge = match node.kind {
            StreamKind::Insert if flow.grows => {
                return Ok(Flow { pulse: Pulse { arrivals: vec![flow.edge], ..flow.pulse.clone() }, ..flow });
            }
            StreamKind::Insert => self.add(Net { kind: NetKind::Inserts, rows }, [flow.edge], ""),
            StreamKind::Delete => self.add(Net { kind: NetKind::Deletes, rows }, [flow.edge], ""),
            StreamKind::Relation => {
                promised = Default::default();
                // A relation that never changes is given once.
                let ticks = if flow.pulse.arrivals.is_empty() { vec![flow.edge] } else { flow.pulse.arrivals.clone() };
                let edge =
                    self.add(Snapshots { moments: Moments::Ticks, rows }, [flow.edge].into_iter().chain(ticks), "");
                self.hoards(!flow.is_bounded, "every row");
                edge
            }
        };
        self.needs(Timing::Ordered);
        let closings = [&flow.pulse.closings[..], &flow.pulse.slides[..]].concat();
        let pulse = Pulse {
            arrivals: vec![edge],
            slides: Vec::new(),
            closings,
            remembers: flow.pulse.remembers || !is_whole,
            ..flow.pulse.clone()
        };
        Ok(Flow { grows: true, promised, ..Flow::new(edge, flow.layout().columns, pulse) })
    }
}
