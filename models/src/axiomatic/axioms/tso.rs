//! Total store order. Every atomic is locked, `fence.sc` and barriers empty the store buffer,
//! and other fences, orders and scopes make no difference.

use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::Execution;

pub(super) fn axioms(execution: &Execution, require: &mut impl AxiomVisitor) -> Option<()> {
    let (graph, rf, co) = (execution.graph, &execution.rf, &execution.co);
    let (po, fr) = (&graph.po, &execution.fr());
    let bar = &execution.barrier.then(po);
    let rfe = &(*rf - *po);

    let ordered = graph.reads | graph.writes | graph.sc_fences | graph.barriers;
    let buffered = po.restricted(graph.writes & !graph.atomic, graph.reads & !graph.atomic);
    let ppo = &(po.restricted(ordered, ordered) - buffered);

    require.sc_per_location(graph, [rf, co, fr])?;
    require.atomicity(graph, co, fr)?;
    require.acyclic(
        "Global order",
        &[
            ("ppo", ppo),
            ("rfe", rfe),
            ("co", co),
            ("fr", fr),
            ("bar", bar),
        ],
    )
}
