//! The result of one litmus test on a protocol.

use std::collections::BTreeSet;
use std::time::Duration;

use cohesim_models::{Judgement, Outcome};

use super::properties::Properties;
use crate::report::Violation;

/// What a protocol does with one litmus test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LitmusReport {
    /// The outcomes that the protocol shows, and the truth of the test's claim about them.
    pub shown: Judgement,
    /// Those that the standard rules out.
    pub forbidden: BTreeSet<Outcome>,
    /// The outcomes that the standard allows and the protocol does not show.
    pub unseen: BTreeSet<Outcome>,
    /// Whether every fair run ends, if that is known.
    pub terminates: Option<bool>,
    /// What is known of a test with marks, assertions or warps.
    pub properties: Properties,
    /// A run to each forbidden outcome, and then to any fault, deadlock or hang.
    pub violations: Vec<Violation>,
    /// A run that never ends, through no fault of the protocol.
    pub endless: Option<Violation>,
    /// How many placements were tried.
    pub placements: usize,
    /// In how many of them every disturbance was tried.
    pub disturbed: usize,
    /// In how many that was done after every warm-up, within [`Bounds::allowance`](crate::Bounds::allowance).
    pub disturbed_from_every_start: usize,
    /// The sum over the placements.
    pub states: u64,
    /// The sum over the placements.
    pub time: Duration,
}
