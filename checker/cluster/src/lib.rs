//! The processes of a cohesim check, and their links.
//!
//! A [`Cluster`] says who takes part. Joining it gives a [`Mesh`], on which all processes exchange
//! letters in rounds. What the letters mean is the checker's business.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod hosts;
mod joining;
mod link;
mod mesh;
mod roster;

pub use joining::join;
pub use mesh::Mesh;
pub use roster::{Cluster, ClusterError};
