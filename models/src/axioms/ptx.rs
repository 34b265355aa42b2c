//! The scoped memory model of PTX 6.0.

use super::Judge;
use crate::graph::Execution;
use crate::relation::Relation;

/// The causality order and its parts.
pub(crate) struct Causality {
    pub obs: Relation,
    /// Without the barriers.
    pub sw: Relation,
    pub cause: Relation,
}

pub(crate) fn causality(execution: &Execution) -> Causality {
    let Execution {
        graph,
        rf,
        sc,
        barrier,
        ..
    } = *execution;
    let (po, po_loc) = (graph.po, graph.po_loc());
    let (strong_reads, strong_writes) = (graph.strong & graph.reads, graph.strong & graph.writes);

    let observed = rf & graph.morally_strong;
    let obs = observed.then(&graph.rmw.then(&observed).repeated().optional());

    let release_pattern = po_loc
        .optional()
        .between(graph.release & graph.writes, strong_writes)
        | po.between(graph.release & graph.fences, strong_writes);
    let acquire_pattern = po_loc
        .optional()
        .between(strong_reads, graph.acquire & graph.reads)
        | po.between(strong_reads, graph.acquire & graph.fences);
    let sw = (release_pattern.then(&obs).then(&acquire_pattern) & graph.morally_strong) | sc;

    // A thread arrives at a barrier before it waits there, so its arrival passes on nothing that
    // it waits for.
    let step = sw.then(&po.optional()) | barrier.then(&po);
    let base = po.optional().then(&step).repeated();
    Causality {
        obs,
        sw,
        cause: base | obs.then(&(base | po_loc)),
    }
}

/// Gives the coherence order. It is partial, and more pairs could only forbid more, so it is the
/// least that will do: the chosen order of morally strong writes, and what causality demands.
pub(super) fn axioms(execution: &Execution, require: &mut impl Judge) -> Option<Relation> {
    let Execution { graph, rf, sc, .. } = execution;
    let cause = &causality(execution).cause;

    let caused_writes = (*cause & graph.same_location).between(graph.writes, graph.writes);
    require.acyclic(
        "Coherence",
        &[("co", &execution.co), ("cause", &caused_writes)],
    )?;

    let co = (execution.co | caused_writes).repeated();
    let fr = rf.inverse().then(&co);
    let [strong_rf, strong_co, strong_fr] =
        &[*rf, co, fr].map(|relation| relation & graph.morally_strong);

    require.irreflexive("Fence-SC", &[("sc", sc), ("cause", cause)])?;
    require.irreflexive(
        "Atomicity",
        &[
            ("fr", strong_fr),
            ("co", strong_co),
            ("rmw^-1", &graph.rmw.inverse()),
        ],
    )?;
    require.acyclic("No thin air", &[("rf", rf), ("dep", &graph.dependency)])?;
    require.acyclic(
        "SC per location",
        &[
            ("po-loc", &graph.po_loc()),
            ("rf", strong_rf),
            ("co", strong_co),
            ("fr", strong_fr),
        ],
    )?;
    require.irreflexive("Causality", &[("cause", cause), ("rf", rf)])?;
    require.irreflexive("Causality", &[("cause", cause), ("fr", &fr)])?;
    Some(co)
}
