//! The cohesim model checker.
//!
//! [`check`] drives a protocol with every program at once and gives a [`Report`]. [`certify`] gives
//! the [`Certified`] that the timing model asks for.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod cache;
mod distributed;
mod engines;
mod litmus;
mod memory;
mod model;
mod murphi;
mod pipeline;
mod properties;
mod report;
mod settings;
mod trace;

pub use cohesim_cluster::{Cluster, ClusterError, raise_descriptor_limit};
pub use distributed::checkpoint::Checkpoint;
pub use litmus::stress::{
    Schedule, Shrunk, Size, Stress, StressReport, assert_keeps_promise, programs, schedules, stress,
};
pub use litmus::{
    FenceReport, LitmusReport, Properties, Standard, Trial, UnknownStandard, drop_fences, litmus,
    litmus_on_sc, registers_on_plain_machine,
};
pub use memory::{MemoryGauge, MemoryLimit, MemorySource, MemoryUsage};
pub use murphi::to_murphi;
pub use pipeline::any_caches::{Generality, any_caches};
pub use pipeline::certify::{Certified, CertifyError, advice_to_cover, certify, certify_afresh};
pub use pipeline::check::check;
pub use pipeline::finite_queues::finite_queues;
pub use pipeline::large_check::{Scale, check_at_scale};
pub use pipeline::mutate::{MutantResult, Mutations, mutate};
pub use pipeline::polling::polling_walks;
pub use pipeline::refutation::RefutationLog;
pub use pipeline::write_back::with_coherence_order;
pub use report::{
    AssignedNetwork, Caches, CheckError, Consistency, Kind, ProcessReport, QueueReport, Reached,
    Report, SearchReport, ShapeReport, Subject, SuiteReport, Timestamps, TraceStep, Uncovered,
    Verdict, ViewProof, Violation,
};
pub use settings::{Bounds, Engine, Listener, Options, Progress, WarpRole};
pub use trace::conformance::{Observed, ReplayError, replay};
pub use trace::explorer::{ExploreError, Explorer};
