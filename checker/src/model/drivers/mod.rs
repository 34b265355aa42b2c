//! The warps that drive a protocol: with any program at all, or with the threads of a given one.

pub mod alphabet;
pub mod any_program;
pub mod given_program;
pub mod lifecycle;
