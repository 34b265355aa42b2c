//! The searches of the transition system.
//!
//! [`bfs`] and [`zones`] explore it under any program, on integers and on symbolic times. [`por`]
//! explores it under a given program. [`stateright`] is an independent search to hold `bfs` to.
//! [`views`] proves safety for any number of caches, and [`serial`] looks for faults among dozens.

pub mod bfs;
mod memo;
pub mod por;
pub mod result;
pub mod serial;
pub mod stateright;
#[cfg(test)]
mod test_runs;
pub mod views;
pub mod walks;
pub mod zones;
