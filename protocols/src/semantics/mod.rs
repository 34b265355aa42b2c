//! The semantics that no protocol can change, and that the checker and the timing model share.

pub mod issue;
pub mod network;
pub mod operation;
pub mod qualifiers;
pub mod shape;
pub mod value;
