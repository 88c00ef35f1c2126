//! Scalar expressions. The planner supplies the computing; the engine only feeds it columns.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use headwater_model::{Example, Problem, Tally, lock};

use crate::{Error, Result, Train};

/// A function of some columns.
pub trait Compute: Send + Sync {
    fn compute(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef>;
}

/// A column of a train, or a function of some of them.
#[derive(Clone)]
pub struct Expression {
    text: String,
    data_type: DataType,
    inputs: Vec<usize>,
    /// Without one, the value is that of the only input.
    function: Option<Arc<dyn Compute>>,
}

impl Expression {
    pub fn column(text: String, data_type: DataType, index: usize) -> Self {
        Self { text, data_type, inputs: vec![index], function: None }
    }

    pub fn computed(text: String, data_type: DataType, inputs: Vec<usize>, function: Arc<dyn Compute>) -> Self {
        Self { text, data_type, inputs, function: Some(function) }
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The columns that it reads.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The column that it merely repeats, if it does.
    pub fn as_column(&self) -> Option<usize> {
        self.function.is_none().then(|| self.inputs[0])
    }

    pub(crate) fn evaluate(&self, train: &Train) -> Result<ArrayRef> {
        match &self.function {
            None => Ok(train.columns[self.inputs[0]].clone()),
            Some(function) => {
                function.compute(self.inputs.iter().map(|&index| train.columns[index].clone()).collect(), train.len)
            }
        }
    }

    pub(crate) fn test(&self, train: &Train) -> Result<BooleanArray> {
        let truth = self.evaluate(train)?.as_boolean_opt().cloned();
        truth.ok_or_else(|| Error::Function(format!("{self} is not a condition")))
    }
}

pub(crate) fn evaluate_all(expressions: &[Expression], train: &Train) -> Result<Vec<ArrayRef>> {
    expressions.iter().map(|expression| expression.evaluate(train)).collect()
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Where one plan's expressions and operators count what they could not compute. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Faults(Arc<Mutex<Tally>>);

impl Faults {
    pub fn note(&self, problem: Problem, count: u64, detail: impl FnOnce() -> String) {
        if count > 0 {
            let first = Example { detail: detail(), ..Example::default() };
            lock(&self.0).note(problem, count, first);
        }
    }

    pub(crate) fn absorb(&self, tally: Tally) {
        lock(&self.0).merge(tally);
    }

    pub(crate) fn note_value(&self, column: &str) {
        lock(&self.0).valued.insert(column.to_owned());
    }

    /// What has been counted since the last call.
    pub fn take(&self) -> Tally {
        std::mem::take(&mut lock(&self.0))
    }
}
