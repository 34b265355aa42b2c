//! A comparison as text, with its failures and its regression gate.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::number::{bytes, counted, percent, time};
use cohesim_text::table::Table;
use itertools::Itertools;

use super::run::{caveats, unbounded_entries};
use super::speedups::write_speedups;
use crate::labels::{UNBOUNDED, settings_suffix};
use crate::results::{Comparison, Failure, Gate, LabelledRun};
use crate::statistics::{geometric_mean, largest_first, ratio};

/// How many times as long `run` takes as the fastest run of its workload.
fn slowdown(run: &LabelledRun<'_>, workload: &[LabelledRun<'_>]) -> f64 {
    let times = workload.iter().map(|it| it.run.nanoseconds);
    ratio(run.run.nanoseconds, times.fold(f64::INFINITY, f64::min))
}

pub fn runs_table(workloads: &[Vec<LabelledRun<'_>>]) -> Table {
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
    let any_unbounded = workloads
        .iter()
        .flatten()
        .any(|it| !it.run.unbounded.is_empty());
    table.rows[0].extend(any_unbounded.then(|| UNBOUNDED.to_owned()));
    for workload in workloads {
        let mut previous_name = None;
        for labelled in workload {
            let (run, load) = (labelled.run, &labelled.run.latency.load);
            let largest = load.causes.iter().max_by(|a, b| a.1.total_cmp(b.1));
            let largest = largest
                .filter(|_| load.count > 0)
                .map(|(stage, time)| format!("{} {:.0}%", stage.name(), 100.0 * time / load.mean));
            let is_new = previous_name.replace(&run.workload) != Some(&run.workload);
            let cells = [
                printable(if is_new { &run.workload } else { "" }),
                labelled.label.to_owned(),
                time(run.nanoseconds),
                format!("{:.2}x", slowdown(labelled, workload)),
                time(load.mean),
                time(load.p50),
                time(load.p99),
                percent(run.hit_rates.l1),
                percent(run.hit_rates.l2),
                bytes(run.link_bytes),
                largest.unwrap_or_default(),
            ];
            table.row((cells.into_iter()).chain(any_unbounded.then(|| unbounded_entries(run))));
        }
    }
    table
}

/// The latency of the CPU's loads, if it made any in any run.
fn cpu_table(runs: &[LabelledRun<'_>]) -> Option<Table> {
    let mut table = Table::new(2, &["CPU loads beside", "protocol", "mean", "p50", "p99"]);
    for &LabelledRun { run, label, .. } in runs {
        if let Some(cpu) = &run.cpu_latency {
            let [mean, p50, p99] = [cpu.mean, cpu.p50, cpu.p99].map(time);
            table.row([printable(&run.workload), label.to_owned(), mean, p50, p99]);
        }
    }
    (table.rows.len() > 1).then_some(table)
}

/// The geometric mean of a configuration's slowdowns, if it ran every workload.
fn mean_slowdown(label: &str, workloads: &[Vec<LabelledRun<'_>>]) -> Option<f64> {
    let slowdowns = workloads.iter().map(|workload| {
        let run = workload.iter().find(|run| run.label == label)?;
        Some(slowdown(run, workload))
    });
    Some(geometric_mean(&slowdowns.collect::<Option<Vec<_>>>()?))
}

fn write_ranking(f: &mut fmt::Formatter<'_>, workloads: &[Vec<LabelledRun<'_>>]) -> fmt::Result {
    let labels = workloads.first().into_iter().flatten().map(|run| run.label);
    let means = labels.filter_map(|label| Some((label, mean_slowdown(label, workloads)?)));
    let ranking = largest_first(means.collect(), |(_, mean)| -mean);
    if ranking.len() < 2 || workloads.len() < 2 {
        return Ok(());
    }
    let mut ranking = (ranking.iter()).map(|(label, mean)| format!("{label} {mean:.2}x"));
    writeln!(f, "\nTime vs best, geometric mean: {}", ranking.join(", "))
}

impl Comparison {
    /// What a reader must know before trusting the figures.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let of_run = |LabelledRun { run, label, .. }| {
            let caveats = caveats(run).into_iter();
            caveats.map(move |it| printable(&format!("{} with {label}: {it}", run.workload)))
        };
        self.labelled_runs().into_iter().flat_map(of_run).collect()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut verdicts = Table::new(2, &["protocol", "verdict"]);
        for status in &self.protocols {
            verdicts.row([printable(&status.name), status.to_string()]);
        }
        write!(f, "{verdicts}")?;
        let workloads = self.by_workload();
        if let Some(first) = self.runs.first() {
            if self.runs.iter().all(|run| run.system == first.system) {
                write!(f, "\nOn {}:", printable(&first.system))?;
            }
            write!(f, "\n{}", runs_table(&workloads))?;
        }
        if let Some(table) = cpu_table(&self.labelled_runs()) {
            write!(f, "\n{table}")?;
        }
        match self.planned_runs {
            Some(planned) => {
                let finished = self.runs.len() + self.failures.len();
                writeln!(
                    f,
                    "\nOf {}, {finished} had finished.",
                    counted(planned as u64, "run")
                )?
            }
            None => write_ranking(f, &workloads)?,
        }
        write_speedups(f, &self.speedups)?;
        for difference in self.differences.iter().flatten() {
            write!(f, "\n{difference}")?;
        }
        for warning in self.warnings() {
            write!(f, "\nwarning: {warning}")?;
        }
        for failure in &self.failures {
            write!(f, "\n{failure}\n")?;
        }
        self.gate.iter().try_for_each(|gate| write!(f, "\n{gate}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        let sweep = settings_suffix(&self.sweep);
        let title = printable(&format!("{workload} on {system} with {protocol}{sweep}"));
        let message = self.violation.message.lines().map(printable).join("\n");
        write!(f, "violated: {title}\n{message}")
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (limit, runs) = (self.limit_percent, counted(self.judged, "run"));
        for it in &self.other_revisions {
            writeln!(
                f,
                "not judged: on {}, {} is from revision {} of the timing model and {} from revision \
                 {}; record the older one again",
                printable(&it.workload),
                it.contender,
                it.revision,
                it.baseline,
                it.baseline_revision
            )?;
        }
        if self.passed && self.judged > 0 {
            let claim = format!("none is over {limit}% slower than its baseline");
            return writeln!(f, "passed: of {runs}, {claim}");
        }
        self.regressions.iter().try_for_each(|it| {
            writeln!(
                f,
                "FAILED: on {}, {} is {:.2}% slower than {}, and the limit is {limit}%",
                printable(&it.workload),
                it.configuration,
                it.percent,
                it.baseline
            )
        })
    }
}
