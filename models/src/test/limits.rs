//! How far a search may go, and why one stopped early.

use std::sync::atomic::{AtomicBool, Ordering};

/// The most events in one execution: accesses (an atomic is two), fences, barriers and one
/// initial write for each location accessed.
pub const MAX_EVENTS: usize = 64;
pub(crate) const MAX_PATHS: usize = 4096;
pub(crate) const NEEDS_RUNNING: Incomplete =
    Incomplete::Size("marks, assertions and warps are checked under sc, or on a protocol");

/// Bounds on the search of one test.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits<'a> {
    /// The work allowed. Trying one choice costs as many steps as the execution has events.
    pub steps: u64,
    /// How often a thread may go round loops whose exit depends on memory. Rounds that change
    /// nothing, as in a spin, are not counted and need no bound.
    pub unroll: usize,
    /// The search stops soon after this is set.
    pub cancel: Option<&'a AtomicBool>,
}

impl Default for Limits<'_> {
    fn default() -> Self {
        Self {
            steps: 20_000_000,
            unroll: 3,
            cancel: None,
        }
    }
}

/// The limit that cut a search short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Incomplete {
    /// The search used up [`Limits::steps`].
    #[error("the search reached its limit of {0} steps")]
    Steps(u64),
    /// A loop may pass [`Limits::unroll`].
    #[error("a loop may do more work than the {0} rounds that were unrolled")]
    Unroll(usize),
    /// An execution has too many events.
    #[error("an execution has more than {MAX_EVENTS} events")]
    Events,
    /// A thread branches too much, or computes for too long.
    #[error("a thread has more than {MAX_PATHS} paths, or a path of more instructions than that")]
    Paths,
    /// A search of a machine's states reached this many.
    #[error("the search reached its limit of {0} states")]
    States(u64),
    /// A machine cannot run the test to its end, for this reason.
    #[error("{0}")]
    Size(&'static str),
    /// [`Limits::cancel`] was set.
    #[error("the search was interrupted")]
    Cancelled,
}

/// The limits of a search, with the work that it has done so far.
pub(crate) struct Budget<'a> {
    pub limits: Limits<'a>,
    spent: u64,
}

impl<'a> Budget<'a> {
    pub fn new(limits: Limits<'a>) -> Self {
        Self { limits, spent: 0 }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Incomplete> {
        self.spent += steps as u64;
        let cancel = self.limits.cancel;
        if cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            Err(Incomplete::Cancelled)
        } else if self.spent > self.limits.steps {
            Err(Incomplete::Steps(self.limits.steps))
        } else {
            Ok(())
        }
    }
}
