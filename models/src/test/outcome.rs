//! Final states, and outcomes: the part of a final state that a test observes.

use super::arithmetic::Value;
use super::condition::{Condition, Variable};

/// Every register and location at the end of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FinalState {
    /// By thread, then by [`Register`](super::Register).
    pub registers: Vec<Vec<Value>>,
    /// By [`Location`](super::Location).
    pub memory: Vec<Value>,
}

/// The final values of a test's observed variables. [`Test::spell`](super::Test::spell) prints one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outcome(pub(crate) Vec<(Variable, Value)>);

impl Condition {
    /// Whether the condition is true of `state`.
    pub fn holds(&self, state: &FinalState) -> bool {
        self.decide(&|variable| Some(state.get(variable))) == Some(true)
    }
}

impl FinalState {
    /// The value of one variable.
    pub fn get(&self, variable: Variable) -> Value {
        match variable {
            Variable::Register(thread, register) => self.registers[thread][register.0],
            Variable::Memory(location) => self.memory[location.0],
        }
    }

    /// The state's outcome, given a test's [`observed`](super::Test::observed) variables.
    pub fn outcome(&self, observed: &[Variable]) -> Outcome {
        Outcome(observed.iter().map(|&it| (it, self.get(it))).collect())
    }
}

impl Outcome {
    /// Each observed variable with its value.
    #[doc(hidden)]
    pub fn values(&self) -> &[(Variable, Value)] {
        &self.0
    }

    /// Whether the outcome satisfies a condition over observed variables, such as its test's own.
    #[doc(hidden)]
    pub fn satisfies(&self, condition: &Condition) -> bool {
        let known = |wanted| Some(self.0.iter().find(|it| it.0 == wanted)?.1);
        condition.decide(&known) == Some(true)
    }

    /// The condition that only this outcome satisfies.
    pub(crate) fn to_condition(&self) -> Condition {
        Condition::equalities(self.0.iter().copied())
    }
}
