//! Telling whether a protocol orders racing stores as it performs them, or only as it writes them back.
//!
//! Either answer is sound, since each has a monitor of its own. The wrong one could only raise false alarms.

use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Protocol, Shape};

use super::floor;
use super::rung::{Rung, RungOutcome};
use crate::engines::zones::Effort;
use crate::report::{CheckFailure, Kind, Subject};
use crate::settings::{Cap, Configuration, Options, ResourceLimits};

/// The states of one search. Two caches can hold dirty copies without any two messages crossing.
const BUDGET: u64 = 100_000;

/// The options with which the systems of this protocol are built.
///
/// It writes back if, for two warps at some distance, the next kernel may miss the store that was performed
/// last, but never one that program order or a kernel boundary puts last.
pub fn with_coherence_order(protocol: &Protocol, options: &Options) -> Options {
    let assuming = |is_write_back| Options {
        is_write_back,
        ..options.clone()
    };
    if matches!(protocol.promise, Promise::Sc | Promise::Tso) {
        return assuming(false);
    }
    let mut unpromising = protocol.clone();
    unpromising.promise = Promise::None;
    let search = |shape: Shape, is_write_back, subject| {
        let options = Options {
            threads: 1,
            only_safety: true,
            ..assuming(is_write_back)
        };
        let rung = Rung {
            protocol: &unpromising,
            configuration: Configuration {
                cap: Some(Cap::Traffic(1)),
                ..Configuration::unrestricted(shape)
            },
            subject,
            has_witness: true,
            effort: Effort::Glance,
            resources: ResourceLimits::new(&options, "ordering racing stores", shape)
                .within(Some(BUDGET)),
        };
        rung.search()
    };
    let is_reordered = |distance| {
        let shape = Shape::default().resized(distance, 2);
        matches!(search(shape, false, Subject::Progress),
            RungOutcome::Failed(CheckFailure::Violated(it)) if it.kind == Kind::Launch)
            && matches!(
                search(shape, true, Subject::Safety),
                RungOutcome::Finished(..) | RungOutcome::TooLarge
            )
    };
    assuming(floor::distances(protocol).into_iter().any(is_reordered))
}
