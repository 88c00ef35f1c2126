//! Lowers the windows that the master keeps.

use std::collections::BTreeSet;

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use headwater_engine::{Assign, Edge, Expression, Length, Partitioned, Sessions, Store, Stub, Window, listed};
use headwater_model::hidden;

use super::flow::{Clock, Column, Flow, Promised, Pulse};
use super::{Need, Timing, Wiring};
use crate::SqlError;
use crate::bind::{Extent, SequenceNode, SessionNode, WindowNode};
use crate::lower::Result;
use crate::lower::conditions::key_codec;
use crate::lower::layout::{Bound, Physical, columns_read, placed_column};
use crate::lower::push::stub_on;

impl Column {
    /// The start and end of a sliding window that has these ticks.
    pub(super) fn of_slide(ticks: Edge) -> [Self; 2] {
        let [start, end] = Physical::bounds();
        [(start, Bound::Start), (end, Bound::End)]
            .map(|(physical, bound)| Self { bound: Some((bound, ticks)), ..physical.into() })
    }
}

fn stub_text(stub: &Stub) -> String {
    match *stub {
        Stub::Range(1) => "now".into(),
        Stub::Range(range) => format!("the last {}", Length(range)),
        Stub::Hold(slide) => format!("each window for {}", Length(slide)),
        Stub::Rows(count) => format!("the last {count} rows"),
        Stub::Slide(window) => window.to_string(),
    }
}

