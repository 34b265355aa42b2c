//! The processes of a cohesim check, and their links.
//!
//! A [`Cluster`] says who takes part. Joining it gives a [`Mesh`], on which all processes exchange
//! payloads of bytes in rounds. The checker decides what the payloads mean.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod channel;
mod descriptors;
mod error;
mod hosts;
mod joining;
mod link;
mod mesh;
mod roster;
mod secret;

pub use descriptors::raise_descriptor_limit;
pub use error::ClusterError;
pub use joining::join;
pub use mesh::Mesh;
pub use roster::Cluster;
