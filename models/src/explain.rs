//! Why a model forbids an outcome: the axiom that its execution breaks, and the cycle.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cohesim_protocols::Order;
use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graphmap::DiGraphMap;

use crate::axioms::{Judge, Named, Quiet, ptx};
use crate::graph::{Execution, Graph, Values};
use crate::inquiry::Inquiry;
use crate::judge::{FinalStates, finished};
use crate::limits::Budget;
use crate::path::Action;
use crate::relation::members;
use crate::search::{Kind, Program, Stop, found};
use crate::spelling::{ORDERS, SCOPES};
use crate::{Condition, Incomplete, Limits, Model, Outcome, Quantifier, Test};

const MAX_EXPLANATIONS: usize = 8;

/// An execution that a model forbids. Of those with its outcome, it passes the most axioms.
///
/// It prints as text, and [`Explanation::to_svg`] draws it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The model that forbids it.
    pub model: Model,
    /// The outcome in herd7's spelling.
    pub outcome: String,
    /// The name of the axiom that is broken.
    pub axiom: &'static str,
    /// The axiom, such as `irreflexive(cause ; fr)`.
    pub definition: String,
    /// Each edge starts where the one before it ends.
    pub cycle: Vec<Edge>,
    /// Each event's thread, unless it is an initial write, and its description.
    pub(crate) events: Vec<(Option<usize>, String)>,
    pub(crate) threads: Vec<String>,
    pub(crate) reads_from: Vec<(usize, usize)>,
}

/// A step of a cycle, between two events that [`Explanation::event_name`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// Where it starts.
    pub from: usize,
    /// Its relation's name, such as `po` or `fr`.
    pub relation: &'static str,
    /// Where it ends.
    pub to: usize,
}

/// The result of [`Model::explain`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanations {
    /// In the order of their outcomes.
    pub found: Vec<Explanation>,
    /// If set, there may be more outcomes to explain. Those that were found are right all the same.
    pub incomplete: Option<Incomplete>,
}

impl Model {
    /// Explains the forbidden outcomes that the test asks about, eight at most: those that satisfy
    /// its condition, or under `forall` violate it. An outcome that no choice of sources for the
    /// reads could give is forbidden by no axiom, and is left out.
    #[doc(hidden)]
    pub fn explain(self, test: &Test, limits: Limits) -> Explanations {
        let asked = match test.quantifier {
            Quantifier::ForAll => Condition::Not(Box::new(test.condition.clone())),
            _ => test.condition.clone(),
        };
        match self.allowed(test, limits) {
            Ok(allowed) => self.explain_where(test, &asked, allowed, limits),
            Err(limit) => Explanations {
                found: Vec::new(),
                incomplete: Some(limit),
            },
        }
    }

    /// Explains one outcome, or gives `None` if it is allowed or no execution has it.
    #[doc(hidden)]
    pub fn explain_outcome(
        self,
        test: &Test,
        outcome: &Outcome,
        limits: Limits,
    ) -> Result<Option<Explanation>, Incomplete> {
        if self.allows(test, outcome, limits)? {
            return Ok(None);
        }
        let mut all = self.explain_where(test, &outcome.to_condition(), BTreeSet::new(), limits);
        match (all.found.pop(), all.incomplete) {
            (None, Some(limit)) => Err(limit),
            (explanation, _) => Ok(explanation),
        }
    }

