//! Lowers `OVER`.

use std::sync::Arc;

use datafusion_common::DFSchema;
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{LogicalPlan, Window};
use headwater_aggregate::KeyField;
use headwater_engine::{
    AtTheEnd, Ordering, Over, OverChanges, OverMethod, Places, Rank, Scope, Shortlist, SortKey, Stage, Step,
    ordering_detail,
};

use super::flow::{Column, Flow, Promised};
use super::{Need, Timing, Wiring};
use crate::lower::order::{at_most, counted_column, sort_keys};
use crate::lower::over::{Alike, results_of};
use crate::lower::{Lowering, Result};

/// Each use of `OVER` in a plan, and the rank beyond which a filter above drops its rows.
pub(super) struct Leaders(Vec<(Window, Option<(Rank, usize)>)>);

impl Leaders {
    pub(super) fn of(plan: &LogicalPlan) -> Self {
        let mut leaders = Self(Vec::new());
        leaders.find(plan, None);
        leaders
    }

    /// `above` is a column of the plan, and the most that it can be in a row that is used.
    fn find(&mut self, plan: &LogicalPlan, above: Option<(usize, usize)>) {
        let below = match plan {
            LogicalPlan::Filter(filter) => {
                split_conjunction(&filter.predicate).into_iter().find_map(|part| at_most(part, plan.schema())).or(above)
            }
            LogicalPlan::Projection(projection) => above.and_then(|(column, most)| {
                Some((
                    projection.input.schema().maybe_index_of_column(counted_column(&projection.expr[column])?)?,
                    most,
                ))
            }),
            LogicalPlan::SubqueryAlias(_) => above,
            LogicalPlan::Window(window) => (self.0.push((window.clone(), Alike::leaders(window, above))), None).1,
            _ => None,
        };
        plan.inputs().into_iter().for_each(|input| self.find(input, below));
    }

    /// Equal parts of a plan are run once, so all of its uses must agree.
    fn of_window(&self, window: &Window) -> Option<(Rank, usize)> {
        let mut uses = self.0.iter().filter(|(known, _)| known == window).map(|(_, leaders)| *leaders);
        uses.next().flatten().filter(|first| uses.all(|other| other == Some(*first)))
    }
}

