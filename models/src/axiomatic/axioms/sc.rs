//! Sequential consistency. Orders, scopes and fences make no difference.

use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::Execution;

pub(super) fn axioms(execution: &Execution, require: &mut impl AxiomVisitor) -> Option<()> {
    let (graph, rf, co) = (execution.graph, &execution.rf, &execution.co);
    let (po, fr) = (&graph.po, &execution.fr());
    let bar = &execution.barrier.then(po);

    require.atomicity(graph, co, fr)?;
    let union = [("po", po), ("rf", rf), ("co", co), ("fr", fr), ("bar", bar)];
    require.acyclic("Sequential consistency", &union)
}
