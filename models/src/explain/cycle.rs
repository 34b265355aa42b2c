//! The shortest cycle that breaks an axiom, as a shortest path in the product of the execution
//! graph with a finite automaton for the axiom's relations.

use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graphmap::DiGraphMap;

use super::explanation::Edge;
use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::axioms::ptx::{Causality, causality};
use crate::axiomatic::axioms::visitor::{AllAxioms, AxiomVisitor, NamedRelation};
use crate::axiomatic::execution::graph::Execution;

/// A visitor that keeps the first broken axiom and its shortest cycle.
pub(super) struct CycleFinder<'e> {
    execution: &'e Execution<'e>,
    /// How many axioms have held.
    pub passed: usize,
    /// The broken axiom's name, its definition and its cycle.
    pub broken: Option<(&'static str, String, Vec<Edge>)>,
}

/// A transition of the automaton: from a state, along a relation, to a state.
type Transition<'r> = (usize, NamedRelation<'r>, usize);

impl AxiomVisitor for CycleFinder<'_> {
    fn acyclic(&mut self, axiom: &'static str, union: &[NamedRelation]) -> Option<()> {
        let transitions = union.iter().flat_map(|&it| [(0, it, 1), (1, it, 1)]);
        let definition = format!("acyclic({})", union.iter().map(|it| it.0).format(" | "));
        let holds = AllAxioms.acyclic(axiom, union);
        self.visit(holds, axiom, definition, &transitions.collect_vec(), 1)
    }

    fn irreflexive(&mut self, axiom: &'static str, sequence: &[NamedRelation]) -> Option<()> {
        let transitions = (0..).zip(sequence).map(|(from, &it)| (from, it, from + 1));
        let (names, last) = (sequence.iter().map(|it| it.0), sequence.len());
        let definition = format!("irreflexive({})", names.format(" ; "));
        let holds = AllAxioms.irreflexive(axiom, sequence);
        self.visit(holds, axiom, definition, &transitions.collect_vec(), last)
    }
}

impl<'e> CycleFinder<'e> {
    pub fn of(model: Model, execution: &'e Execution<'e>) -> Self {
        let mut finder = Self {
            execution,
            passed: 0,
            broken: None,
        };
        model.check(execution, &mut finder);
        finder
    }

    /// Notes an axiom. If it is broken, finds a cycle that takes the automaton from state 0 to
    /// `last`.
    fn visit(
        &mut self,
        holds: Option<()>,
        axiom: &'static str,
        definition: String,
        transitions: &[Transition],
        last: usize,
    ) -> Option<()> {
        if holds.is_some() {
            self.passed += 1;
            return holds;
        }
        let product = product(transitions);
        let cycles = (0..self.execution.graph.size())
            .filter_map(|event| shortest_path(&product, (event, 0), (event, last)));
        let cycle = cycles
            .min_by_key(Vec::len)?
            .into_iter()
            .flat_map(|edge| self.expand_cause(edge))
            .collect();
        self.broken = Some((axiom, definition, cycle));
        None
    }

    /// Replaces a step of `cause` by the steps that make it.
    fn expand_cause(&self, edge: Edge) -> Vec<Edge> {
        if edge.relation != "cause" {
            return vec![edge];
        }
        let Execution {
            graph, sc, barrier, ..
        } = self.execution;
        let Causality { obs, sw, .. } = &causality(self.execution);
        let (po, po_loc) = (("po", &graph.po), graph.po_loc());
        let [
            start,
            observed,
            unsynchronised,
            done,
            same_location,
            waiting,
        ] = [0, 1, 2, 3, 4, 5];
        let mut transitions = vec![
            (start, ("obs", obs), observed),
            (start, po, unsynchronised),
            (observed, po, unsynchronised),
            (observed, ("po-loc", &po_loc), same_location),
            (done, po, done),
            (waiting, po, done),
        ];
        for state in [start, observed, unsynchronised, done] {
            transitions.extend([("sw", sw), ("sc", sc)].map(|named| (state, named, done)));
            transitions.push((state, ("bar", barrier), waiting));
        }
        let product = product(&transitions);
        [done, same_location]
            .into_iter()
            .filter_map(|last| shortest_path(&product, (edge.from, start), (edge.to, last)))
            .min_by_key(Vec::len)
            .unwrap_or(vec![edge])
    }
}

/// Each node is an event with a state of the automaton.
type Product = DiGraphMap<(usize, usize), &'static str>;

fn product(transitions: &[Transition]) -> Product {
    let edges = transitions
        .iter()
        .flat_map(|&(from, (name, relation), to)| {
            relation
                .pairs()
                .map(move |(a, b)| ((a, from), (b, to), name))
        });
    edges.collect()
}

fn shortest_path(product: &Product, from: (usize, usize), to: (usize, usize)) -> Option<Vec<Edge>> {
    let (_, nodes) = astar(product, from, |node| node == to, |_| 1, |_| 0)?;
    let edges = nodes.into_iter().tuple_windows().map(|(a, b)| Edge {
        from: a.0,
        relation: product[(a, b)],
        to: b.0,
    });
    Some(edges.collect())
}
