//! Lowers `GROUP BY` and `DISTINCT`.

use std::sync::Arc;

use datafusion_expr::utils::grouping_set_to_exprlist;
use datafusion_expr::{Aggregate, Expr};
use headwater_engine::{
    Aggregation, AtTheEnd, Edge, Emission, Expression, Grouping, JoinKind, Scope, Stage, Window, grouping_detail,
};

use super::flow::{Clock, Column, Flow, Promised, Pulse};
use super::{Need, Timing, Wiring};
use crate::lower::aggregate::is_marker;
use crate::lower::conditions::{codec_of, columns_of, shifted};
use crate::lower::layout::{Physical, placed_column};
use crate::lower::{Lowering, Result};

impl Wiring<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate, need: Need) -> Result<Flow> {
        let keys: Vec<&Expr> = grouping_set_to_exprlist(&aggregate.group_expr)?;
        let flow = self.input(&aggregate.input, need.punctuated(!keys.is_empty()))?;
        let layout = flow.layout();
        let placed = keys.iter().map(|key| layout.place(key, aggregate.input.schema())).collect::<Result<Vec<_>>>()?;
        let Some((window, ticks)) =
            only_slide(&flow, &placed).filter(|_| keys.last().is_some_and(|key| is_marker(key)))
        else {
            let keys =
                placed.into_iter().map(|key| self.compiler.compile_placed(key, &layout)).collect::<Result<_>>()?;
            return self.grouped(flow, keys, aggregate, need);
        };
        // An aggregate with no keys but its window's has a row for an empty window too.
        let totals = self.grouped(flow.clone(), Vec::new(), aggregate, need)?;
        let calls = 2..2 + totals.columns.len();
        self.counts_empty_windows = true;
        let bounds = self.held(Flow::new(ticks, Column::of_slide(ticks), Pulse::default()), window, ticks)?;
        let pairs = self.joined([bounds, totals], JoinKind::Inner, &[], need)?;
        let keys = placed
            .iter()
            .map(|key| shifted(key, |column| flow.columns[column].bound.map_or(0, |(bound, _)| bound as usize)));
        self.projected(pairs, keys.chain(calls.map(placed_column)).collect())
    }

    fn grouped(&mut self, flow: Flow, keys: Vec<Expression>, aggregate: &Aggregate, need: Need) -> Result<Flow> {
        let mut chain = Lowering::new(self.settings, self.compiler.clone(), &mut self.reads);
        chain.layout = flow.layout();
        let calls = aggregate.aggr_expr.iter().map(|call| chain.call(call, aggregate.input.schema()));
        let (calls, types): (Vec<_>, Vec<_>) = calls.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let results = calls
            .iter()
            .zip(&types)
            .map(|(call, data_type)| Physical { text: call.text.clone(), data_type: data_type.clone() });
        let mut columns: Vec<Column> =
            keys.iter().map(|key| flow.column_of(key)).chain(results.map(Column::from)).collect();

        let clocked = |key: &Expression| key.as_column().and_then(|column| Some((column, flow.columns[column].clock?)));
        let (clock, is_punctuated) = (keys.iter().find_map(clocked), flow.promised.closes(&keys));
        let (is_distinct, has_keys) = (calls.is_empty(), !keys.is_empty());
        let has_deadline = flow.grows && clock.is_some();
        let promised = if has_deadline { Promised::default() } else { flow.promised.projected(&keys).delayed() };
        let finishes = has_deadline || flow.grows && is_punctuated && !is_distinct && !need.open_groups;
        let keeps = |kept: Clock| finishes && clock.is_some_and(|(_, used)| used.family == kept.family);
        for column in &mut columns {
            (column.clock, column.is_instant) = (column.clock.filter(|&kept| keeps(kept)), false);
        }
        let grouping = Arc::new(Grouping::new(keys, calls, false, self.compiler.faults.clone())?);
        let (mut detail, is_bounded) = (grouping_detail(&grouping), flow.is_bounded || !has_keys);
        if flow.grows && !finishes && !is_punctuated && !need.instants && !self.settings.follows {
            let edge = self.add(AtTheEnd(Stage::Aggregate(grouping, Scope::Whole)), [flow.edge], detail);
            return Ok(Flow { grows: true, is_bounded, ..Flow::new(edge, columns, flow.pulse) });
        }
        let grows = finishes || flow.grows && is_distinct;
        let emission = match clock.filter(|_| finishes) {
            Some((column, clock)) => {
                self.needs(Timing::Closing);
                detail += &format!(", each group once time has passed its {}", flow.columns[column].physical.text);
                Emission::Finished(Some(flow.deadline(column, clock.offset)))
            }
            None if finishes => {
                detail += ", each group once it is punctuated";
                Emission::Finished(None)
            }
            None if need.instants || grows => Emission::Instants,
            None => Emission::Looks,
        };
        let edge = self.add(
            Aggregation { grouping, results: codec_of(types)?, input_grows: flow.grows, emission },
            [flow.edge],
            detail,
        );
        self.hoards(!is_bounded && !finishes && !is_punctuated, "every group");
        // A window's rows arrive as it closes, wherever it is worked out.
        let is_by_window = clock.is_some_and(|(column, _)| !flow.columns[column].is_instant);
        let mut arrivals = if finishes && is_by_window { Vec::new() } else { flow.pulse.arrivals.clone() };
        arrivals.extend(finishes.then_some(edge));
        Ok(Flow { grows, is_bounded, promised, ..Flow::new(edge, columns, Pulse { arrivals, ..flow.pulse }) })
    }
}

/// The sliding window, and its ticks, whose bounds are all that these keys read.
fn only_slide(flow: &Flow, keys: &[Expr]) -> Option<(Window, Edge)> {
    let mut ticks = keys.iter().flat_map(columns_of).map(|column| flow.columns[column].bound.map(|(_, ticks)| ticks));
    let first = ticks.next()??;
    flow.pulse
        .slides
        .iter()
        .copied()
        .find(|&(_, edge)| edge == first)
        .filter(|_| ticks.all(|other| other == Some(first)))
}
