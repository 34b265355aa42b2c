//! The scoped memory model of PTX ISA 9.1, chapter 8, for the generic proxy. It is the model of
//! PTX 6.0 with cluster scope, one-sided fences, and reductions that acquire nothing (8.11.1).
//! Threads on cores also keep total store order among themselves.

use super::tso;
use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::Execution;
use crate::axiomatic::execution::relation::Relation;

/// The causality order and its parts.
pub(crate) struct Causality {
    /// The observation order.
    pub obs: Relation,
    /// The synchronises-with relation, without the barriers.
    pub sw: Relation,
    pub cause: Relation,
}

pub(crate) fn causality(execution: &Execution) -> Causality {
    let (graph, rf, sc) = (execution.graph, execution.rf, execution.sc);
    let (po, po_loc) = (graph.po, graph.po_loc());
    let strong_reads = graph.strong & graph.reads & !graph.blind;
    let strong_writes = graph.strong & graph.writes;

    let observed = rf & graph.morally_strong;
    let obs = observed.then(
        &graph
            .rmw
            .then(&observed)
            .transitive_closure()
            .reflexive_closure(),
    );

    let release_pattern = po_loc
        .reflexive_closure()
        .restricted(graph.release & graph.writes, strong_writes)
        | po.restricted(graph.release & graph.fences, strong_writes);
    let acquire_pattern = po_loc
        .reflexive_closure()
        .restricted(strong_reads, graph.acquire & graph.reads)
        | po.restricted(strong_reads, graph.acquire & graph.fences);
    let sw = (release_pattern.then(&obs).then(&acquire_pattern) & graph.morally_strong) | sc;

    // A thread arrives at a barrier before it waits there, so its arrival passes on nothing that
    // it waits for.
    let step = sw.then(&po.reflexive_closure()) | execution.barrier.then(&po);
    let base = po.reflexive_closure().then(&step).transitive_closure();
    Causality {
        obs,
        sw,
        cause: base | obs.then(&(base | po_loc)),
    }
}

/// Gives the coherence order if the axioms hold. That order is partial, and more pairs could only
/// forbid more, so the least one is used: the chosen order of morally strong writes, and what
/// causality demands.
pub(super) fn axioms(execution: &Execution, require: &mut impl AxiomVisitor) -> Option<Relation> {
    let Execution { graph, rf, sc, .. } = execution;
    let cause = &causality(execution).cause;

    let caused_writes = (*cause & graph.same_location).restricted(graph.writes, graph.writes);
    require.acyclic(
        "Coherence",
        &[("co", &execution.co), ("cause", &caused_writes)],
    )?;

    let co = (execution.co | caused_writes).transitive_closure();
    let fr = rf.inverse().then(&co);
    let [strong_rf, strong_co, strong_fr] =
        &[*rf, co, fr].map(|relation| relation & graph.morally_strong);

    require.irreflexive("Fence-SC", &[("sc", sc), ("cause", cause)])?;
    require.atomicity(graph, strong_co, strong_fr)?;
    require.acyclic("No thin air", &[("rf", rf), ("dep", &graph.dependency)])?;
    require.sc_per_location(graph, [strong_rf, strong_co, strong_fr])?;
    require.irreflexive("Causality", &[("cause", cause), ("rf", rf)])?;
    require.irreflexive("Causality", &[("cause", cause), ("fr", &fr)])?;
    if graph.cores != 0 {
        tso::among_cores(execution, [co, fr], require)?;
    }
    Some(co)
}
