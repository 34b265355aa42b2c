//! The two forms of axiom in herd's `cat` language, as a visitor that a model states its own to.

use crate::axiomatic::execution::graph::EventGraph;
use crate::axiomatic::execution::relation::Relation;

pub(crate) type NamedRelation<'r> = (&'static str, &'r Relation);

/// Visits a model's axioms in turn. `None` ends the visit, as when an axiom is broken.
pub(crate) trait AxiomVisitor {
    /// The union of the relations has no cycle.
    fn acyclic(&mut self, axiom: &'static str, union: &[NamedRelation]) -> Option<()>;
    /// The relations, one after another, never lead from an event back to it.
    fn irreflexive(&mut self, axiom: &'static str, sequence: &[NamedRelation]) -> Option<()>;

    /// The axiom of every model that no write comes between an atomic's read and its write.
    fn atomicity(&mut self, graph: &EventGraph, co: &Relation, fr: &Relation) -> Option<()> {
        let rmw = &graph.rmw.inverse();
        self.irreflexive("Atomicity", &[("fr", fr), ("co", co), ("rmw^-1", rmw)])
    }

    /// The axiom of the weak models that the accesses to each location are sequentially consistent.
    fn sc_per_location(&mut self, graph: &EventGraph, [rf, co, fr]: [&Relation; 3]) -> Option<()> {
        let po_loc = &graph.po_loc();
        let union = [("po-loc", po_loc), ("rf", rf), ("co", co), ("fr", fr)];
        self.acyclic("SC per location", &union)
    }
}

/// A visitor that only checks that every axiom holds.
pub(crate) struct AllAxioms;

impl AxiomVisitor for AllAxioms {
    fn acyclic(&mut self, _: &'static str, union: &[NamedRelation]) -> Option<()> {
        let union = union.iter().map(|it| *it.1).reduce(|a, b| a | b)?;
        union.is_acyclic().then_some(())
    }

    fn irreflexive(&mut self, _: &'static str, sequence: &[NamedRelation]) -> Option<()> {
        let composed = sequence.iter().map(|it| *it.1).reduce(|a, b| a.then(&b))?;
        composed.is_irreflexive().then_some(())
    }
}
