//! A comparison as text.

use std::fmt;

use itertools::Itertools;

use crate::comparison::{Entry, ratio};
use crate::format::{Table, bytes, caveats, percent, printable, time};
use crate::{Comparison, speedups};

fn slowdown(entry: &Entry<'_>, rivals: &[Entry<'_>]) -> f64 {
    let times = rivals.iter().map(|it| it.run.nanoseconds);
    ratio(entry.run.nanoseconds, times.fold(f64::INFINITY, f64::min))
}

pub(crate) fn runs_table(workloads: &[Vec<Entry<'_>>]) -> Table {
    let heading = [
        "workload",
        "protocol",
        "time",
        "vs best",
        "load mean",
        "p50",
        "p99",
        "L1 hits",
        "L2 hits",
        "link bytes",
        "most of a load",
    ];
    let mut table = Table::new(2, &heading);
    for entries in workloads {
        let mut previous = None;
        for entry in entries {
            let (run, load) = (entry.run, &entry.run.latency.load);
            let largest = load.causes.iter().max_by(|a, b| a.1.total_cmp(b.1));
            let largest = largest
                .filter(|_| load.count > 0)
                .map(|(cause, part)| format!("{} {:.0}%", cause.name(), 100.0 * part / load.mean));
            let is_new = previous.replace(&run.workload) != Some(&run.workload);
            table.row([
                printable(if is_new { &run.workload } else { "" }),
                entry.label.to_owned(),
                time(run.nanoseconds),
                format!("{:.2}x", slowdown(entry, entries)),
                time(load.mean),
                time(load.p50),
                time(load.p99),
                percent(run.hit_rates.l1),
                percent(run.hit_rates.l2),
                bytes(run.link_bytes),
                largest.unwrap_or_default(),
            ]);
        }
    }
    table
}

/// Of the runs in which the CPU made loads, if there are any.
fn cpu_table(comparison: &Comparison) -> Option<Table> {
    let mut table = Table::new(2, &["CPU loads beside", "protocol", "mean", "p50", "p99"]);
    let mut any = false;
    for Entry { run, label, .. } in comparison.entries() {
        let Some(cpu) = &run.cpu_latency else {
            continue;
        };
        let times = [cpu.mean, cpu.p50, cpu.p99].map(time);
        table.row(
            [printable(&run.workload), label.to_owned()]
                .into_iter()
                .chain(times),
        );
        any = true;
    }
    any.then_some(table)
}

/// The geometric mean of a contender's times over the best, if it ran every workload.
fn overall(label: &str, workloads: &[Vec<Entry<'_>>]) -> Option<f64> {
    let logs = workloads.iter().map(|entries| {
        let entry = entries.iter().find(|entry| entry.label == label)?;
        Some(slowdown(entry, entries).ln())
    });
    Some((logs.sum::<Option<f64>>()? / workloads.len() as f64).exp())
}

fn ranking(f: &mut fmt::Formatter<'_>, workloads: &[Vec<Entry<'_>>]) -> fmt::Result {
    let contenders = workloads.first().into_iter().flatten();
    let ranks = contenders.filter_map(|it| Some((overall(it.label, workloads)?, it.label)));
    let ranks = ranks.sorted_by(|a, b| a.0.total_cmp(&b.0));
    if ranks.len() < 2 || workloads.len() < 2 {
        return Ok(());
    }
    let ranks = ranks.map(|(mean, label)| format!("{label} {mean:.2}x"));
    writeln!(f, "\nTime vs best, geometric mean: {}", ranks.format(", "))
}

impl Comparison {
    /// What a reader must know before trusting the figures.
    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.entries().flat_map(|Entry { run, label, .. }| {
            caveats(run).map(move |it| printable(&format!("{} with {label}: {it}", run.workload)))
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut verdicts = Table::new(2, &["protocol", "verdict"]);
        for standing in &self.protocols {
            verdicts.row([printable(&standing.name), standing.detail()]);
        }
        write!(f, "{verdicts}")?;
        let workloads = self.workloads();
        if let Some(first) = self.runs.first() {
            if self.runs.iter().all(|run| run.system == first.system) {
                write!(f, "\nOn {}:", printable(&first.system))?;
            }
            write!(f, "\n{}", runs_table(&workloads))?;
        }
        cpu_table(self)
            .iter()
            .try_for_each(|it| write!(f, "\n{it}"))?;
        ranking(f, &workloads)?;
        speedups::write(f, &self.speedups)?;
        for difference in self.differences.iter().flatten() {
            write!(f, "\n{difference}")?;
        }
        for warning in self.warnings() {
            write!(f, "\nwarning: {warning}")?;
        }
        for failure in &self.failures {
            write!(f, "\n{failure}\n")?;
        }
        self.gate.iter().try_for_each(|it| write!(f, "\n{it}"))
    }
}
