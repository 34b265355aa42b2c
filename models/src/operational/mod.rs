//! Operational semantics: running a test's threads step by step.

pub mod arrivals;
pub mod cursor;
pub mod hang;
pub mod lockstep;
pub mod machine;
