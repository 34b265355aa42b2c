//! Explicit state graphs, and the searches that every part of cohesim makes on them.
//!
//! A [`StateSet`] numbers states, and a [`Graph`] holds the labelled edges between the numbers. The
//! graph gives shortest paths, and [`fair_components`] its fair cycles. [`first_trapped`] needs no
//! stored edges.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod fairness;
mod graph;
mod reachability;
mod states;

pub use fairness::{Component, Obligations, fair_components};
pub use graph::{Edge, Graph, Label, NodeId};
pub use reachability::first_trapped;
pub use states::StateSet;
