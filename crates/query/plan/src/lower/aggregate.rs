//! Lowers `GROUP BY`, and turns panes into windows.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::DFSchema;
use datafusion_expr::utils::grouping_set_to_exprlist;
use datafusion_expr::{Aggregate, Expr};
use headwater_engine::{Call, Cut, Expression, Grouping, Scope, Stage, Step};

use super::call::count_rows;
use super::halves::Rows;
use super::layout::{DependsOn, Layout, Physical, Slot, columns_read, placed_column};
use super::provenance::Provenance;
use super::{Above, Lowering, Result};
use crate::bind::AGGREGATES;

pub(super) fn is_marker(key: &Expr) -> bool {
    key.as_literal().and_then(|text| text.try_as_str()?) == Some(AGGREGATES)
}

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate) -> Result<()> {
        self.lower(&aggregate.input, Above::REORDERS)?;
        let (schema, calls) = (aggregate.input.schema(), &aggregate.aggr_expr);
        // Equal keys have one column between them.
        let mut keys: Vec<Expr> = grouping_set_to_exprlist(&aggregate.group_expr)?.into_iter().cloned().collect();
        let marker = keys.pop_if(|key| is_marker(key));
        let depends: Vec<DependsOn> = keys.iter().map(|key| self.layout.depends(key, schema)).collect();
        let bounds: Vec<_> = keys.iter().map(|key| self.layout.bound(key, schema)).collect();
        let by_window = bounds.iter().any(Option::is_some);
        // A pane's grouping with no keys of its own can give a row for an empty window, which only aggregates may.
        let only_window_keys = depends.iter().all(|on| *on == DependsOn::Window);
        let merges_by_pane = self.halves.scope(by_window) == Scope::Window
            && (marker.is_some() || !only_window_keys || !self.halves.bracketed)
            && !depends.contains(&DependsOn::Both)
            && calls.iter().all(|call| self.layout.depends(call, schema) == DependsOn::Row);
        if !merges_by_pane {
            self.leave_panes(Some(&[&keys[..], &calls[..]].concat()), schema, Above::REORDERS)?;
        }

        // Under a bracket window, an aggregate without keys of its own has a row for every window, empty ones too.
        let scope = self.halves.scope(by_window);
        let every_window = marker.is_some() && only_window_keys;
        let in_panes = matches!(self.halves.rows, Rows::InPanes(_));
        let from_window = |place: usize| (in_panes || every_window) && depends[place] == DependsOn::Window;
        let own_keys = (0..keys.len()).filter(|&place| !from_window(place));
        let own_keys = own_keys
            .map(|place| self.compiler.compile(&keys[place], schema, &self.layout))
            .collect::<Result<Vec<_>>>()?;
        let own_count = own_keys.len();
        let calls = calls.iter().map(|call| self.call(call, schema)).collect::<Result<Vec<_>>>()?;
        let call_count = calls.len();
        let input_slots = self.layout.slots.clone();
        self.group(own_keys, calls, scope)?;
        if let (true, Some(windowing)) = (every_window, &mut self.halves.windowing) {
            windowing.every_window = true;
        }
        if let (Rows::InWindows(window), true) = (self.halves.rows, every_window && !in_panes) {
            self.halves.step(Step::Bounds(window));
            self.layout.prepend(&Physical::bounds(), 0);
        }

        let mut of_window = Layout { columns: self.layout.columns.clone(), slots: input_slots };
        of_window.find_bounds_in_front();
        let mut results = self.layout.columns.len() - own_count - call_count..self.layout.columns.len();
        let mut placed = Vec::new();
        for (place, key) in keys.iter().enumerate() {
            placed.extend(if from_window(place) {
                Some(of_window.place(key, schema)?)
            } else {
                results.next().map(placed_column)
            });
        }
        placed.extend(results.map(placed_column));
        self.project_placed(placed)?;
        let bound = |column: usize| bounds.get(column).copied().flatten().filter(|_| scope == Scope::Window);
        self.layout.slots =
            (0..keys.len() + call_count).map(|column| Slot { column: Some(column), bound: bound(column) }).collect();
        if marker.is_some() {
            self.layout.slots.insert(keys.len(), Slot { column: None, bound: None });
        }
        Ok(())
    }

    /// Adds a grouping, as the cut if there is none yet. Its columns are the keys and then the calls, after the
    /// window's bounds if the rows were in panes.
    fn group(&mut self, keys: Vec<Expression>, calls: Vec<(Call, DataType)>, scope: Scope) -> Result<()> {
        let in_panes = matches!(self.halves.rows, Rows::InPanes(_));
        let mut columns = if in_panes { Physical::bounds().to_vec() } else { Vec::new() };
        columns.extend(keys.iter().map(Physical::of));
        columns.extend(
            calls.iter().map(|(call, data_type)| Physical { text: call.text.clone(), data_type: data_type.clone() }),
        );
        let slides = matches!(self.halves.rows, Rows::InPanes(window) if window.overlaps());
        self.provenance = (slides && !keys.is_empty()).then(|| Provenance::of_window_output(&columns));
        let calls = calls.into_iter().map(|(call, _)| call).collect();
        let grouping = Arc::new(Grouping::new(keys, calls, in_panes, self.compiler.faults.clone())?);
        match self.halves.on_workers() {
            true => self.halves.cut(Cut::Groups(grouping)),
            false => self.halves.stage(Stage::Aggregate(grouping, scope)),
        }
        self.layout = Layout::plain(columns);
        Ok(())
    }

    /// Gives each row its window's bounds as columns, for an operator that cannot work on panes. Of the other
    /// columns, only those of `needed` need survive, if it is given.
    pub(super) fn leave_panes(&mut self, needed: Option<&[Expr]>, schema: &DFSchema, above: Above) -> Result<()> {
        let Rows::InPanes(window) = self.halves.rows else { return Ok(()) };
        if !window.overlaps() && !self.halves.bracketed && above.reorders {
            // A row is in one window, and nothing above needs windows in order: the bounds are just two more columns.
            self.halves.step(Step::PaneBounds(window));
            self.halves.rows = Rows::Plain;
            self.layout.prepend(&Physical::bounds(), 1);
            self.layout.find_bounds_in_front();
            return Ok(());
        }
        // Otherwise each pane travels as a bag: its distinct rows, each with a count.
        let mut slots = self.layout.slots.clone();
        let used = needed.map_or_else(|| (0..slots.len()).collect(), |exprs| columns_read(exprs, schema));
        let mut keys = Vec::new();
        for (index, slot) in slots.iter_mut().enumerate() {
            let column = slot.column.filter(|_| used.contains(&index));
            slot.column = column.map(|_| Physical::bounds().len() + keys.len());
            keys.extend(column.map(|column| self.layout.column(column)));
        }
        self.group(keys, vec![(count_rows()?, DataType::Int64)], Scope::Window)?;
        self.halves.step(Step::Weigh);
        self.layout.columns.pop();
        self.layout.slots = slots;
        self.layout.find_bounds_in_front();
        Ok(())
    }
}
