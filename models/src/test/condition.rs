//! Conditions on a final state, evaluated in three-valued logic while some values are unknown.

use super::arithmetic::{Comparison, Type, Value};
use super::instruction::{Location, Register};

/// Something that has a value at the end of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    /// A register of the thread with this index.
    Register(usize, Register),
    /// A location.
    Memory(Location),
}

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// A number.
    Constant(Value),
    /// A final value.
    Variable(Variable),
}

/// A statement about a final state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// The two sides compare this way, when both are taken as this type.
    Compare(Side, Comparison, Side, Type),
    /// The inner condition is false.
    Not(Box<Condition>),
    /// Every part holds; with no parts, `true`.
    All(Vec<Condition>),
    /// Some part holds; with no parts, `false`.
    Any(Vec<Condition>),
}

impl Condition {
    /// The condition that each of these variables has the value beside it.
    pub fn equalities(pairs: impl IntoIterator<Item = (Variable, Value)>) -> Self {
        let equal = |(variable, value)| {
            Self::Compare(
                Side::Variable(variable),
                Comparison::Equal,
                Side::Constant(value),
                Type::Untyped,
            )
        };
        Self::joined(pairs.into_iter().map(equal).collect(), Self::All)
    }

    /// The `All` or the `Any` of `parts`, or the part itself if there is only one.
    pub(crate) fn joined(mut parts: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Self {
        if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        }
    }

    /// The condition's truth, if the values known so far settle it.
    pub(crate) fn decide(&self, known: &impl Fn(Variable) -> Option<Value>) -> Option<bool> {
        let value = |side| match side {
            Side::Constant(value) => Some(value),
            Side::Variable(variable) => known(variable),
        };
        let settled_by = |parts: &[Self], decisive: bool| {
            let mut truth = Some(!decisive);
            for part in parts {
                match part.decide(known) {
                    Some(found) if found == decisive => return Some(decisive),
                    Some(_) => {}
                    None => truth = None,
                }
            }
            truth
        };
        match self {
            Self::Compare(left, how, right, ty) => {
                Some(how.holds_as(*ty, value(*left)?, value(*right)?))
            }
            Self::Not(inner) => inner.decide(known).map(|truth| !truth),
            Self::All(parts) => settled_by(parts, false),
            Self::Any(parts) => settled_by(parts, true),
        }
    }

    /// The variables that the condition names, with repeats.
    pub(crate) fn variables(&self) -> Vec<Variable> {
        match self {
            Self::Compare(left, _, right, _) => [left, right]
                .into_iter()
                .filter_map(|side| match side {
                    Side::Variable(variable) => Some(*variable),
                    Side::Constant(_) => None,
                })
                .collect(),
            Self::Not(inner) => inner.variables(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::variables).collect(),
        }
    }
}

/// How many final states a test says satisfy its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    /// At least one.
    Exists,
    /// None.
    NotExists,
    /// All.
    ForAll,
}

impl Quantifier {
    /// Whether the claim is true, given whether some state satisfies the condition and whether
    /// some state violates it.
    pub fn holds(self, satisfied: bool, violated: bool) -> bool {
        match self {
            Self::Exists => satisfied,
            Self::NotExists => !satisfied,
            Self::ForAll => !violated,
        }
    }
}
