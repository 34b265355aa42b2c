//! Sequential consistency. Orders, scopes and fences make no difference.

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

    require.irreflexive(
        "Atomicity",
        &[("fr", fr), ("co", co), ("rmw^-1", &graph.rmw.inverse())],
    )?;
    require.acyclic(
        "Sequential consistency",
        &[("po", po), ("rf", rf), ("co", co), ("fr", fr), ("bar", bar)],
    )
}
