//! Attribution of a change in run time to causes, by comparing the two runs' critical paths.
//!
//! Every pair in this module has the baseline first.

use cohesim_protocols::Issue;
use serde::Serialize;

use super::breakdown::{Category, Change, Component, Effect};
use super::critical_path::CriticalPath;
use super::profile::Profile;
use super::root_cause::RootCause;

/// How the critical path of a run differs from that of its baseline.
#[derive(Serialize)]
pub struct PathDifference {
    pub requests: u64,
    pub baseline_requests: u64,
    pub hand_offs: u64,
    pub baseline_hand_offs: u64,
    pub by_cause: Vec<Change>,
    pub by_buffer: Vec<Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_source: Vec<Change>,
}

impl PathDifference {
    pub fn new(paths @ [baseline, run]: [&CriticalPath; 2], time: &Change) -> Self {
        let split = |breakdown: fn(&CriticalPath) -> &[Component]| time.split(paths.map(breakdown));
        Self {
            requests: run.requests,
            baseline_requests: baseline.requests,
            hand_offs: run.hand_offs,
            baseline_hand_offs: baseline.hand_offs,
            by_cause: split(|it| &it.by_cause),
            by_buffer: split(|it| &it.by_buffer),
            by_source: split(|it| &it.by_source),
        }
    }

    /// The effect of each cause on the run time. They sum to the whole change.
    ///
    /// Under one rule of issue, that is the change in the cause's share of the path. Under two, the time
    /// for which a rule kept requests apart is the effect of overlap, as far as the other run has such
    /// requests too and overlaps them. A wait that only one run has remains its cause's.
    pub fn effects(
        &self,
        paths: [&CriticalPath; 2],
        profiles: [&Profile; 2],
        rules: [Issue; 2],
        time: &Change,
    ) -> Vec<Effect> {
        let overlap_in = |cause: RootCause| {
            let counts = profiles.map(|it| it.by_cause[cause as usize].count as f64);
            let [baseline, run] = [0, 1].map(|side| {
                let common = (counts[1 - side] / counts[side].max(1.0)).min(1.0);
                common * paths[side].serialised[cause as usize]
            });
            if rules[0] == rules[1] {
                0.0
            } else {
                run - baseline
            }
        };
        let effects = Category::of_run_time().map(|category| {
            let change = self.by_cause.iter().find(|it| it.category == category);
            let change = change.map_or(0.0, |it| it.change_nanoseconds);
            let change = match category {
                Category::RootCause(cause) => change - overlap_in(cause),
                Category::Overlap => RootCause::ALL.into_iter().map(overlap_in).sum(),
                _ => change,
            };
            (category, change)
        });
        Effect::ranked(effects, time)
    }
}
