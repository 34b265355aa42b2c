//! The configuration of the CPU's cores that run workloads, and of their caches.

use super::arrays::{Cache, MOST_LINES};
use super::reader::Reader;
use super::units::{Clock, ServiceTime, count};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cores {
    pub count: u32,
    /// The time of an instruction that is no access.
    pub instruction: ServiceTime,
    pub store_buffer: u32,
    pub cache: Cache,
}

impl Cores {
    pub(super) fn read(keys: &mut Reader<'_>, clock: Clock, line: u64) -> Option<Self> {
        (!keys.children("core").is_empty()).then(|| Self {
            count: keys.required("core.count", count(0..=1024)),
            instruction: keys.required("core.instruction", clock.exact_cycles()),
            store_buffer: keys.required("core.store_buffer", count(1..=1024)),
            cache: Cache::read(keys, "core.cache", clock, line),
        })
    }

    pub(super) fn validate(&self, keys: &mut Reader<'_>) {
        self.cache.validate("core.cache", keys);
        if u64::from(self.count) * self.cache.lines > MOST_LINES {
            let cause = format!("the cores' caches have more than the limit of {MOST_LINES} lines");
            keys.refuse("core.cache.size", cause);
        }
    }
}
