//! Write a multi-GPU coherence protocol once, model-check it, and time it.
//!
//! This library is for testing a protocol from Rust. [`Protocol::load`] reads one. [`check`] searches
//! every program on small systems, [`litmus`] searches every run of given programs, and [`stress`]
//! samples larger ones. For a property test of your own, draw from [`programs`] and [`schedules`]:
//!
//! ```
//! use cohesim::proptest::prelude::*;
//! use cohesim::{Protocol, Size, assert_keeps_promise, programs, schedules};
//!
//! let protocol = Protocol::load("mesi-tso")?;
//! proptest!(ProptestConfig::with_cases(8), |(program in programs(Size::default()), schedule in schedules())| {
//!     assert_keeps_promise(&protocol, &program, schedule);
//! });
//! # Ok::<(), cohesim::LoadError>(())
//! ```
//!
//! What is documented here is stable. The `cohesim-*` crates are this one's parts: whatever else they
//! export, and whatever is hidden from this documentation, may change in any release.

pub use cohesim_checker::{
    AssignedNetwork, Bounds, Caches, CheckError, Consistency, Engine, Kind, Listener, LitmusReport,
    Options, Progress, Properties, QueueReport, Report, Schedule, SearchReport, ShapeReport,
    Shrunk, Size, Standard, Stress, StressReport, Subject, SuiteReport, Timestamps, TraceStep,
    Trial, Uncovered, UnknownStandard, Verdict, ViewProof, Violation, WarpRole,
    assert_keeps_promise, check, litmus, programs, schedules, stress,
};
pub use cohesim_models::{
    Incomplete, Judgement, Limits, Model, Outcome, ParseError, Test, UnknownModel,
    Verdict as ClaimVerdict,
};
pub use cohesim_protocols::ir::Origin;
pub use cohesim_protocols::{Diagnostic, LoadError, Protocol, Shape};
/// The version of proptest that the strategies are made with.
pub use proptest;
