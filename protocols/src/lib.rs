//! The cohesim protocol language and its step function.

mod op;

pub use op::{OpKind, Order, Scope};
