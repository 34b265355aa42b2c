//! The aspects in which two runs' protocols may be set up differently, in words.

use cohesim_timing::{CacheLevel, HomePlace, Run};
use itertools::Itertools;

use crate::labels::settings_suffix;

/// The name of an aspect, and its value in a run unless an earlier version stored that run.
pub type Aspect = (&'static str, fn(&Run) -> Option<String>);

pub const PROMISE: Aspect = ("promise", |run| {
    Some(run.design.promises?.name().to_owned())
});
pub const ISSUE: Aspect = ("issue", |run| Some(run.design.issue?.name().to_owned()));

pub const HIERARCHY: [Aspect; 3] = [
    ("caches", |run| {
        Some(levels(&run.design.hierarchy.as_ref()?.caches))
    }),
    ("home", |run| {
        Some(match run.design.hierarchy.as_ref()?.home {
            HomePlace::L2 => "in the L2".to_owned(),
            HomePlace::Dram => "beside DRAM".to_owned(),
        })
    }),
    ("a launch empties", |run| {
        Some(levels(&run.design.hierarchy.as_ref()?.launch_empties))
    }),
];

/// The protocol's parameters, of which the leases are some. Those that are tuned vary with the workload.
pub const PARAMETERS: Aspect = ("parameters", |run| {
    let mut fixed = run.design.protocol_parameters.clone();
    fixed.retain(|key, _| !run.tuned.as_ref().is_some_and(|it| it.contains_key(key)));
    let tuned = (fixed.len() < run.design.protocol_parameters.len()).then_some("tuned");
    let words = format!("{}{}", tuned.unwrap_or_default(), settings_suffix(&fixed));
    (!words.is_empty()).then(|| words.trim().to_owned())
});

fn levels(levels: &[CacheLevel]) -> String {
    let mut names = levels.iter().map(|level| match level {
        CacheLevel::L1 => "L1",
        CacheLevel::Module => "module cache",
        CacheLevel::Gpu => "GPU L2",
        CacheLevel::MemorySide => "memory-side L2",
    });
    match levels {
        [] => "nothing".to_owned(),
        _ => names.join(" + "),
    }
}

/// Each aspect that is known to differ, as `NAME (OURS against THEIRS)`.
pub fn differences(ours: &Run, theirs: &Run) -> Vec<String> {
    let difference = |(name, value): Aspect| {
        let (ours, theirs) = (value(ours)?, value(theirs)?);
        (ours != theirs).then(|| format!("{name} ({ours} against {theirs})"))
    };
    let aspects = [PROMISE, ISSUE].into_iter().chain(HIERARCHY);
    aspects.filter_map(difference).collect()
}

/// The bits that each machine that has any keeps for a line, such as `l1 33, l2 33, tsu 33`.
pub fn bits_per_line(run: &Run) -> String {
    let machines = run
        .design
        .storage
        .iter()
        .filter(|it| it.bits_per_line > 0.0);
    let rounded = |bits: f64| (100.0 * bits).round() / 100.0;
    (machines.map(|it| format!("{} {}", it.machine, rounded(it.bits_per_line)))).join(", ")
}

/// The bytes of coherence state in one GPU.
pub fn bytes_per_gpu(run: &Run) -> Option<u64> {
    let machines = run.design.storage.iter();
    machines
        .map(|it| it.bytes_per_gpu)
        .reduce(u64::saturating_add)
}
