//! Total store order. Every atomic is locked, `fence.sc` and barriers empty the store buffer,
//! and other fences, orders and scopes make no difference.

use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::Execution;

pub(super) fn axioms(execution: &Execution, require: &mut impl AxiomVisitor) -> Option<()> {
    let (graph, rf, co) = (execution.graph, &execution.rf, &execution.co);
    let (po, po_loc, fr) = (&graph.po, &graph.po_loc(), &execution.fr());
    let bar = &execution.barrier.then(po);
    let rfe = &(*rf - *po);

    let ordered = graph.reads | graph.writes | graph.sc_fences | graph.barriers;
    let buffered = po.restricted(graph.writes & !graph.atomic, graph.reads & !graph.atomic);
    let ppo = &(po.restricted(ordered, ordered) - buffered);

    require.acyclic(
        "SC per location",
        &[("po-loc", po_loc), ("rf", rf), ("co", co), ("fr", fr)],
    )?;
    require.irreflexive(
        "Atomicity",
        &[("fr", fr), ("co", co), ("rmw^-1", &graph.rmw.inverse())],
    )?;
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
