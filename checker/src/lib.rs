//! The cohesim model checker.
//!
//! [`check`] drives a protocol with every program at once and gives a [`Report`]. [`certify`] gives
//! the [`Certified`] that the timing model asks for.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod certificate;
mod chart;
mod check;
mod checkpoint;
mod counterexample;
mod display;
mod explorer;
mod fabric;
mod grid;
mod litmus;
mod liveness;
mod murphi;
mod mutate;
mod narrate;
mod native;
mod options;
mod progress;
mod reference;
mod replay;
mod report;
mod scale;
mod search;
mod shapes;
mod stages;
mod stress;
mod symmetry;
mod system;
mod team;
mod transactions;
mod watch;
mod zones;

pub use certificate::{Certified, CertifyError, certify};
pub use check::check;
pub use checkpoint::Checkpoint;
pub use cohesim_cluster::{Cluster, ClusterError};
pub use display::grouped;
pub use explorer::{ExploreError, Explorer};
pub use litmus::{Bounds, LitmusReport, Standard, SuiteReport, Trial, UnknownStandard, litmus};
pub use murphi::to_murphi;
pub use mutate::{Fate, Mutations, mutate};
pub use options::{Engine, Listener, Options, Progress};
pub use replay::{Observed, ReplayError, replay};
pub use report::{
    CheckError, Consistency, Kind, Report, ShapeReport, Share, Timestamps, TraceStep, Uncovered,
    Verdict, Violation,
};
pub use scale::{Scale, check_at_scale};
pub use stress::{
    Schedule, Shrunk, Size, Stress, StressReport, assert_keeps_promise, programs, schedules, stress,
};
pub use transactions::{FenceReport, Properties, drop_fences, litmus_on_sc};
