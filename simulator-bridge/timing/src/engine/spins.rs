//! The early detection of executed code that spins for ever, long before the watchdog gives up.
//!
//! After a whole scan period with no progress, every warp starts to remember its states. Nothing can
//! change any more if each has come back to one or waits at a barrier, no store is on its way, and
//! every poll found the latest value. A spin on a stale copy is left to the watchdog, since a lease
//! may yet run out.

use super::components::Components;
use crate::events::failure::{Failure, Fallible};

#[derive(Default)]
pub(super) struct SpinWatch {
    /// The signs of progress and the changes of values up to the last scan.
    activity: [u64; 2],
    is_watching: bool,
}

impl SpinWatch {
    pub fn scan(&mut self, Components { context, gpus, .. }: &mut Components<'_>) -> Fallible {
        let values = &mut context.values;
        let activity = [context.watchdog.signs_of_progress(), values.changes()];
        let is_quiet =
            std::mem::replace(&mut self.activity, activity) == activity && values.carries_words();
        let was_stale = values.watch_for_stale_reads(is_quiet);
        if is_quiet != std::mem::replace(&mut self.is_watching, is_quiet) || was_stale {
            gpus.watch_warps(is_quiet);
        } else if is_quiet && gpus.all_warps_repeat() && !values.has_unperformed_store() {
            return Err(Box::new(Failure::Spin));
        }
        Ok(())
    }
}
