//! The memory models by name, and what each requires an execution to put in order.

use std::fmt;
use std::str::FromStr;

use super::{ptx, sc, tso};

use super::visitor::AxiomVisitor;
use crate::axiomatic::execution::graph::{EventGraph, Execution};
use crate::axiomatic::execution::relation::Relation;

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

impl Model {
    /// Every model, strongest first.
    pub const ALL: &[Self] = &[Self::Sc, Self::Tso, Self::Ptx];

    /// The execution's coherence order, with what the model adds to it, if every axiom holds.
    pub(crate) fn check(
        self,
        execution: &Execution,
        visitor: &mut impl AxiomVisitor,
    ) -> Option<Relation> {
        match self {
            Self::Sc => sc::axioms(execution, visitor).map(|()| execution.co),
            Self::Tso => tso::axioms(execution, visitor).map(|()| execution.co),
            Self::Ptx => ptx::axioms(execution, visitor),
        }
    }

    /// The pairs of writes, and of fences, that an execution must put in order.
    pub(crate) fn must_order(self, graph: &EventGraph) -> (Relation, Relation) {
        let writes = graph.same_location.restricted(graph.writes, graph.writes);
        match self {
            Self::Sc | Self::Tso => (writes, Relation::empty(graph.size())),
            Self::Ptx => {
                let (strong, fences) = (graph.morally_strong, graph.sc_fences);
                (writes & strong, strong.restricted(fences, fences))
            }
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
