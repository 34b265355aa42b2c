//! The change in run time, shared out among causes.
//!
//! Summed latency alone can mislead: a cycle that one lone warp waits costs far more run time than
//! a cycle that one of thousands does. By Little's law, a kernel's time is its summed latency over
//! the requests in flight. So each cause's change counts at the mean of the two sides' exchange
//! rates, and the change of that rate is the effect of overlap. The effects sum to the whole.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::blame::Blame;
use super::difference::{BODY, Change};
use crate::format::key;

const OVERLAP: &str = "overlap";

/// The launches of one kernel, in nanoseconds.
#[derive(Clone, Debug, Default)]
pub struct KernelCost {
    pub name: String,
    /// From first request to last answer.
    pub time: f64,
    /// Summed latency, in the order of [`Blame::ALL`].
    pub blames: [f64; Blame::ALL.len()],
}

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub name: String,
    /// Its name in text.
    #[serde(skip)]
    pub label: String,
    pub change_nanoseconds: f64,
}

impl Effect {
    pub fn is_overlap(&self) -> bool {
        self.name == OVERLAP
    }
}

/// The mean requests in flight, in the baseline and the run, in the kernel where that matters most.
#[derive(Clone, Debug, Serialize)]
pub struct InFlight {
    pub kernel: String,
    pub baseline_requests: f64,
    pub requests: f64,
}

/// The baseline comes first. The effects that go farthest in `direction` do too.
pub fn of(
    sides: [&[KernelCost]; 2],
    phases: &[Change],
    direction: f64,
) -> (Vec<Effect>, Option<InFlight>) {
    let (absent, mut kernels) = (KernelCost::default(), IndexMap::new());
    for (side, costs) in sides.into_iter().enumerate() {
        for cost in costs {
            kernels.entry(&cost.name).or_insert([&absent; 2])[side] = cost;
        }
    }
    let (mut blames, mut overlaps) = ([0.0; Blame::ALL.len()], Vec::new());
    for (name, pair @ [old, new]) in kernels {
        let sums = pair.map(|it| it.blames.iter().sum::<f64>());
        let rates = [0, 1].map(|side| (sums[side] > 0.0).then(|| pair[side].time / sums[side]));
        let rate =
            rates.iter().flatten().sum::<f64>() / rates.iter().flatten().count().max(1) as f64;
        for (index, sum) in blames.iter_mut().enumerate() {
            *sum += rate * (new.blames[index] - old.blames[index]);
        }
        let overlap = new.time - old.time - rate * (sums[1] - sums[0]);
        let in_flight = rates[0].zip(rates[1]).map(|(old, new)| InFlight {
            kernel: name.clone(),
            baseline_requests: 1.0 / old,
            requests: 1.0 / new,
        });
        overlaps.push((overlap, in_flight));
    }
    let overlap: f64 = overlaps.iter().map(|it| it.0).sum();
    let most = overlaps
        .into_iter()
        .max_by(|a, b| (a.0 * overlap).total_cmp(&(b.0 * overlap)));

    let effect = |name: &str, label: &str, change: f64| Effect {
        name: name.to_owned(),
        label: label.to_owned(),
        change_nanoseconds: change,
    };
    let blames = Blame::ALL.into_iter().zip(blames);
    let phases = phases.iter().filter(|it| it.name != BODY);
    let effects = (blames.map(|(it, change)| effect(&key(it), it.name(), change)))
        .chain([effect(OVERLAP, OVERLAP, overlap)])
        .chain(phases.map(|it| effect(&it.name, &it.label, it.change_nanoseconds)));
    let size = |it: &Effect| direction * it.change_nanoseconds + 0.0;
    let effects = effects.sorted_by(|a, b| size(b).total_cmp(&size(a)));
    (effects.collect(), most.and_then(|it| it.1))
}
