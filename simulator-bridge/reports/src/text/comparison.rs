//! A comparison as text, with its failures.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::number::{bytes, counted, percent, time};
use cohesim_text::table::Table;
use cohesim_timing::{Latency, Run};
use itertools::Itertools;

use super::run::{caveats, unbounded_entries};
use super::set_up::{set_up_table, traffic_table};
use super::speedups::write_speedups;
use crate::labels::{UNBOUNDED, WITHIN_NOISE, interval_text, settings_suffix};
use crate::noise::is_within_noise;
use crate::results::{Comparison, Failure, LabelledRun};
use crate::set_up::{Aspect, ISSUE, PROMISE};
use crate::statistics::{geometric_mean, largest_first, ratio};

fn fastest<'a>(workload: &[LabelledRun<'a>]) -> &'a Run {
    let runs = workload.iter().map(|it| it.run);
    let fastest = runs.min_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
    fastest.expect("a workload is known only by its runs")
}

/// How many times as long `run` takes as the fastest run of its workload.
fn slowdown(run: &LabelledRun<'_>, workload: &[LabelledRun<'_>]) -> f64 {
    ratio(run.run.nanoseconds, fastest(workload).nanoseconds)
}

/// The stage in which loads spend the longest, with its share of their latency.
fn top_stage(load: &Latency) -> String {
    let largest = load.causes.iter().max_by(|a, b| a.1.total_cmp(b.1));
    let largest = largest.filter(|_| load.mean > 0.0);
    largest.map_or(String::new(), |(stage, time)| {
        format!("{} {:.0}%", stage.name(), 100.0 * time / load.mean)
    })
}

/// The columns that follow the others, if any run has something to put in them.
const OPTIONAL_COLUMNS: [Aspect; 3] = [
    ("interval", |run| run.interval.map(interval_text)),
    ("tuned to", |run| {
        let settings = settings_suffix(run.tuned.as_ref()?);
        Some(printable(
            settings.strip_prefix(' ').unwrap_or("nothing to tune"),
        ))
    }),
    (UNBOUNDED, |run| {
        (!run.unbounded.is_empty()).then(|| unbounded_entries(run))
    }),
];

pub fn runs_table(workloads: &[Vec<LabelledRun<'_>>]) -> Table {
    let mut heading = vec![
        "workload", "protocol", PROMISE.0, ISSUE.0, "time", "vs best",
    ];
    heading.extend([
        "load mean",
        "p50",
        "p99",
        "L1 hits",
        "L2 hits",
        "link bytes",
    ]);
    heading.push("a load's top stage");
    let is_used =
        |(_, value): &Aspect| workloads.iter().flatten().any(|it| value(it.run).is_some());
    let optional = OPTIONAL_COLUMNS.into_iter().filter(is_used).collect_vec();
    heading.extend(optional.iter().map(|it| it.0));
    let mut table = Table::new(4, &heading);
    for workload in workloads {
        let mut previous_name = None;
        for labelled in workload {
            let (run, load) = (labelled.run, &labelled.run.latency.load);
            let is_new = previous_name.replace(&run.workload) != Some(&run.workload);
            let is_noise = is_within_noise(run, fastest(workload));
            let mark = if is_noise { WITHIN_NOISE } else { "" };
            let cell = |(_, value): &Aspect| value(run).unwrap_or_default();
            let cells = [
                printable(if is_new { &run.workload } else { "" }),
                labelled.label.to_owned(),
                cell(&PROMISE),
                cell(&ISSUE),
                time(run.nanoseconds),
                format!("{mark}{:.2}x", slowdown(labelled, workload)),
                time(load.mean),
                time(load.p50),
                time(load.p99),
                percent(run.hit_rates.l1),
                percent(run.hit_rates.l2),
                bytes(run.link_bytes),
                top_stage(load),
            ];
            table.row(cells.into_iter().chain(optional.iter().map(cell)));
        }
    }
    table
}

/// What the intervals and the mark of noise in a table of runs mean, if it has them.
pub fn noise_note(workloads: &[Vec<LabelledRun<'_>>]) -> Option<String> {
    let seeds = workloads.iter().flatten().map(|it| it.run.seeds.len());
    let seeds = seeds.filter(|&count| count > 0).unique().join(" or ");
    let is_noisy =
        |runs: &Vec<LabelledRun<'_>>| runs.iter().any(|it| is_within_noise(it.run, fastest(runs)));
    let parts = [
        (!seeds.is_empty())
            .then(|| format!("A run with an interval is the median of {seeds} seeds.")),
        (workloads.iter().any(is_noisy))
            .then(|| format!("A time marked {WITHIN_NOISE} is within the noise of the best.")),
    ];
    Some(parts.iter().flatten().join(" ")).filter(|it| !it.is_empty())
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
        if let Some(note) = noise_note(&workloads) {
            writeln!(f, "{note}")?;
        }
        let configurations = self.by_configuration();
        let tables = [
            cpu_table(&self.labelled_runs()),
            set_up_table(&configurations),
            traffic_table(&configurations, workloads.len()),
        ];
        (tables.iter().flatten()).try_for_each(|table| write!(f, "\n{table}"))?;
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
        let mut sweep = settings_suffix(&self.sweep);
        if self.seed != 0 {
            sweep += &format!(", under --seed {}", self.seed);
        }
        let title = printable(&format!("{workload} on {system} with {protocol}{sweep}"));
        let message = self.violation.message.lines().map(printable).join("\n");
        write!(f, "violated: {title}\n{message}")
    }
}
