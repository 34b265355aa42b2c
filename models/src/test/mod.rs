//! The one form that every dialect of litmus test is read into, and static analyses of it.

mod analysis;
mod arithmetic;
mod condition;
mod cores;
mod instruction;
pub mod limits;
mod litmus;
mod optimise;
mod outcome;
mod properties;
mod reductions;
mod scope;
mod typing;

pub use arithmetic::{Alu, Comparison, Type, Value};
pub use condition::{Condition, Quantifier, Side, Variable};
pub use instruction::{Barrier, Instruction, Location, Mark, Operand, Register, Update};
pub use litmus::{Declaration, Provenance, Test, Thread};
pub use outcome::{FinalState, Outcome};
pub use scope::{Placement, PtxScope};
