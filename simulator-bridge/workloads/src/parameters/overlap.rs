//! Overlap of host work with kernels: the launch times behind which the host hides its work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How long each launch of a run lasts, which is the time that its host has for other work. Clones
/// share the list.
#[derive(Clone, Debug, Default)]
pub struct Overlap(Arc<Mutex<Launches>>);

#[derive(Debug, Default)]
struct Launches {
    nanoseconds: Vec<u64>,
    /// How many launch times the host has based a decision on.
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

    /// The nanoseconds of a launch. The last known time stands for all later launches.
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