    /// Searches under all the axioms but the last, then under one fewer, and so on. So the first
    /// execution with each outcome is one that passes the most.
    fn explain_where(
        self,
        test: &Test,
        asked: &Condition,
        allowed: BTreeSet<Outcome>,
        limits: Limits,
    ) -> Explanations {
        let inquiry = Inquiry {
            states: FinalStates::new(test),
            axioms: Cell::new(0),
            wants_thin_air: Cell::new(!allowed.iter().any(|outcome| outcome.satisfies(asked))),
            known: RefCell::new(allowed),
        };
        // Values out of thin air make no outcome, and are shown only for want of one.
        let (mut explained, mut thin_air) = (BTreeMap::new(), None);
        let mut consider = |execution: &Execution, values: &Values, budget: &mut Budget| {
            if members(execution.graph.reads).any(|read| values.of_event(read).is_none()) {
                if inquiry.wants_thin_air.replace(false) {
                    thin_air = self.blame(execution, values, "A value out of thin air".to_owned());
                }
                return Ok(());
            }
            inquiry.states.each(execution, values, budget, |state| {
                let outcome = state.outcome(&inquiry.states.observed);
                if asked.holds(state)
                    && !inquiry.known.borrow().contains(&outcome)
                    && let Some(explanation) = self.blame(execution, values, test.spell(&outcome))
                {
                    inquiry.wants_thin_air.set(false);
                    inquiry.known.borrow_mut().insert(outcome.clone());
                    explained.insert(outcome, explanation);
                }
                match explained.len() {
                    MAX_EXPLANATIONS => Err(Stop::Found),
                    _ => Ok(()),
                }
            })
        };
        let mut budget = Budget::new(limits);
        let searched = Program::new(test, self, 0, &mut budget).and_then(|program| {
            found((0..self.axiom_count(test)?).rev().try_for_each(|axioms| {
                inquiry.axioms.set(axioms);
                let kind = Kind::Candidates(&inquiry);
                program.search(kind, finished, Some(asked), &mut budget, &mut consider)
            }))
        });
        Explanations {
            found: match explained.is_empty() {
                true => Vec::from_iter(thin_air),
                false => explained.into_values().collect(),
            },
            incomplete: searched.err(),
        }
    }

    /// An execution with no events passes them all.
    fn axiom_count(self, test: &Test) -> Result<usize, Incomplete> {
        let graph = Graph::new(test, &[])?;
        Ok(Critic::of(self, &Execution::new(&graph)).passed)
    }

    /// The first axiom that an execution breaks, if any.
    fn blame(self, execution: &Execution, values: &Values, outcome: String) -> Option<Explanation> {
        let (axiom, definition, cycle) = Critic::of(self, execution).broken?;
        let test = execution.graph.test;
        Some(Explanation {
            model: self,
            outcome,
            axiom,
            definition,
            cycle,
            events: (0..execution.graph.size())
                .map(|event| describe(execution, values, event))
                .collect(),
            threads: (0..test.threads.len())
                .map(|thread| test.spell_thread(thread))
                .collect(),
            reads_from: execution.rf.pairs().collect(),
        })
    }
}

fn describe(execution: &Execution, values: &Values, index: usize) -> (Option<usize>, String) {
    let graph = execution.graph;
    let (thread, event) = graph.events[index];
    let order = match (event.order, event.action) {
        (Order::AcqRel, Action::Read(..)) => Order::Acquire,
        (Order::AcqRel, Action::Write(..)) => Order::Release,
        (Order::Release, Action::Read(..)) | (Order::Acquire, Action::Write(..)) => Order::Relaxed,
        (order, _) => order,
    };
    let how = match order {
        Order::Weak => String::new(),
        _ => format!(".{}.{}", ORDERS.write(order), SCOPES.write(event.scope)),
    };
    let value = values
        .of_event(index)
        .map_or("?".to_owned(), |value| value.to_string());
    let text = match event.action {
        Action::Read(location, _) => {
            format!("R{how} {}={value}", graph.test.locations[location.0].name)
        }
        Action::Write(location, _) => {
            format!("W{how} {}={value}", graph.test.locations[location.0].name)
        }
        Action::Fence => format!("F{how}"),
        Action::Barrier(barrier) => format!("Barrier {}", barrier.instance),
    };
    (thread, text)
}

/// A judge that keeps the first broken axiom and its shortest cycle.
struct Critic<'e> {
    execution: &'e Execution<'e>,
    passed: usize,
    broken: Option<(&'static str, String, Vec<Edge>)>,
}

/// A move of an automaton over relations: from a stage, along a relation, to a stage.
type Move<'r> = (usize, Named<'r>, usize);

impl Judge for Critic<'_> {
    fn acyclic(&mut self, axiom: &'static str, union: &[Named]) -> Option<()> {
        let moves = union
            .iter()
            .flat_map(|&named| [(0, named, 1), (1, named, 1)])
            .collect_vec();
        let definition = format!(
            "acyclic({})",
            union.iter().map(|named| named.0).format(" | ")
        );
        self.hear(Quiet.acyclic(axiom, union), axiom, definition, &moves, 1)
    }

    fn irreflexive(&mut self, axiom: &'static str, sequence: &[Named]) -> Option<()> {
        let moves = sequence
            .iter()
            .enumerate()
            .map(|(stage, &named)| (stage, named, stage + 1))
            .collect_vec();
        let definition = format!(
            "irreflexive({})",
            sequence.iter().map(|named| named.0).format(" ; ")
        );
        self.hear(
            Quiet.irreflexive(axiom, sequence),
            axiom,
            definition,
            &moves,
            sequence.len(),
        )
    }
}

