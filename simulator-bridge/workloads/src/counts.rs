//! What a workload counts of its own work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Named counts of one run, such as commits and aborts. Clones share them, and they are final once
/// the run's steps have ended.
#[derive(Clone, Debug, Default)]
pub struct Counts(Arc<Mutex<BTreeMap<&'static str, u64>>>);

impl Counts {
    /// The count of a workload that manages its own memory: the most bytes that it held.
    pub const MEMORY: &str = "memory_bytes";

    /// The count of a trace: its instructions that have addresses but an unknown opcode.
    pub const UNKNOWN: &str = "unknown_accesses";

    /// Adding 0 makes a count appear.
    pub(crate) fn add(&self, name: &'static str, amount: u64) {
        *self.lock().entry(name).or_default() += amount;
    }

    /// Each count so far.
    pub fn read(&self) -> BTreeMap<String, u64> {
        let named = |(&name, &count): (&&str, &u64)| (name.to_owned(), count);
        self.lock().iter().map(named).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
