//! What there is to try, at first and after the first results.

use std::collections::BTreeMap;

use cohesim_timing::System;
use cohesim_workloads::Role;
use itertools::Itertools;

use crate::{Kind, Trial, Tuner};

/// Each lease is tried this many times shorter and longer. Every value costs a check.
const LEASE_FACTOR: i64 = 4;
/// A smaller speed-up may come from no more than another order of events.
const WORTH_COMBINING: f64 = 1.005;
const PLACEMENTS: [&str; 3] = ["interleave", "split", "first_touch"];
const SCHEDULES: [&str; 3] = ["workload", "round_robin", "contiguous"];
const MIGRATION_SIZES: [&str; 4] = ["4 KiB", "64 KiB", "512 KiB", "2 MiB"];

/// A trial that is still to be made.
#[derive(Clone)]
pub(crate) struct Change {
    pub name: String,
    pub kind: Kind,
    pub settings: BTreeMap<String, String>,
    /// Whether the host works while the kernels run.
    pub pipelined: bool,
    role: Role,
}

impl Change {
    pub fn none() -> Self {
        Self {
            name: "original".to_owned(),
            kind: Kind::Original,
            settings: BTreeMap::new(),
            pipelined: false,
            role: Role::Candidate,
        }
    }

    fn of_key(kind: Kind, key: &str, value: &str) -> Self {
        Self {
            name: format!("{key}={value}"),
            kind,
            settings: BTreeMap::from([(key.to_owned(), value.to_owned())]),
            ..Self::none()
        }
    }

    fn together(changes: &[&Self]) -> Self {
        Self {
            name: changes.iter().map(|it| &it.name).join(" + "),
            kind: Kind::Combination,
            settings: changes.iter().flat_map(|it| it.settings.clone()).collect(),
            pipelined: changes.iter().any(|it| it.pipelined),
            role: Role::Candidate,
        }
    }
}

fn has(system: &System, key: &str, value: &str) -> bool {
    let changed = system.with([(key, value)]);
    changed.is_ok_and(|changed| changed.source() == system.source())
}

pub(crate) fn pages(system: &System) -> bool {
    has(system, "residence", "unified")
}

impl Tuner<'_> {
    /// What the user has set stays as it is.
    fn is_free(&self, key: &str) -> bool {
        self.settings.iter().all(|setting| setting.0 != key)
    }

    /// The changes of one thing.
    pub(crate) fn singles(&self) -> Vec<Change> {
        let variants = self.workload.variants();
        let variants =
            variants.filter(|it| it.settings.first().is_some_and(|it| self.is_free(it.0)));
        let variants = variants.map(|variant| {
            let settings = variant.settings.iter().filter(|it| self.is_free(it.0));
            Change {
                name: variant.name.to_owned(),
                kind: match variant.role {
                    Role::Bound => Kind::Bound,
                    Role::Paged if !pages(self.system) => Kind::Comparison,
                    _ => Kind::Workload,
                },
                settings: settings
                    .map(|&(key, value)| (key.into(), value.into()))
                    .collect(),
                pipelined: false,
                role: variant.role,
            }
        });
        let mut changes = variants.collect_vec();
        for (key, length) in self.leases() {
            let lengths = [length / LEASE_FACTOR, length.saturating_mul(LEASE_FACTOR)];
            let lengths = lengths.into_iter().map(|it| it.max(1)).dedup();
            let lengths = lengths.filter(|&it| it != length && self.is_free(&key));
            changes.extend(lengths.map(|it| Change::of_key(Kind::Lease, &key, &it.to_string())));
        }
        let sizes = if pages(self.system) {
            &MIGRATION_SIZES[..]
        } else {
            &[]
        };
        for (kind, key, values) in [
            (Kind::Placement, "placement", &PLACEMENTS[..]),
            (Kind::Scheduling, "scheduling", &SCHEDULES),
            (Kind::Migration, "paging.migration_size", sizes),
        ] {
            let others = values
                .iter()
                .filter(|it| self.is_free(key) && !has(self.system, key, it));
            changes.extend(others.map(|value| Change::of_key(kind, key, &value.replace(' ', ""))));
        }
        changes
    }

    /// Hiding or cutting the host's work can pay only where it made the kernels faster.
    pub(crate) fn refinements(&self, original: &Trial, tried: &[(Change, Trial)]) -> Vec<Change> {
        let kernels = |trial: &Trial| {
            trial
                .run
                .as_ref()
                .map_or(f64::INFINITY, |it| it.kernel_nanoseconds)
        };
        let mut changes = Vec::new();
        for (change, _) in tried.iter().filter(|it| kernels(&it.1) < kernels(original)) {
            let Role::Prepared { partly } = change.role else {
                continue;
            };
            let refined = |how| Change {
                name: format!("{}, {how}", change.name),
                ..change.clone()
            };
            if self.is_free(cohesim_workloads::Overlap::KEY) {
                changes.push(Change {
                    pipelined: true,
                    ..refined("pipelined")
                });
            }
            if let Some((key, value)) = partly.filter(|it| self.is_free(it.0)) {
                let mut partial = refined("partial");
                partial.settings.insert(key.to_owned(), value.to_owned());
                changes.push(partial);
            }
        }
        changes
    }
}

/// The best change of each kind, if it helped, all together. Where blocks should go depends on
/// where jobs and pages went, so that is asked again.
pub(crate) fn combinations(tried: &[(Change, Trial)]) -> Vec<Change> {
    let gain = |it: &&(Change, Trial)| it.1.speedup.unwrap_or(0.0);
    let helpful = tried
        .iter()
        .filter(|it| gain(it) >= WORTH_COMBINING && it.0.kind < Kind::Combination);
    let ranked =
        helpful.sorted_by(|a, b| a.0.kind.cmp(&b.0.kind).then(gain(b).total_cmp(&gain(a))));
    let winners = ranked.map(|it| &it.0).dedup_by(|a, b| a.kind == b.kind);
    let winners = winners
        .filter(|it| it.kind != Kind::Scheduling)
        .collect_vec();
    let schedules = tried
        .iter()
        .map(|it| &it.0)
        .filter(|it| it.kind == Kind::Scheduling);
    let sets = schedules.map(|schedule| [&winners[..], &[schedule]].concat());
    let sets = std::iter::once(winners.clone()).chain(sets);
    sets.filter(|set| set.len() > 1)
        .map(|set| Change::together(&set))
        .collect()
}
