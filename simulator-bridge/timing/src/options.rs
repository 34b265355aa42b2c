//! The options of a run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use cohesim_checker::RefutationLog;

/// How to run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether to carry values through the protocol and judge every access.
    pub audit: bool,
    /// With 0 the run is unperturbed. Any other seed breaks ties at random, moves each message's
    /// arrival by up to a cycle, and varies the protocol's free choices. A seed always gives the same run.
    pub seed: u64,
    /// How many handlers may run with no sign of progress before the run is given up as stuck.
    pub patience: u64,
    /// Once this is set, the run soon ends with [`Error::Interrupted`](crate::Error::Interrupted).
    pub interrupted: Option<&'a Arc<AtomicBool>>,
    /// The run adds its line requests to this counter as it goes.
    pub requests: Option<&'a AtomicU64>,
    /// Where a failure is recorded if it is the protocol's fault.
    pub refutations: Option<&'a RefutationLog>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            audit: false,
            seed: 0,
            patience: 50_000_000,
            interrupted: None,
            requests: None,
            refutations: None,
        }
    }
}
