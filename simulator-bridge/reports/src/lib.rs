//! Results and their rendering. This crate runs no simulation and no search.
//!
//! Data flows one way. [`trace`] stores every request of a run, [`analysis`] explains traces,
//! [`results`] holds what the commands found, and [`text`] and [`html`] render that.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

pub mod analysis;
pub mod check_status;
pub mod error;
pub mod html;
pub mod labels;
pub mod noise;
pub mod parallel;
mod prose;
pub mod results;
mod set_up;
pub mod statistics;
pub mod text;
pub mod trace;
