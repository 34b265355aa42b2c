//! How much faster one system is than the others, over all workloads.

use std::collections::BTreeMap;
use std::fmt;

use cohesim_timing::Run;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::comparison::{Entry, ratio};
use crate::format::{Table, printable, settings};

/// The speed-up of the first contender over another, at one point of a sweep.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Speedup {
    /// The first contender's system.
    pub system: String,
    /// Its protocol.
    pub protocol: String,
    /// The other's system.
    pub over_system: String,
    /// The other's protocol.
    pub over_protocol: String,
    /// The point of the sweep, if there is one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, String>,
    /// For each workload that both ran, the other's time over the first's.
    pub workloads: BTreeMap<String, f64>,
    /// Of those.
    pub geometric_mean: f64,
    /// The same of the time in kernels, which leaves out copies.
    pub kernel_geometric_mean: f64,
    /// What a paper reports for the two systems.
    pub published: Option<f64>,
}

/// A point of the sweep, a system and a protocol.
type Contender = (BTreeMap<String, String>, String, String);

#[derive(Deserialize)]
struct Published {
    source: String,
    times: BTreeMap<String, f64>,
}

fn published() -> Published {
    toml::from_str(cohesim_specs::PUBLISHED).expect("a test reads it")
}

/// Gives none unless the runs are of several systems, or of a sweep.
pub(crate) fn of(workloads: &[Vec<Entry<'_>>]) -> Vec<Speedup> {
    let runs = || workloads.iter().flatten().map(|entry| entry.run);
    if runs().map(|run| &run.system).all_equal() && runs().all(|run| run.sweep.is_empty()) {
        return Vec::new();
    }
    let key = |run: &Run| (run.sweep.clone(), run.system.clone(), run.protocol.clone());
    let (contenders, times) = (runs().map(key).unique().collect_vec(), published().times);
    let against_first = |other: &Contender| {
        let first = contenders
            .iter()
            .find(|it| it.0 == other.0)
            .filter(|&it| it != other)?;
        let pairs = workloads.iter().filter_map(|entries| {
            let run = |wanted: &Contender| {
                entries
                    .iter()
                    .map(|it| it.run)
                    .find(|run| key(run) == *wanted)
            };
            run(first).zip(run(other))
        });
        let pairs = Some(pairs.collect_vec()).filter(|pairs| !pairs.is_empty())?;
        let mean = |time: fn(&Run) -> f64| {
            let logs = pairs
                .iter()
                .map(|(first, other)| ratio(time(other), time(first)).ln());
            (logs.sum::<f64>() / pairs.len() as f64).exp()
        };
        let each = pairs
            .iter()
            .map(|(a, b)| (a.workload.clone(), ratio(b.nanoseconds, a.nanoseconds)));
        let published = times.get(&other.1).zip(times.get(&first.1));
        Some(Speedup {
            system: first.1.clone(),
            protocol: first.2.clone(),
            over_system: other.1.clone(),
            over_protocol: other.2.clone(),
            sweep: other.0.clone(),
            workloads: each.collect(),
            geometric_mean: mean(|run| run.nanoseconds),
            kernel_geometric_mean: mean(|run| run.kernel_nanoseconds),
            published: published
                .filter(|_| other.1 != first.1)
                .map(|(other, first)| other / first),
        })
    };
    contenders.iter().filter_map(against_first).collect()
}

impl Speedup {
    fn rival(&self) -> String {
        printable(&format!("{} on {}", self.over_protocol, self.over_system))
    }
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or("-".to_owned(), |it| format!("{it:.2}x"))
}

fn headed(columns: impl Iterator<Item = String>) -> Table {
    let heading = std::iter::once(String::new()).chain(columns).collect_vec();
    Table::new(1, &heading.iter().map(String::as_str).collect_vec())
}

/// A column for each rival.
fn by_workload(speedups: &[Speedup]) -> Table {
    let mut table = headed(speedups.iter().map(Speedup::rival));
    let mut row = |name: &str, value: &dyn Fn(&Speedup) -> Option<f64>| {
        table.row(std::iter::once(printable(name)).chain(speedups.iter().map(value).map(times)));
    };
    for workload in speedups.iter().flat_map(|it| it.workloads.keys()).unique() {
        row(workload, &|it| it.workloads.get(workload).copied());
    }
    row("geometric mean", &|it| Some(it.geometric_mean));
    row("  of kernels alone", &|it| Some(it.kernel_geometric_mean));
    if speedups.iter().any(|it| it.published.is_some()) {
        row("the paper's mean", &|it| it.published);
    }
    table
}

/// A row for each rival, with its geometric mean at each point of the sweep.
fn by_point(speedups: &[Speedup]) -> Table {
    let points = speedups.iter().map(|it| &it.sweep).unique().collect_vec();
    let mut table = headed(points.iter().map(|it| printable(settings(it).trim())));
    for rival in speedups.iter().map(Speedup::rival).unique() {
        let at = |point| {
            speedups
                .iter()
                .find(|it| it.sweep == point && it.rival() == rival)
        };
        let means = points
            .iter()
            .map(|&point| times(at(point.clone()).map(|it| it.geometric_mean)));
        table.row(std::iter::once(rival.clone()).chain(means));
    }
    table
}

pub(crate) fn write(f: &mut fmt::Formatter<'_>, speedups: &[Speedup]) -> fmt::Result {
    let Some(Speedup {
        system,
        protocol,
        sweep,
        ..
    }) = speedups.first()
    else {
        return Ok(());
    };
    write!(
        f,
        "\n{}",
        printable(&format!("Speed-up of {protocol} on {system}"))
    )?;
    if !sweep.is_empty() {
        return write!(f, ", as a geometric mean, over:\n{}", by_point(speedups));
    }
    write!(f, " over:\n{}", by_workload(speedups))?;
    if speedups.iter().any(|it| it.published.is_some()) {
        writeln!(
            f,
            "The paper is {}. Nothing is fitted to it.",
            published().source
        )?;
    }
    Ok(())
}
