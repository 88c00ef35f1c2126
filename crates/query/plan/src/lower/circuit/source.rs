//! The parts of a plan that the hosts run.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::tree_node::TreeNode;
use datafusion_expr::{LogicalPlan, LogicalPlanBuilder, TableScan};
use headwater_engine::{Branch, Cut, Edge, Input, Root, SourcePlan, Stage, Table};
use headwater_model::{ColumnType, hidden};

use super::flow::{Clock, Column, Flow, Pulse};
use super::promises::reads_promises;
use super::{Need, Timing, Wiring, sources_of};
use crate::SqlError;
use crate::bind::StreamSource;
use crate::lower::conditions::codec_of;
use crate::lower::halves::Rows;
use crate::lower::layout::{Bound, Layout, Physical};
use crate::lower::place::Place;
use crate::lower::reads::{is_plain_table, projection_of, text_column, time_column};
use crate::lower::{Above, Lowering, Result};

impl Wiring<'_> {
    /// Lowers a plan as a source, if it is a chain whose result has the instants that are needed.
    pub(super) fn source(&mut self, plan: &LogicalPlan, need: Need) -> Result<Option<Flow>> {
        let looks_up = plan.exists(|part| Ok(matches!(part, LogicalPlan::Join(_))))?;
        let needs_every_row = !looks_up && (need.arrivals || need.punctuations && reads_promises(plan));
        match (plan, Place::of(plan)) {
            (LogicalPlan::TableScan(scan), Place::Table | Place::Circuit) => self.table(scan).map(Some),
            (LogicalPlan::TableScan(scan), _) if needs_every_row => self.promised(scan, need).map(Some),
            (_, Place::Hosts { bounds: None }) if needs_every_row => Ok(None),
            (_, Place::Hosts { bounds: None }) if need.arrivals => {
                self.chain(plan, need)?.map(|flow| self.with_every_arrival(flow, plan)).transpose()
            }
            (_, Place::Hosts { .. } | Place::Master) => self.chain(plan, need),
            _ => Ok(None),
        }
    }

    /// A chain with a lookup stays on the hosts, filters and all, so the rows that it drops must be heard of apart.
    fn with_every_arrival(&mut self, mut flow: Flow, chain: &LogicalPlan) -> Result<Flow> {
        let mut streams = Vec::new();
        sources_of(chain, |scan, source| streams.extend((!is_plain_table(source)).then(|| scan.clone())));
        for scan in streams {
            let bare = LogicalPlanBuilder::scan(scan.table_name, scan.source, Some(Vec::new()))?.build()?;
            flow.pulse.arrivals = self.flow(&bare, Need { arrivals: true, ..Need::INSTANTS })?.pulse.arrivals;
        }
        Ok(flow)
    }

    fn chain(&mut self, plan: &LogicalPlan, need: Need) -> Result<Option<Flow>> {
        let (mut reads, section) = (self.reads.clone(), self.section()?);
        let mut chain = Lowering::new(self.settings, self.compiler.clone(), &mut reads);
        chain.lower(plan, Above::default())?;
        chain.output(plan.schema())?;
        let Lowering { mut halves, layout, .. } = chain;
        let (mut is_timed, mut times) = (false, vec![hidden::TIME.to_owned()]);
        sources_of(plan, |_, source| {
            is_timed |= source.timed;
            times.extend(source.time.clone().filter(|_| source.timed));
        });
        let (rows, bracketed, sends_rows) = (halves.rows, halves.bracketed, halves.on_workers());
        let is_static = !sends_rows && rows == Rows::Plain;
        if is_static && halves.root.is_some() && (need.instants || self.settings.follows) {
            return Ok(None);
        }
        let names = halves.root.iter().flat_map(|(root, columns)| reads.names(*root, columns)).collect::<Vec<_>>();
        let origins = halves.origins(layout.columns.len());
        if sends_rows {
            halves.cut(Cut::Timed { codec: codec_of(layout.types())?, punctuations: None });
        }
        // Even a chain that gives no instants reads its rows' times, since its last row may be where time stops.
        let root = halves.root.as_ref().map(|&(root, _)| root).filter(|_| self.is_timed && is_timed);
        let (input, stages) = halves.finish(root.map(|root| reads.column(root, &time_column())), Some(section))?;
        self.reads = reads;
        let ticks_always = bracketed && !self.skips_empty_windows || self.settings.follows;
        let edge = self.add_source(input, stages, ticks_always, sends_rows.then_some(is_timed));
        let mut flow =
            Flow { grows: true, is_bounded: is_static, ..Flow::new(edge, layout.columns.clone(), Pulse::default()) };
        if let Rows::InWindows(window) = rows {
            return self.windowed(flow, &layout, window, bracketed).map(Some);
        }
        if sends_rows {
            flow.pulse = Pulse::of_stream(edge, 0);
            let is_time =
                |origin: &Option<usize>| root.is_some() && origin.is_some_and(|column| times.contains(&names[column]));
            flow.columns
                .iter_mut()
                .zip(&origins)
                .filter(|(_, origin)| is_time(origin))
                .for_each(|(column, _)| column.stamp(edge));
        }
        Ok(Some(flow))
    }

    /// Makes a relation of the windows that a chain gives.
    fn windowed(
        &mut self,
        mut flow: Flow,
        layout: &Layout,
        window: headwater_engine::Window,
        bracketed: bool,
    ) -> Result<Flow> {
        self.needs(Timing::Closing);
        let ticks = Edge { port: 1, ..flow.edge };
        let bounds = Column::bounds(window, flow.edge.node);
        for (column, bound) in
            flow.columns.iter_mut().zip(&layout.slots).filter_map(|(column, slot)| Some((column, slot.bound?)))
        {
            (column.clock, column.bound) =
                (bounds[usize::from(bound == Bound::End)].clock, bracketed.then_some((bound, ticks)));
        }
        if bracketed {
            return self.held(flow, window, ticks);
        }
        let pulse = Pulse { arrivals: vec![flow.edge], closings: vec![(window, ticks)], ..Pulse::default() };
        Ok(Flow { pulse: pulse.reaching(window.range().saturating_add(window.slide())), ..flow })
    }

    pub(super) fn section(&self) -> Result<u8> {
        u8::try_from(self.reads.branches.len() + 1)
            .map_err(|_| SqlError::new("the query reads its streams in more than 255 places"))
    }

    /// If it gives a stream's rows one by one, `has_times` says whether that stream has times.
    fn add_source(&mut self, input: Input, stages: Vec<Stage>, ticks_always: bool, has_times: Option<bool>) -> Edge {
        if let Input::Branch(branch) = &input {
            self.reads.branches.push(branch.clone());
        }
        let [counts_rows, has_times] = [false, true].map(|case| self.is_timed && has_times == Some(case));
        self.add(SourcePlan { input, stages, ticks_always, counts_rows, has_times }, [], "")
    }

    /// Sends these columns of every row. A table's `types` include the two columns that the worker adds.
    pub(super) fn every_row(
        &mut self,
        source: &StreamSource,
        columns: &[headwater_model::Column],
        types: Vec<DataType>,
    ) -> Result<Edge> {
        let root = self.reads.root(source, self.settings.times)?;
        let punctuations =
            columns.iter().position(|column| source.traits.punctuations && column.name == hidden::PUNCTUATION);
        let places = match source.is_job {
            true => (0..source.schema.fields().len()).collect(),
            false => columns.iter().map(|column| self.reads.column(root, column)).collect(),
        };
        let time = (source.timed && self.is_timed).then(|| self.reads.column(root, &time_column()));
        let (cut, section) = (Cut::Timed { codec: codec_of(types)?, punctuations }, Some(self.section()?));
        let branch = Branch { root, columns: places, time, steps: Vec::new(), windowing: None, cut, section };
        let is_stream = matches!(root, Root::Scan(_)) && !(source.timed && source.traits.is_table);
        Ok(self.add_source(Input::Branch(Arc::new(branch)), Vec::new(), false, is_stream.then_some(source.timed)))
    }

    /// All of a table's columns travel, since they tell whether two hosts have the same row.
    fn table(&mut self, scan: &TableScan) -> Result<Flow> {
        let (source, wanted) = projection_of(scan)?;
        let is_visible = |index: &usize| source.columns.get(*index).is_none_or(|column| !column.hidden);
        let kept: Vec<usize> =
            (0..source.schema.fields().len()).filter(|index| is_visible(index) || wanted.contains(index)).collect();
        let physical: Vec<Physical> = kept.iter().map(|&index| Physical::field(source.schema.field(index))).collect();
        let mut types: Vec<DataType> = physical.iter().map(|column| column.data_type.clone()).collect();
        let rows = codec_of(types.clone())?;
        let mut columns: Vec<_> = kept.iter().filter_map(|&index| source.columns.get(index).cloned()).collect();
        let change =
            source.traits.change.as_ref().and_then(|name| source.columns.iter().find(|column| column.name == *name));
        columns.extend(change.into_iter().flat_map(|change| [text_column(hidden::HOST), change.clone()]));
        types.extend(
            [ColumnType::Text, change.map_or(ColumnType::Text, |change| change.kind)].map(ColumnType::data_type),
        );
        let identity = change.map(|_| {
            let counts = |place: &usize| {
                kept.get(*place)
                    .is_none_or(|index| is_visible(index) && Some(&columns[*place].name) != source.time.as_ref())
            };
            let places: Vec<usize> = (0..=kept.len()).filter(counts).collect();
            codec_of(places.iter().map(|&place| types[place].clone())).map(|codec| (places, codec))
        });
        let (identity, sent) = (identity.transpose()?, self.every_row(source, &columns, types)?);
        let pulse = if change.is_some() { Pulse::of_stream(sent, 0) } else { Pulse::default() };
        self.needs(if change.is_some() { Timing::Ordered } else { Timing::Free });
        let edge =
            self.add(Table { name: source.name.to_string(), rows, identity }, [sent], "the hosts' copies as one");
        let flow = Flow {
            grows: change.is_none() && !self.settings.follows,
            is_bounded: true,
            ..Flow::new(edge, physical, pulse)
        };
        self.picked(flow, wanted.iter().filter_map(|index| kept.iter().position(|kept| kept == index)))
    }
}

impl Column {
    /// Notes that it holds each row's instant on this edge, if it is a timestamp.
    pub(super) fn stamp(&mut self, edge: Edge) {
        if self.physical.data_type == ColumnType::Timestamp.data_type() {
            (self.clock, self.is_instant) = (Some(Clock { offset: 0, is_exact: true, family: (edge.node, 0) }), true);
        }
    }
}
