//! The searches of the transition system.
//!
//! [`bfs`] and [`zones`] explore it under any program, on integers and on symbolic times. [`por`]
//! explores it under a given program. [`stateright`] is an independent search to hold `bfs` to.

pub mod bfs;
mod memo;
pub mod por;
pub mod result;
pub mod stateright;
pub mod walks;
pub mod zones;
