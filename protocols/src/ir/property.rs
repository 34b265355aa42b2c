//! The user's own properties: conditions on what all the controllers hold for one line.

use serde::Serialize;

use super::handler::{Origin, SourceText};
use super::ids::{MachineId, StateSet, VariableId};
use super::rule::{Expr, Unary};

/// The condition of an `invariant` or of a `reachable` query.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Property {
    /// The name before the colon.
    pub name: String,
    /// Where the property begins.
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub(crate) text: SourceText,
    /// The condition. Each [`Expr::Local`] in it stands for the term with that index, and it reads
    /// nothing else.
    pub condition: Expr,
    /// What the condition reads. A term's own expressions name only earlier terms.
    pub terms: Vec<Term>,
}

impl Property {
    /// The property that holds exactly where this one does not.
    pub fn negated(&self) -> Self {
        let condition = Expr::Unary(Unary::Not, Box::new(self.condition.clone()));
        Self {
            condition,
            ..self.clone()
        }
    }
}

/// Something that a property reads.
#[derive(Clone, Debug, Hash, Serialize)]
pub enum Term {
    /// A condition on the instances of a machine.
    Quantified {
        /// How the answers combine.
        quantifier: Quantifier,
        /// The name that stands for each instance.
        name: String,
        /// The machine.
        machine: MachineId,
        /// The condition.
        body: Expr,
    },
    /// An instance, as a node.
    Node(Subject),
    /// Whether the line is in one of these states there.
    InState(Subject, StateSet),
    /// A field of the line there. It has this index in each state that the line can then be in.
    Field(Subject, Vec<Option<usize>>),
    /// A variable of the bank that has the line.
    Variable(Subject, VariableId),
    /// The line in DRAM.
    Memory,
    /// Whether each word of this data is that of the store which was performed last.
    IsLatest(Expr),
}

/// How the answers for the instances of a machine combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Quantifier {
    /// `forall`
    All,
    /// `exists`
    Some,
    /// `count`
    Count,
}

/// An instance of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Subject {
    /// Its machine.
    pub machine: MachineId,
    /// It is the instance of the quantifier at this depth, or lies above that. With none it is the home.
    pub quantifier: Option<usize>,
}