impl Wiring<'_> {
    /// Lowers what a window reads.
    fn stream_of(&mut self, plan: &LogicalPlan, need: Need) -> Result<Flow> {
        let flow = self.input(plan, Need { open_groups: false, ..need.at_instants() })?;
        let refusal = || {
            SqlError::new("a window needs a stream, and this relation loses rows")
                .help("make a stream of it with ISTREAM(…)")
        };
        if flow.grows { Ok(flow) } else { Err(refusal()) }
    }

    /// Puts a window on the one store of a flow's rows.
    fn stub(&mut self, flow: &Flow, stub: Stub) -> Result<Edge> {
        self.needs(if matches!(stub, Stub::Rows(_)) { Timing::Ordered } else { Timing::Closing });
        if self.stores.iter().all(|(input, ..)| *input != flow.edge) {
            let store = Store { rows: flow.codec()?, stubs: Vec::new(), ticks_always: !self.skips_empty_windows };
            let node = self.add(store.clone(), [flow.edge], "").node;
            self.stores.push((flow.edge, node, store));
        }
        let stores = self.stores.iter_mut().filter(|(input, ..)| *input == flow.edge);
        let edges = stores.map(|(_, node, store)| {
            let place = store
                .stubs
                .iter()
                .position(|known| *known == stub)
                .unwrap_or_else(|| (store.stubs.push(stub), store.stubs.len() - 1).1);
            let shared = if store.stubs.len() > 1 { "; one store with a stub for each" } else { "" };
            (self.nodes[*node].op, self.nodes[*node].detail) =
                (store.clone().into(), listed(store.stubs.iter().map(stub_text)) + shared);
            Edge { node: *node, port: 2 * place }
        });
        Ok(edges.last().unwrap_or(flow.edge))
    }

    /// Makes a relation of a sliding window's rows, which come at each of its ticks.
    pub(super) fn held(&mut self, flow: Flow, window: Window, ticks: Edge) -> Result<Flow> {
        let edge = self.stub(&flow, Stub::Hold(window.slide()))?;
        let pulse = Pulse {
            arrivals: vec![ticks],
            slides: vec![(window, ticks)],
            reach: flow.pulse.reach,
            remembers: flow.pulse.remembers,
            ..Pulse::default()
        };
        let pulse = pulse.reaching(window.range().saturating_add(window.slide()));
        Ok(Flow { is_bounded: true, ..Flow::new(edge, flow.untimed_columns(), pulse) })
    }

    fn keys(&self, keys: &[Expr], input: &LogicalPlan, flow: &Flow) -> Result<Vec<Expression>> {
        keys.iter().map(|key| self.compiler.compile(key, input.schema(), &flow.layout())).collect()
    }

    pub(super) fn sequence(&mut self, node: &SequenceNode, need: Need) -> Result<Flow> {
        let (stub, reach) = match &node.extent {
            Extent::Range(range) => (Stub::Range(*range), *range),
            Extent::Rows { count, partition } if partition.is_empty() => (Stub::Rows(*count as u64), 0),
            Extent::Rows { count, partition } => return self.partitioned(node, partition, *count as u64, need),
        };
        let (flow, columns) =
            match stub_on(node).and_then(|(scan, stream, columns)| Some((scan, self.shared.get(stream)?, columns))) {
                Some((scan, all, own)) => {
                    let (own, all) =
                        (own.iter().map(|column| all.range(..column).count()).collect(), all.iter().copied().collect());
                    let scan =
                        LogicalPlanBuilder::scan(scan.table_name.clone(), scan.source.clone(), Some(all))?.build()?;
                    (self.stream_of(&scan, Need { arrivals: true, ..Need::INSTANTS })?, own)
                }
                None => {
                    let flow = self.stream_of(&node.input, need.punctuated(need.punctuations && reach > 0))?;
                    let columns: Vec<usize> = (0..flow.columns.len()).collect();
                    (flow, columns)
                }
            };
        let pulse = Pulse { arrivals: flow.pulse.arrivals.clone(), ..Pulse::of_stream(flow.edge, flow.pulse.reach) }
            .reaching(reach);
        let promised = if reach > 0 { flow.promised.clone().delayed() } else { Promised::default() };
        let window =
            Flow { is_bounded: true, promised, ..Flow::new(self.stub(&flow, stub)?, flow.untimed_columns(), pulse) };
        self.picked(window, columns)
    }

    fn partitioned(&mut self, node: &SequenceNode, partition: &[Expr], count: u64, need: Need) -> Result<Flow> {
        let flow = self.stream_of(&node.input, need.punctuated(true))?;
        let keys = self.keys(partition, &node.input, &flow)?;
        let (detail, is_punctuated) =
            (format!("the last {count} rows of each {}", listed(&keys)), flow.promised.closes(&keys));
        let is_key = |column| keys.iter().any(|key| key.as_column() == Some(column));
        let promised = flow.promised.moved(|column| if is_key(column) { vec![column] } else { Vec::new() }).delayed();
        self.needs(Timing::Ordered);
        let edge = self.add(
            Partitioned { rows: flow.codec()?, key_codec: key_codec(&keys)?, keys, count },
            [flow.edge],
            detail,
        );
        self.hoards(!is_punctuated, "rows for every key");
        let pulse = Pulse { arrivals: flow.pulse.arrivals.clone(), ..Pulse::of_stream(flow.edge, flow.pulse.reach) };
        Ok(Flow { promised, ..Flow::new(edge, flow.untimed_columns(), pulse) })
    }

    /// Only the columns that are `used` keep their values.
    pub(super) fn sessions(&mut self, node: &SessionNode, used: &BTreeSet<usize>, need: Need) -> Result<Flow> {
        let flow = self.stream_of(&node.input, Need::INSTANTS)?;
        let time = self.keys(std::slice::from_ref(&node.time), &node.input, &flow)?;
        let is_own_time = node.time.try_as_col().is_some_and(|column| column.name == hidden::TIME);
        if self.is_timed && !is_own_time && !time.iter().all(|time| flow.column_of(time).is_instant) {
            let error =
                SqlError::new(format!("sessions follow their stream's own time, which {} is not", listed(time)));
            return Err(error.help("make it that, as in CREATE STREAM s WITH (path = '…', time = 'started')"));
        }
        // A session keeps equal rows as one, and rows seldom have equal times.
        let partition = columns_read(&node.partition, node.input.schema());
        let kept = |(place, column): (usize, &Column)| match used.contains(&place) || partition.contains(&place) {
            true => Ok(placed_column(place)),
            false => Ok(lit(ScalarValue::try_from(&column.physical.data_type)?)),
        };
        let placed = flow.columns.iter().enumerate().map(kept).collect::<Result<_>>()?;
        let flow = self.projected(flow, placed)?;
        let keys = self.keys(&node.partition, &node.input, &flow)?;
        let each = if keys.is_empty() { String::new() } else { format!(" of each {}", listed(&keys)) };
        let punctuated: Option<Vec<usize>> =
            keys.iter().map(Expression::as_column).collect::<Option<_>>().filter(|_| need.punctuations);
        let on = punctuated.iter().map(|keys| keys.iter().copied().chain([flow.columns.len()]).collect()).collect();
        self.needs(Timing::Closing);
        let sessions = Sessions { rows: flow.codec()?, key_codec: key_codec(&keys)?, keys, gap: node.gap, punctuated };
        let edge = self.add(sessions, [flow.edge], format!("with a gap of {}{each}", Length(node.gap)));
        let [start, end] = Physical::bounds().map(Column::from);
        let end = Column { clock: Some(Clock { offset: 0, is_exact: true, family: (edge.node, 0) }), ..end };
        let pulse = Pulse::of_stream(edge, flow.pulse.reach).reaching(node.gap);
        let promised = Promised { on, ..Promised::default() };
        Ok(Flow { grows: true, promised, ..Flow::new(edge, flow.untimed_columns().chain([start, end]), pulse) })
    }

    pub(super) fn window(&mut self, node: &WindowNode, need: Need) -> Result<Flow> {
        let window = node.window;
        if node.bracketed {
            let flow = self.stream_of(&node.input, Need::INSTANTS)?;
            let edge = self.stub(&flow, Stub::Slide(window))?;
            let ticks = Edge { port: edge.port + 1, ..edge };
            return self.held(
                Flow::new(edge, flow.untimed_columns().chain(Column::of_slide(ticks)), flow.pulse.clone()),
                window,
                ticks,
            );
        }
        let mut flow = self.input(&node.input, need)?;
        let time = self.compiler.compile(&node.time, node.input.schema(), &flow.layout())?;
        let clock = flow.column_of(&time).clock;
        flow.edge = self.add(Assign { rows: flow.codec()?, time, window }, [flow.edge], window.to_string());
        // A row's time is before its window's end, so it comes as late after that end as it does after its time.
        let late_by = |own: Clock| {
            clock.map(|clock| Clock { offset: own.offset.saturating_add(clock.offset), is_exact: false, ..own })
        };
        flow.columns.extend(
            Column::bounds(window, flow.edge.node)
                .map(|bound| Column { clock: bound.clock.and_then(late_by), ..bound }),
        );
        flow.pulse =
            Pulse { is_continuous: true, ..flow.pulse }.reaching(window.range().saturating_add(window.slide()));
        Ok(flow)
    }
}
