//! What a workload tells a tuner: the other ways in which it can do the same work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Another way to do a workload's work, as values of its parameters.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// Its name in reports.
    pub name: &'static str,
    /// Keys and values for [`Workload::set`](crate::Workload::set). The first is the point of it.
    pub settings: &'static [(&'static str, &'static str)],
    /// How to run it, and what its time means.
    pub role: Role,
}

/// What a [`Variant`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It can be recommended.
    Candidate,
    /// So can this, whose host first has work to do. That may overlap the kernels: see
    /// [`Workload::overlapped`](crate::Workload::overlapped).
    Prepared {
        /// What treats only the worst warps, if anything does.
        partly: Option<(&'static str, &'static str)>,
    },
    /// It is for comparison, on a system with unified memory.
    Paged,
    /// No program can do it; it shows the most that could be gained.
    Bound,
}

impl Variant {
    pub(crate) const fn new(
        name: &'static str,
        settings: &'static [(&'static str, &'static str)],
        role: Role,
    ) -> Self {
        Self {
            name,
            settings,
            role,
        }
    }
}

/// How long each launch of a run lasts, which is the time that its host has for other work. Clones
/// share the list.
#[derive(Clone, Debug, Default)]
pub struct Overlap(Arc<Mutex<Launches>>);

#[derive(Debug, Default)]
struct Launches {
    nanoseconds: Vec<u64>,
    /// How many of them the host has acted on.
    used: usize,
}

impl Overlap {
    /// The parameter that holds the list.
    pub const KEY: &str = "overlap";

    pub(crate) fn of(nanoseconds: Vec<u64>) -> Self {
        let used = nanoseconds.len();
        Self(Arc::new(Mutex::new(Launches { nanoseconds, used })))
    }

    /// Tells the host that its latest launch has ended, before its next step is taken.
    pub fn launch_ended(&self, nanoseconds: u64) {
        self.lock().nanoseconds.push(nanoseconds);
    }

    /// The value of [`Overlap::KEY`] with which another run makes the same decisions.
    pub fn value(&self) -> String {
        let launches = self.lock();
        let mut used = launches.nanoseconds.clone();
        used.resize(launches.used.max(1), *used.last().unwrap_or(&0));
        let used: Vec<_> = used.iter().map(u64::to_string).collect();
        used.join(",")
    }

    /// The length of a launch. The last that is known stands for all later ones.
    pub(crate) fn of_launch(&self, launch: usize) -> u64 {
        let mut launches = self.lock();
        let known = launches.nanoseconds.len().min(launch + 1);
        launches.used = launches.used.max(known);
        *launches.nanoseconds[..known].last().unwrap_or(&0)
    }

    fn lock(&self) -> MutexGuard<'_, Launches> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
