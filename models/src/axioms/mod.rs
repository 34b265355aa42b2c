//! The memory models. Each is a function that states its axioms to a [`Judge`].
//!
//! An axiom that part of an execution breaks stays broken, so the search asks after every choice.

pub(crate) mod ptx;
mod sc;
mod tso;

use std::fmt;
use std::str::FromStr;

use crate::graph::{Execution, Graph};
use crate::relation::Relation;

/// A memory model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Model {
    /// Sequential consistency.
    Sc,
    /// Total store order, as on x86.
    Tso,
    /// The scoped model of PTX 6.0.
    Ptx,
}

/// A name that is not a model's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no memory model `{0}`; choose sc, tso or ptx")]
pub struct UnknownModel(String);

pub(crate) type Named<'r> = (&'static str, &'r Relation);

/// Hears a model's axioms in turn. `None` means that one is broken.
pub(crate) trait Judge {
    /// The union of the relations has no cycle.
    fn acyclic(&mut self, axiom: &'static str, union: &[Named]) -> Option<()>;
    /// The relations, one after another, never lead from an event back to it.
    fn irreflexive(&mut self, axiom: &'static str, sequence: &[Named]) -> Option<()>;
}

/// A judge that only wants to know whether the axioms hold.
pub(crate) struct Quiet;

impl Judge for Quiet {
    fn acyclic(&mut self, _: &'static str, union: &[Named]) -> Option<()> {
        union
            .iter()
            .map(|&(_, relation)| *relation)
            .reduce(|a, b| a | b)?
            .is_acyclic()
            .then_some(())
    }

    fn irreflexive(&mut self, _: &'static str, sequence: &[Named]) -> Option<()> {
        sequence
            .iter()
            .map(|&(_, relation)| *relation)
            .reduce(|a, b| a.then(&b))?
            .is_irreflexive()
            .then_some(())
    }
}

impl Model {
    /// Every model, strongest first.
    pub const ALL: &[Self] = &[Self::Sc, Self::Tso, Self::Ptx];

    /// The execution's coherence order, with what the model adds to it, if every axiom holds.
    pub(crate) fn check(self, execution: &Execution, judge: &mut impl Judge) -> Option<Relation> {
        match self {
            Self::Sc => sc::axioms(execution, judge).map(|()| execution.co),
            Self::Tso => tso::axioms(execution, judge).map(|()| execution.co),
            Self::Ptx => ptx::axioms(execution, judge),
        }
    }

    /// The pairs of writes, and of fences, that an execution must put in order.
    pub(crate) fn must_order(self, graph: &Graph) -> (Relation, Relation) {
        let writes = graph.same_location.between(graph.writes, graph.writes);
        match self {
            Self::Sc | Self::Tso => (writes, Relation::empty(graph.size())),
            Self::Ptx => (
                writes & graph.morally_strong,
                graph
                    .morally_strong
                    .between(graph.sc_fences, graph.sc_fences),
            ),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Sc => "sc",
            Self::Tso => "tso",
            Self::Ptx => "ptx",
        })
    }
}

impl FromStr for Model {
    type Err = UnknownModel;

    fn from_str(name: &str) -> Result<Self, UnknownModel> {
        let known = Self::ALL
            .iter()
            .find(|model| model.to_string().eq_ignore_ascii_case(name));
        known.copied().ok_or_else(|| UnknownModel(name.to_owned()))
    }
}
