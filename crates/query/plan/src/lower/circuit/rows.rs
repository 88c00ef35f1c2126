//! Lowers the operators that look at one row at a time.

use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::utils::split_conjunction;
use datafusion_expr::{Expr, Filter, LogicalPlan, Projection, Unnest};
use headwater_engine::{Expression, Stateless, Step, step_detail};
use headwater_model::{ColumnType, hidden};

use super::flow::{Column, Flow};
use super::{Need, Timing, Wiring};
use crate::SqlError;
use crate::bind::{SessionNode, node_of};
use crate::lower::Result;
use crate::lower::layout::{Physical, columns_read, placed_column};
use crate::lower::place::{is_instant, needs_instant};
use crate::lower::rows::unnested_columns;

fn sessions_in(plan: &LogicalPlan) -> Option<&SessionNode> {
    if let LogicalPlan::SubqueryAlias(alias) = plan { sessions_in(&alias.input) } else { node_of(plan) }
}

impl Wiring<'_> {
    pub(super) fn step(&mut self, flow: Flow, step: Step) -> Flow {
        let detail = step_detail(&step);
        Flow { edge: self.add(Stateless::Step(step), [flow.edge], detail), ..flow }
    }

    pub(super) fn projection(&mut self, projection: &Projection, need: Need) -> Result<Flow> {
        let is_stamped = projection.expr.iter().any(needs_instant);
        let flow = match sessions_in(&projection.input) {
            _ if is_stamped => self.input(&projection.input, need.at_instants()).and_then(|flow| self.stamped(flow))?,
            Some(node) => self.sessions(node, &columns_read(&projection.expr, projection.input.schema()), need)?,
            None => self.flow(&projection.input, need)?,
        };
        let layout = flow.layout();
        let place = |expr: &Expr| {
            let stamp = || Transformed::yes(placed_column(layout.columns.len() - 1));
            let placed = layout.place(expr, projection.input.schema())?;
            Ok(placed.transform_up(|part| Ok(if is_instant(&part) { stamp() } else { Transformed::no(part) }))?.data)
        };
        let mut placed = projection.expr.iter().map(place).collect::<Result<Vec<_>>>()?;
        let mut pending = flow.pending.clone();
        for key in &mut pending.order {
            let column = placed_column(key.column);
            key.column = placed
                .iter()
                .position(|known| *known == column)
                .unwrap_or_else(|| (placed.push(column), placed.len() - 1).1);
        }
        pending.extra = placed.len() - projection.expr.len();
        Ok(Flow { pending, ..self.projected(flow, placed)? })
    }

    fn stamped(&mut self, mut flow: Flow) -> Result<Flow> {
        if !flow.grows {
            return Err(
                SqlError::new("a relation that loses rows has no _time").help("make a stream of it with ISTREAM(…)")
            );
        }
        self.needs(Timing::Ordered);
        flow.edge = self.add(Stateless::Stamp, [flow.edge], "each row's instant");
        let mut time =
            Column::from(Physical { text: hidden::TIME.into(), data_type: ColumnType::Timestamp.data_type() });
        time.stamp(flow.edge);
        flow.columns.push(time);
        Ok(flow)
    }

    /// Makes these its columns. What is pending is the caller's to mend.
    pub(super) fn projected(&mut self, flow: Flow, placed: Vec<Expr>) -> Result<Flow> {
        let layout = flow.layout();
        let expressions =
            placed.into_iter().map(|expr| self.compiler.compile_placed(expr, &layout)).collect::<Result<Vec<_>>>()?;
        if expressions.iter().map(Expression::as_column).eq((0..flow.columns.len()).map(Some)) {
            return Ok(flow);
        }
        let columns = expressions.iter().map(|expression| flow.column_of(expression)).collect();
        let promised = flow.promised.projected(&expressions);
        Ok(Flow { columns, promised, ..self.step(flow, Step::Project(expressions)) })
    }

    pub(super) fn picked(&mut self, flow: Flow, columns: impl IntoIterator<Item = usize>) -> Result<Flow> {
        self.projected(flow, columns.into_iter().map(placed_column).collect())
    }

    pub(super) fn filter(&mut self, filter: &Filter, need: Need) -> Result<Flow> {
        let flow = self.input(&filter.input, need)?;
        let layout = flow.layout();
        let conditions = split_conjunction(&filter.predicate).into_iter();
        let placed =
            conditions.map(|condition| layout.place(condition, filter.input.schema())).collect::<Result<Vec<_>>>()?;
        self.filtered(flow, &placed)
    }

    pub(super) fn filtered(&mut self, flow: Flow, placed: &[Expr]) -> Result<Flow> {
        let filters = self.compiler.filters(placed, &flow.layout())?;
        Ok(filters.into_iter().fold(flow, |flow, filter| self.step(flow, filter)))
    }

    pub(super) fn unnest(&mut self, unnest: &Unnest, need: Need) -> Result<Flow> {
        let (lists, mut flow) = (unnested_columns(unnest)?, self.input(&unnest.input, need)?);
        for (&column, field) in
            unnest.dependency_indices.iter().zip(unnest.schema.fields()).filter(|(column, _)| lists.contains(column))
        {
            let text = format!("unnest({})", flow.columns[column].physical.text);
            flow.columns[column] = Physical { text, data_type: field.data_type().clone() }.into();
        }
        flow.promised = flow.promised.moved(|column| if lists.contains(&column) { Vec::new() } else { vec![column] });
        let flow = self.step(flow, Step::Unnest(lists));
        self.picked(flow, unnest.dependency_indices.iter().copied())
    }
}