impl Wiring<'_> {
    pub(super) fn over(&mut self, window: &Window, need: Need) -> Result<Flow> {
        let (all, leaders) = (Alike::all_of(window)?, self.leaders.of_window(window));
        let is_partitioned = all.iter().all(|alike| !alike.partition.is_empty());
        let mut flow = self.flow(&window.input, need.punctuated(is_partitioned && self.settings.follows))?;
        // With no order of its own, it follows that of a subquery.
        let inherited = flow.pending.order.clone();
        flow = match all.iter().all(|alike| alike.sort().is_empty()) {
            true => self.limited(flow, need)?,
            false => self.settled(flow, need)?,
        };
        let extra = std::mem::take(&mut flow.pending).extra;
        let (schema, mut results) = (window.input.schema(), Vec::new());
        let width = flow.columns.len() - extra;
        for alike in &all {
            let (keys, placed) = sort_keys(&alike.sort(), schema, &flow.layout())?;
            flow = self.projected(flow, placed)?;
            let start = flow.columns.len();
            let keys = if keys.is_empty() && alike.counts_rows() && all.len() == 1 { inherited.clone() } else { keys };
            flow = self.functions(flow, alike, keys, schema, leaders, need)?;
            results.extend(start..flow.columns.len());
        }
        self.picked(flow, (0..width).chain(results))
    }

    /// Drops the rows that others of their train have beaten, so that they need not be sorted.
    fn shortlisted(
        &mut self,
        flow: Flow,
        (partition, order): (&[SortKey], &[SortKey]),
        places: Places,
    ) -> Result<Flow> {
        if order.is_empty() {
            return Ok(flow);
        }
        let layout = flow.layout();
        let ordered = |&SortKey { column, descending, nulls_first, .. }: &SortKey| {
            let data_type = layout.columns[column].data_type.clone();
            (layout.column(column), KeyField { data_type, descending, nulls_first })
        };
        let partition = partition.iter().map(|key| layout.column(key.column)).collect();
        let shortlist = Shortlist::new(partition, order.iter().map(ordered).collect(), places)?;
        Ok(self.step(flow, Step::Shortlist(Arc::new(shortlist))))
    }

    fn functions(
        &mut self,
        mut flow: Flow,
        alike: &Alike,
        keys: Vec<SortKey>,
        schema: &DFSchema,
        leaders: Option<(Rank, usize)>,
        need: Need,
    ) -> Result<Flow> {
        let mut chain = Lowering::new(self.settings, self.compiler.clone(), &mut self.reads);
        chain.layout = flow.layout();
        let over = chain.functions(alike, keys.clone(), schema)?;
        let (results, detail): (Vec<Column>, _) = (results_of(&over).map(Column::from).collect(), over.detail());
        let untimed: Vec<Column> = flow.untimed_columns().chain(results.clone()).collect();
        if flow.grows && !need.instants && !self.settings.follows {
            if let Some((rank, count)) = leaders {
                flow = self.shortlisted(flow, keys.split_at(alike.partition.len()), Places::within(rank, count))?;
            }
            if !keys.is_empty() {
                let ordering = Arc::new(Ordering::new(&flow.layout().types(), keys, None)?);
                let detail = ordering_detail(&ordering);
                flow.edge = self.add(AtTheEnd(Stage::Sort(ordering, Scope::Whole)), [flow.edge], detail);
            }
            let edge = self.add(AtTheEnd(Stage::Over(over, Scope::Whole)), [flow.edge], detail);
            return Ok(Flow { grows: true, is_bounded: flow.is_bounded, ..Flow::new(edge, untimed, flow.pulse) });
        }
        let is_punctuated = flow.promised.closes(over.partition());
        if flow.grows && comes_in_order(&flow, &over, keys.get(alike.partition.len())) {
            self.needs(Timing::Ordered);
            let (reach, has_keys) = (over.reach(), !alike.partition.is_empty());
            let edge =
                self.add(OverChanges { over, method: OverMethod::Appending }, [flow.edge], detail + ", each row once");
            self.hoards(
                has_keys && reach.is_none() && !is_punctuated && !flow.is_bounded,
                "a frame for every partition",
            );
            flow.columns.extend(results);
            flow.pulse.remembers |= reach.is_none() && !flow.is_bounded;
            let (promised, pulse) = (flow.promised.delayed(), flow.pulse.reaching(reach.unwrap_or(0)));
            return Ok(Flow { edge, promised, pulse, ..flow });
        }
        let keeps_few = flow.grows && leaders.is_some();
        let is_partition = |column: usize| over.partition().iter().any(|key| key.as_column() == Some(column));
        let passed = flow.promised.moved(|column| Vec::from_iter(is_partition(column).then_some(column)));
        let detail = leaders.map_or(detail.clone(), |(_, most)| format!("{detail}, up to {most}"));
        let method = OverMethod::Recomputing { leaders, input_grows: flow.grows, is_lazy: !need.instants };
        let edge = self.add(OverChanges { over, method }, [flow.edge], detail);
        let is_bounded = flow.is_bounded || keeps_few && alike.partition.is_empty();
        self.hoards(
            !is_bounded && !is_punctuated,
            if keeps_few { "the leaders of every partition" } else { "every row" },
        );
        flow.pulse.remembers |= !flow.is_bounded;
        let promised = Promised { on_any: false, ..passed.delayed() };
        Ok(Flow { is_bounded, promised, ..Flow::new(edge, untimed, flow.pulse) })
    }
}

/// Whether each instant's rows sort after all that came before, and so change nothing for those.
fn comes_in_order(flow: &Flow, over: &Over, first_key: Option<&SortKey>) -> bool {
    let Some(key) = first_key else { return over.partition().is_empty() && !over.waits() };
    let (column, pulse) = (&flow.columns[key.column], &flow.pulse);
    // Where rows come only as windows close, a window's bounds grow with the instants.
    let closes = pulse.closings.len() == 1 && pulse.slides.is_empty() && !pulse.is_continuous;
    !key.descending
        && !over.looks_ahead()
        && (column.is_instant || column.clock.is_some_and(|clock| clock.is_exact) && closes)
}
