//! The enumeration of candidate executions.

pub mod candidates;
pub mod enumerate;
pub mod final_states;
pub mod halt;
pub mod unroll;
