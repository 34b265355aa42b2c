//! Total store order. Every atomic is locked, `fence.sc` and barriers empty the store buffer,
//! and other fences, orders and scopes make no difference.

use super::Judge;
use crate::graph::Execution;

pub(super) fn axioms(execution: &Execution, require: &mut impl Judge) -> Option<()> {
    let Execution {
        graph,
        rf,
        co,
        barrier,
        ..
    } = execution;
    let (po, fr) = (&graph.po, &execution.fr());
    let bar = &barrier.then(po);
    let rfe = &(*rf - *po);

    let ordered = graph.reads | graph.writes | graph.sc_fences | graph.barriers;
    let buffered = po.between(graph.writes & !graph.atomic, graph.reads & !graph.atomic);
    let ppo = &(po.between(ordered, ordered) - buffered);

    require.acyclic(
        "SC per location",
        &[
            ("po-loc", &graph.po_loc()),
            ("rf", rf),
            ("co", co),
            ("fr", fr),
        ],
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
