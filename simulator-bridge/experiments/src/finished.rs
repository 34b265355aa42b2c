//! The runs of a comparison that have finished, which other threads can read while the rest go on.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cohesim_reports::check_status::CheckStatus;
use cohesim_reports::results::{Comparison, Failure};
use cohesim_timing::Run;
use itertools::Itertools;

/// The number of a run's workload with its figures, or else how its protocol went wrong.
pub(crate) type Outcome = Result<(usize, Run), Failure>;

/// What a comparison has found so far. Its clones share it.
#[derive(Clone, Default)]
pub struct FinishedRuns(Arc<Mutex<Findings>>);

#[derive(Default)]
pub(crate) struct Findings {
    pub protocols: Vec<CheckStatus>,
    pub planned: usize,
    /// By the run's position in the plan.
    pub outcomes: BTreeMap<usize, Outcome>,
}

impl FinishedRuns {
    pub(crate) fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many runs have finished, and how many are planned.
    pub fn counts(&self) -> (usize, usize) {
        let findings = self.findings();
        (findings.outcomes.len(), findings.planned)
    }

    /// The comparison of the finished runs, marked as cut short.
    pub fn cut_short(&self) -> Comparison {
        let findings = self.findings();
        let mut comparison = findings.comparison();
        comparison.mark_as_cut_short(findings.planned);
        comparison
    }
}

impl Findings {
    pub fn comparison(&self) -> Comparison {
        let (runs, failures) = self.outcomes.values().cloned().partition_result();
        Comparison::new(self.protocols.clone(), runs, failures)
    }
}
