//! A plan in words, for `EXPLAIN`.

mod analysis;
mod chain;

pub(crate) use self::analysis::Analysis;
pub use self::chain::{grouping_detail, listed, ordering_detail, step_detail};
use self::chain::{origin_lines, stage_line, worker_lines};
use crate::circuit::Kind;
use crate::{Circuit, Cut, Edge, Input, Local, Manner, Plan, Scope, Stage};

/// One operator: its half, its name, and what it does in this plan.
pub struct Line {
    pub half: &'static str,
    pub operator: &'static str,
    pub detail: String,
    gauge: Option<Gauge>,
}

/// Where an operator's meter is.
#[derive(Clone, Copy)]
enum Gauge {
    /// A branch's section, and a place among its meters.
    Worker(Option<u8>, usize),
    Node(usize),
    /// What the master's own chain starts from, and then each stage.
    Chain(usize),
}

fn on_master((operator, detail): (&'static str, String), gauge: Option<Gauge>) -> Line {
    Line { half: "master", operator, detail, gauge }
}

impl Plan {
    /// Each operator, after those that it reads. If it `follows`, a warning comes last for state that has no bound.
    pub fn explain(&self, follows: bool) -> Vec<Line> {
        let mut lines = self.input_lines(&self.input);
        if let Some(last) = lines.last_mut().filter(|_| !matches!(self.input, Input::Circuit(_))) {
            last.gauge = Some(Gauge::Chain(0));
        }
        let stages = self.stages.iter().zip(1..);
        lines
            .extend(stages.filter_map(|(stage, place)| Some(on_master(stage_line(stage)?, Some(Gauge::Chain(place))))));
        lines.push(on_master(("output", listed(self.schema.fields().iter().map(|field| field.name()))), None));
        let warning = |what| on_master(("warning", format!("state has no bound: {what}")), None);
        let hoards = self.local().into_iter().flat_map(|local| local.plan.hoards()).chain(self.hoards());
        lines.extend(hoards.filter(|_| follows).map(warning));
        lines
    }

    fn input_lines(&self, input: &Input) -> Vec<Line> {
        match input {
            Input::Constant(rows) => vec![on_master(("values", format!("{} rows", rows.num_rows())), None)],
            Input::Branch(branch) => {
                let worker = self.half.iter().flat_map(|half| worker_lines(half, branch));
                let worker = worker.map(|((operator, detail), meter)| Line {
                    half: "worker",
                    operator,
                    detail,
                    gauge: meter.map(|meter| Gauge::Worker(branch.section, meter)),
                });
                let mut lines: Vec<Line> = worker.collect();
                if let Some(Local { plan, .. }) = self.local() {
                    let on_hosts = plan.input_lines(&plan.input).into_iter();
                    lines.splice(..1, on_hosts.map(|line| Line { half: "worker", gauge: None, ..line }));
                }
                lines.extend(origin_lines(branch).into_iter().map(|line| on_master(line, None)));
                lines
            }
            Input::Circuit(circuit) => self.circuit_lines(circuit),
        }
    }

    fn circuit_lines(&self, circuit: &Circuit) -> Vec<Line> {
        let mut lines = Vec::new();
        for (number, node) in circuit.nodes.iter().enumerate() {
            match &node.op.0 {
                Kind::Source(source) => {
                    lines.extend(self.input_lines(&source.input));
                    lines.extend(source.stages.iter().filter_map(stage_line).map(|line| on_master(line, None)));
                }
                Kind::Operator(blueprint) => lines.push(on_master((blueprint.names().0, node.detail.clone()), None)),
            }
            let Some(line) = lines.last_mut() else { continue };
            let name = |edge: &Edge| match edge.port / 2 {
                0 => format!("#{}", edge.node + 1),
                stub => format!("#{}.{}", edge.node + 1, stub + 1),
            };
            let inputs = if node.inputs.is_empty() {
                String::new()
            } else {
                format!(" from {}", listed(node.inputs.iter().map(name)))
            };
            let readers = circuit
                .nodes
                .iter()
                .flat_map(|reader| &reader.inputs)
                .filter(|edge| edge.node == number && edge.port % 2 == 0)
                .count();
            let shared = if readers > 1 { format!("; shared by {readers} readers") } else { String::new() };
            let separator = if line.detail.is_empty() { "" } else { ": " };
            line.detail = format!("#{}{inputs}{separator}{}{shared}", number + 1, line.detail);
            line.gauge = Some(Gauge::Node(number));
        }
        lines
    }

    fn hoards(&self) -> Vec<String> {
        const ADVICE: &str = "; a window would bound it, or a promise about the stream";
        match &self.input {
            Input::Circuit(circuit) => {
                let nodes = circuit.nodes.iter().zip(1..);
                nodes
                    .filter_map(|(node, number)| Some(format!("#{number} keeps {}{ADVICE}", node.hoards.as_ref()?)))
                    .collect()
            }
            Input::Branch(branch) if self.manner() == Manner::Relation => {
                let sorts_all = self.stages.iter().any(|stage| matches!(stage, Stage::Sort(_, Scope::Whole)));
                let kept = match &branch.cut {
                    Cut::Groups(grouping) if grouping.paned && sorts_all => Some("every window"),
                    Cut::Groups(grouping) if grouping.paned || !grouping.keys.is_empty() => Some("every group"),
                    Cut::Groups(grouping) => (!grouping.folds().is_empty()).then_some("every distinct value"),
                    Cut::Sorted(ordering) if ordering.limit.is_some() => None,
                    _ => Some("every row"),
                };
                kept.into_iter().map(|kept| format!("the master keeps {kept}{ADVICE}")).collect()
            }
            _ => Vec::new(),
        }
    }
}
