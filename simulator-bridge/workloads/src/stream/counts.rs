//! Named counters that a workload keeps of its own work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Named counts of one run, such as commits and aborts. Clones share them, and they are final once
/// the run's steps have ended.
#[derive(Clone, Debug, Default)]
pub struct Counts(Arc<Mutex<BTreeMap<&'static str, u64>>>);

impl Counts {
    /// The name under which a workload that manages its own memory reports its peak bytes.
    pub const MEMORY: &str = "memory_bytes";

    /// The name under which a trace reports accesses with an unknown opcode or with no addresses.
    pub const UNKNOWN: &str = "unknown_accesses";

    /// The name under which a trace reports waits that are timed without what others contribute.
    pub const PARTIAL_WAITS: &str = "partial_waits";

    /// The name under which a trace reports by how many its CUDA contexts outnumber the GPUs.
    pub const CONTEXTS_WITHOUT_GPU: &str = "contexts_without_gpu";

    /// The name under which a kernel list reports the other contexts' lists in its folder.
    pub const CONTEXTS_LEFT_OUT: &str = "contexts_left_out";

    /// The name under which CUDA kernels report the PTX instructions that their warps executed.
    pub const WARP_INSTRUCTIONS: &str = "warp_instructions";

    /// Adds to a count. Adding 0 makes the count appear in reports.
    pub(crate) fn add(&self, name: &'static str, amount: u64) {
        *self.lock().entry(name).or_default() += amount;
    }

    /// The current value of each count.
    pub fn read(&self) -> BTreeMap<String, u64> {
        let named = |(&name, &count): (&&str, &u64)| (name.to_owned(), count);
        self.lock().iter().map(named).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