impl<'e> Critic<'e> {
    fn of(model: Model, execution: &'e Execution<'e>) -> Self {
        let mut critic = Self {
            execution,
            passed: 0,
            broken: None,
        };
        model.check(execution, &mut critic);
        critic
    }

    fn hear(
        &mut self,
        holds: Option<()>,
        axiom: &'static str,
        definition: String,
        moves: &[Move],
        last: usize,
    ) -> Option<()> {
        if holds.is_some() {
            self.passed += 1;
            return holds;
        }
        let stages = stages(moves);
        let cycles = (0..self.execution.graph.size())
            .filter_map(|event| shortest(&stages, (event, 0), (event, last)));
        let cycle = cycles
            .min_by_key(Vec::len)?
            .into_iter()
            .flat_map(|edge| self.spell_out(edge))
            .collect();
        self.broken = Some((axiom, definition, cycle));
        None
    }

    /// Replaces a step of `cause` by the steps that make it.
    fn spell_out(&self, edge: Edge) -> Vec<Edge> {
        if edge.relation != "cause" {
            return vec![edge];
        }
        let Execution {
            graph, sc, barrier, ..
        } = self.execution;
        let ptx::Causality { obs, sw, .. } = &ptx::causality(self.execution);
        let (po, po_loc) = (("po", &graph.po), graph.po_loc());
        let [start, observed, unsynchronised, done, waiting] = [0, 1, 2, 3, 5];
        let mut moves = vec![
            (start, ("obs", obs), observed),
            (start, po, unsynchronised),
            (observed, po, unsynchronised),
            (observed, ("po-loc", &po_loc), 4),
            (done, po, done),
            (waiting, po, done),
        ];
        for stage in [start, observed, unsynchronised, done] {
            moves.extend([("sw", sw), ("sc", sc)].map(|named| (stage, named, done)));
            moves.push((stage, ("bar", barrier), waiting));
        }
        let stages = stages(&moves);
        [done, 4]
            .into_iter()
            .filter_map(|last| shortest(&stages, (edge.from, start), (edge.to, last)))
            .min_by_key(Vec::len)
            .unwrap_or(vec![edge])
    }
}

/// Nodes are (event, stage).
type Stages = DiGraphMap<(usize, usize), &'static str>;

fn stages(moves: &[Move]) -> Stages {
    let edges = moves.iter().flat_map(|&(from, (name, relation), to)| {
        relation
            .pairs()
            .map(move |(a, b)| ((a, from), (b, to), name))
    });
    edges.collect()
}

fn shortest(stages: &Stages, from: (usize, usize), to: (usize, usize)) -> Option<Vec<Edge>> {
    let (_, nodes) = astar(stages, from, |node| node == to, |_| 1, |_| 0)?;
    Some(
        nodes
            .into_iter()
            .tuple_windows()
            .map(|(a, b)| Edge {
                from: a.0,
                relation: stages[(a, b)],
                to: b.0,
            })
            .collect(),
    )
}

impl Explanation {
    /// An end of an [`Edge`] with its thread, such as `P1: R.acquire.gpu y=1`.
    pub fn event_name(&self, event: usize) -> String {
        match &self.events[event] {
            (Some(thread), text) => format!("P{thread}: {text}"),
            (None, text) => format!("init: {text}"),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} is forbidden under {} by {}: {}",
            self.outcome, self.model, self.axiom, self.definition
        )?;
        let name = |event| self.event_name(event);
        let width = self
            .cycle
            .iter()
            .map(|edge| name(edge.from).len())
            .max()
            .unwrap_or(0);
        self.cycle.iter().try_for_each(|edge| {
            writeln!(
                out,
                "  {:width$}  {:^10}  {}",
                name(edge.from),
                format!("-{}->", edge.relation),
                name(edge.to)
            )
        })
    }
}
