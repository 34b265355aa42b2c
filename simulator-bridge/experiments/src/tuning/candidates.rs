//! The search space: the single changes that are tried first, and the refinements and combinations
//! that their results suggest.

use std::collections::BTreeMap;

use cohesim_reports::results::{Trial, TrialKind};
use cohesim_timing::System;
use cohesim_workloads::{Overlap, Role};
use itertools::Itertools;

use super::leases;
use crate::scenario::Scenario;
use crate::settings::Settings;

/// Each lease is tried this many times shorter and longer. Every value costs a check.
const LEASE_FACTOR: i64 = 4;
/// A smaller speed-up may come from no more than another order of events.
const WORTH_COMBINING: f64 = 1.005;
const PLACEMENTS: [&str; 3] = ["interleave", "split", "first_touch"];
const SCHEDULES: [&str; 3] = ["workload", "round_robin", "contiguous"];
const MIGRATION_SIZES: [&str; 4] = ["4 KiB", "64 KiB", "512 KiB", "2 MiB"];

/// A change of settings that is to be tried.
#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    pub kind: TrialKind,
    pub settings: BTreeMap<String, String>,
    /// Whether the CPU prepares later rounds while the kernels run.
    pub is_pipelined: bool,
    role: Role,
}

impl Candidate {
    pub fn original() -> Self {
        Self {
            name: "original".to_owned(),
            kind: TrialKind::Original,
            settings: BTreeMap::new(),
            is_pipelined: false,
            role: Role::Candidate,
        }
    }

    fn of_key(kind: TrialKind, key: &str, value: &str) -> Self {
        Self {
            name: format!("{key}={value}"),
            kind,
            settings: BTreeMap::from([(key.to_owned(), value.to_owned())]),
            ..Self::original()
        }
    }

    fn combined(parts: &[&Self]) -> Self {
        Self {
            name: parts.iter().map(|it| &it.name).join(" + "),
            kind: TrialKind::Combination,
            settings: parts.iter().flat_map(|it| it.settings.clone()).collect(),
            is_pipelined: parts.iter().any(|it| it.is_pipelined),
            role: Role::Candidate,
        }
    }
}

fn has_value(system: &System, key: &str, value: &str) -> bool {
    let changed = system.with([(key, value)]);
    changed.is_ok_and(|changed| changed.source() == system.source())
}

/// The candidates that change one thing each. No candidate changes a key that is among `fixed`.
pub fn single_changes(scenario: &Scenario, fixed: Settings<'_>) -> Vec<Candidate> {
    let (system, mut candidates) = (&scenario.system, Vec::new());
    let has_unified_memory = has_value(system, "residence", "unified");
    for variant in scenario.workload.variants() {
        if variant
            .settings
            .first()
            .is_none_or(|(key, _)| fixed.contains(key))
        {
            continue;
        }
        let settings = (variant.settings.iter()).filter(|(key, _)| !fixed.contains(key));
        candidates.push(Candidate {
            name: variant.name.to_owned(),
            kind: match variant.role {
                Role::Bound => TrialKind::Bound,
                Role::Paged if !has_unified_memory => TrialKind::Comparison,
                _ => TrialKind::Workload,
            },
            settings: (settings.map(|&(key, value)| (key.into(), value.into()))).collect(),
            is_pipelined: false,
            role: variant.role,
        });
    }
    for (key, length) in leases::find(&scenario.source, &scenario.compiled.protocol, fixed) {
        let lengths = [length / LEASE_FACTOR, length.saturating_mul(LEASE_FACTOR)];
        let lengths = lengths.into_iter().map(|it| it.max(1)).dedup();
        for other in lengths.filter(|&it| it != length && !fixed.contains(&key)) {
            candidates.push(Candidate::of_key(
                TrialKind::Lease,
                &key,
                &other.to_string(),
            ));
        }
    }
    let sizes: &[_] = if has_unified_memory {
        &MIGRATION_SIZES
    } else {
        &[]
    };
    for (kind, key, values) in [
        (TrialKind::Placement, "placement", &PLACEMENTS[..]),
        (TrialKind::Scheduling, "scheduling", &SCHEDULES),
        (TrialKind::Migration, "paging.migration_size", sizes),
    ] {
        let is_new = |value: &&&str| !fixed.contains(key) && !has_value(system, key, value);
        for value in values.iter().filter(is_new) {
            candidates.push(Candidate::of_key(kind, key, &value.replace(' ', "")));
        }
    }
    candidates
}

/// The candidates that hide or cut the CPU's work of preparing a variant. That can pay only where the
/// variant made the kernels faster.
pub fn refinements(
    original: &Trial,
    tried: &[(Candidate, Trial)],
    fixed: Settings<'_>,
) -> Vec<Candidate> {
    let kernel_time =
        |it: &Trial| (it.run.as_ref()).map_or(f64::INFINITY, |it| it.kernel_nanoseconds);
    let mut refinements = Vec::new();
    for (candidate, _) in (tried.iter()).filter(|(_, it)| kernel_time(it) < kernel_time(original)) {
        let Role::Prepared { partly } = candidate.role else {
            continue;
        };
        let refined = |how| Candidate {
            name: format!("{}, {how}", candidate.name),
            ..candidate.clone()
        };
        if !fixed.contains(Overlap::KEY) {
            refinements.push(Candidate {
                is_pipelined: true,
                ..refined("pipelined")
            });
        }
        if let Some((key, value)) = partly.filter(|(key, _)| !fixed.contains(key)) {
            let mut partial = refined("partial");
            partial.settings.insert(key.to_owned(), value.to_owned());
            refinements.push(partial);
        }
    }
    refinements
}

/// Combines the best candidate of each kind, if it helped. The best schedule of blocks depends on
/// where jobs and pages went, so the combination is tried under each schedule.
pub fn combinations(tried: &[(Candidate, Trial)]) -> Vec<Candidate> {
    use TrialKind::{Lease, Migration, Placement, Scheduling, Workload};
    let of_kind = |kind| tried.iter().filter(move |(it, _)| it.kind == kind);
    let speedup = |(_, trial): &&(Candidate, Trial)| trial.speedup.unwrap_or(0.0);
    let best_of = |kind| {
        let helpful = of_kind(kind).filter(|it| speedup(it) >= WORTH_COMBINING);
        Some(&helpful.min_by(|a, b| speedup(b).total_cmp(&speedup(a)))?.0)
    };
    let winners = [Workload, Lease, Placement, Migration]
        .into_iter()
        .filter_map(best_of)
        .collect_vec();
    let scheduled = of_kind(Scheduling).map(|(schedule, _)| [&winners[..], &[schedule]].concat());
    let sets = std::iter::once(winners.clone()).chain(scheduled);
    (sets
        .filter(|set| set.len() > 1)
        .map(|set| Candidate::combined(&set)))
    .collect()
}
