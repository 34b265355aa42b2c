//! The one form that every dialect of litmus test is read into, and static analyses of it.

mod analysis;
mod condition;
mod instruction;
pub mod limits;
mod litmus;
mod optimise;
mod outcome;
mod properties;

pub use condition::{Condition, Quantifier, Side, Variable};
pub use instruction::{
    Alu, Barrier, Comparison, Instruction, Location, Mark, Operand, Register, Update, Value,
};
pub use litmus::{Declaration, Placement, Provenance, Test, Thread};
pub use outcome::{FinalState, Outcome};
