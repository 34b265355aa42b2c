//! Remapping irregular kernels at run time, after Zhang et al., "On-the-fly elimination of dynamic
//! irregularities for GPU computing", 2011. The rules are our reconstruction.
//!
//! A kernel describes its [`Jobs`], of which job `t` reads `A[P[t]]`: `A` is the gathered array,
//! and `P` holds the references into it. A method turns the jobs into a layout, through whose
//! [`View`] the kernel makes its accesses. Duplication adds an array `B`, with `B[t] = A[P[t]]`.
//! The scheduler charges the host for that work, and decides at each launch whether it is ready.

mod duplication;
mod grouping;
mod jobs;
mod layout;
mod method;
mod parameters;
mod program;
mod scheduler;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use jobs::{ABSENT, Jobs};
pub(crate) use parameters::*;
pub(crate) use program::{Arrays, Irregular};
pub(crate) use scheduler::run;
pub use view::divergence;
pub(crate) use view::{TeamLanes, View};
