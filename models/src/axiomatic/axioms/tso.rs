//! Total store order. Every atomic is locked, `fence.sc` and barriers empty the store buffer,
//! and other fences, orders and scopes make no difference.

use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::{EventGraph, Execution};
use crate::axiomatic::execution::relation::Relation;

/// Preserved program order: all of it, but from a store to a later load.
fn preserved(graph: &EventGraph) -> Relation {
    let ordered = graph.reads | graph.writes | graph.sc_fences | graph.barriers;
    let buffered = graph
        .po
        .restricted(graph.writes & !graph.atomic, graph.reads & !graph.atomic);
    graph.po.restricted(ordered, ordered) - buffered
}

/// The global order among the events of cores alone, which a model of GPUs adds to its own axioms.
pub(super) fn among_cores(
    execution: &Execution,
    [co, fr]: [Relation; 2],
    require: &mut impl AxiomVisitor,
) -> Option<()> {
    let graph = execution.graph;
    let [ppo, rfe, co, fr] = &[preserved(graph), execution.rf - graph.po, co, fr]
        .map(|it| it.restricted(graph.cores, graph.cores));
    require.acyclic(
        "Global order of cores",
        &[("ppo", ppo), ("rfe", rfe), ("co", co), ("fr", fr)],
    )
}

pub(super) fn axioms(execution: &Execution, require: &mut impl AxiomVisitor) -> Option<()> {
    let (graph, rf, co) = (execution.graph, &execution.rf, &execution.co);
    let (po, fr) = (&graph.po, &execution.fr());
    let bar = &execution.barrier.then(po);
    let rfe = &(*rf - *po);

    let ppo = &preserved(graph);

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
