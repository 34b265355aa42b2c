//! The intermediate representation, or lowered form: names resolved, types checked, parameters
//! folded, procedures inlined, and handlers laid out as a table by state and event.
//!
//! Its enums are exhaustive on purpose. A new statement, expression or promise must fail to compile
//! wherever it is not handled, so no match on one has a wildcard arm.

mod branch;
pub(crate) mod bytecode;
mod handler;
mod ids;
mod machine;
mod meaning;
mod numbers;
mod property;
mod protocol;
mod rule;
mod trigger;
mod types;

pub(crate) use branch::Arm;
pub use branch::Branch;
pub(crate) use handler::SourceText;
pub use handler::{Handler, Origin};
pub(crate) use ids::FRAME_SLOTS;
pub use ids::{
    BranchId, HandlerId, MachineId, MessageId, QueueId, Slot, SpontaneousId, StateId, StateSet,
    VariableId,
};
pub use machine::{Level, Machine, Queue, State, Variable};
pub use numbers::{Limit, Range, Table};
pub use property::{Property, Quantifier, Subject, Term};
pub use protocol::{Message, Network, Promise, Protocol, Spontaneous, Uses, Valuation};
pub use rule::{Binary, Choice, Expr, Place, Reach, Rule, Stmt, Unary};
pub use trigger::Trigger;
pub use types::{Field, Type};
