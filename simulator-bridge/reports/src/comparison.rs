//! Protocols and systems side by side.

use std::collections::BTreeMap;
use std::fmt;

use cohesim_checker::{Certified, Consistency, Report, Timestamps, Verdict};
use cohesim_protocols::Protocol;
use cohesim_timing::{Error, Options, Run, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::format::{Table, UNVERIFIED, bytes, caveats, percent, time};

/// What the check said of a protocol.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The protocol's name.
    pub name: String,
    /// The memory model that it claims.
    pub promises: &'static str,
    /// `holds`, `violated`, `incomplete`, or `unverified` if it was not checked.
    pub verdict: &'static str,
    /// How far its promise is established, if it holds.
    pub consistency: Option<Consistency>,
    /// For which timestamps, if it holds.
    pub timestamps: Option<Timestamps>,
}

impl Standing {
    /// Of a protocol that was not checked.
    pub fn unverified(protocol: &Protocol) -> Self {
        Self {
            name: protocol.name.clone(),
            promises: protocol.promise.name(),
            verdict: "unverified",
            consistency: None,
            timestamps: None,
        }
    }

    /// Of a protocol that passed.
    pub fn certified(certified: &Certified) -> Self {
        Self {
            verdict: "holds",
            consistency: Some(certified.consistency()),
            timestamps: Some(certified.timestamps()),
            ..Self::unverified(certified.protocol())
        }
    }

    /// Of a protocol whose check failed or was cut short.
    pub fn refused(protocol: &Protocol, report: &Report) -> Self {
        Self {
            verdict: match report.verdict {
                Verdict::Violated => "violated",
                _ => "incomplete",
            },
            ..Self::unverified(protocol)
        }
    }

    fn detail(&self) -> String {
        let promise = self.promises;
        let consistency = match (self.verdict, self.consistency) {
            ("unverified", _) => return format!("{UNVERIFIED}: {promise} is only claimed"),
            (verdict, None) => return format!("{verdict}: not timed"),
            (_, Some(Consistency::Proved)) => format!("holds: {promise} proved"),
            (_, Some(Consistency::Tested)) => format!("holds: {promise} tested"),
            _ => "holds".to_owned(),
        };
        match self.timestamps {
            Some(Timestamps::Bounded) => consistency + ", bounded timestamps",
            Some(Timestamps::Unbounded) => consistency + ", unbounded timestamps",
            _ => consistency,
        }
    }
}

/// A run in which the protocol went wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The workload's name.
    pub workload: String,
    /// The system's name.
    pub system: String,
    /// The protocol's name.
    pub protocol: String,
    /// In a sweep, the value of each key that it varies.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, String>,
    /// What went wrong.
    pub violation: String,
}

impl Failure {
    /// Of a run that ended with `error`.
    pub fn new(simulation: &Simulation<'_>, workload: &Workload, error: &Error) -> Self {
        Self {
            workload: workload.name().to_owned(),
            system: simulation.system().name().to_owned(),
            protocol: simulation.label().to_owned(),
            sweep: BTreeMap::new(),
            violation: error.to_string(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        write!(
            f,
            "violated: {workload} on {system} with {protocol}{}\n{}",
            settings(&self.sweep),
            self.violation
        )
    }
}

fn settings(values: &BTreeMap<String, String>) -> String {
    values
        .iter()
        .map(|(key, value)| format!(" {key}={value}"))
        .join("")
}

/// One point of a sweep. A plain comparison has one, with no values.
pub struct Point<'a> {
    values: BTreeMap<String, String>,
    contenders: Vec<Simulation<'a>>,
    workloads: &'a [Workload],
}

impl<'a> Point<'a> {
    /// The contenders and the workloads have already been given these values.
    pub fn new(
        values: BTreeMap<String, String>,
        contenders: Vec<Simulation<'a>>,
        workloads: &'a [Workload],
    ) -> Self {
        Self {
            values,
            contenders,
            workloads,
        }
    }
}

/// Every workload on every contender, which is a protocol on a system. It displays as tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Every protocol that was asked for, timed or not.
    pub protocols: Vec<Standing>,
    /// By workload, by point of the sweep, and then by contender.
    pub runs: Vec<Run>,
    /// The runs that gave no figures.
    pub failures: Vec<Failure>,
}

impl Comparison {
    /// Makes the runs on all cores. Fails only for bad input or an interruption. The points list
    /// their workloads in the same order.
    pub fn run(
        protocols: Vec<Standing>,
        points: &[Point<'_>],
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let jobs = points.iter().flat_map(|point| {
            let pairs = point
                .workloads
                .iter()
                .enumerate()
                .cartesian_product(&point.contenders);
            pairs.map(|(workload, contender)| (workload, contender, &point.values))
        });
        let jobs = jobs
            .sorted_by_key(|((position, _), ..)| *position)
            .collect_vec();
        let results =
            jobs.into_par_iter()
                .with_max_len(1)
                .map(
                    |((_, workload), contender, values)| match contender.run(workload, options) {
                        Ok(mut run) => {
                            run.sweep.clone_from(values);
                            Ok(Ok(run))
                        }
                        Err(error) if error.is_violation() => Ok(Err(Failure {
                            sweep: values.clone(),
                            ..Failure::new(contender, workload, &error)
                        })),
                        Err(error) => Err(error),
                    },
                );
        let (mut runs, mut failures) = (Vec::new(), Vec::new());
        for result in results.collect::<Result<Vec<_>, _>>()? {
            match result {
                Ok(run) => runs.push(run),
                Err(failure) => failures.push(failure),
            }
        }
        Ok(Self {
            protocols,
            runs,
            failures,
        })
    }

    fn workloads(&self) -> impl Iterator<Item = &[Run]> {
        self.runs.chunk_by(|a, b| a.workload == b.workload)
    }

    fn contender(&self, run: &Run) -> String {
        let mut name = run.protocol.clone();
        if self.runs.iter().any(|other| other.system != run.system) {
            name += &format!(" on {}", run.system);
        }
        name += &settings(&run.sweep);
        if !run.verified {
            name += &format!(" ({UNVERIFIED})");
        }
        name
    }

    /// The geometric mean of a contender's times over the best, if it ran every workload.
    fn overall(&self, contender: &Run) -> Option<f64> {
        let same = |run: &&Run| {
            run.protocol == contender.protocol
                && run.system == contender.system
                && run.sweep == contender.sweep
        };
        let logs = self
            .workloads()
            .map(|runs| Some(slowdown(runs.iter().find(same)?, runs).ln()));
        Some((logs.sum::<Option<f64>>()? / self.workloads().count() as f64).exp())
    }

    fn runs_table(&self) -> Table {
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
        for runs in self.workloads() {
            for (index, run) in runs.iter().enumerate() {
                let load = &run.latency.load;
                let largest = load.causes.iter().max_by(|a, b| a.1.total_cmp(b.1));
                let largest = largest.filter(|_| load.count > 0).map(|(cause, part)| {
                    format!("{} {:.0}%", cause.name(), 100.0 * part / load.mean)
                });
                table.row([
                    if index == 0 {
                        run.workload.clone()
                    } else {
                        String::new()
                    },
                    self.contender(run),
                    time(run.nanoseconds),
                    format!("{:.2}x", slowdown(run, runs)),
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
}

fn slowdown(run: &Run, rivals: &[Run]) -> f64 {
    let best = rivals
        .iter()
        .map(|run| run.nanoseconds)
        .fold(f64::INFINITY, f64::min);
    if run.nanoseconds == best {
        1.0
    } else {
        run.nanoseconds / best
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut verdicts = Table::new(2, &["protocol", "verdict"]);
        for standing in &self.protocols {
            verdicts.row([standing.name.clone(), standing.detail()]);
        }
        write!(f, "{verdicts}")?;
        if let Some(first) = self.runs.first() {
            if self.runs.iter().all(|run| run.system == first.system) {
                write!(f, "\nOn {}:", first.system)?;
            }
            write!(f, "\n{}", self.runs_table())?;
        }
        let contenders = self.workloads().next().unwrap_or_default().iter();
        let mut ranks: Vec<_> = contenders
            .filter_map(|run| Some((self.overall(run)?, run)))
            .collect();
        if ranks.len() > 1 && self.workloads().count() > 1 {
            ranks.sort_by(|a, b| a.0.total_cmp(&b.0));
            let show = |&(mean, run): &(f64, &Run)| format!("{} {mean:.2}x", self.contender(run));
            let ranks: Vec<_> = ranks.iter().map(show).collect();
            writeln!(f, "\nTime vs best, geometric mean: {}", ranks.join(", "))?;
        }
        for run in &self.runs {
            for caveat in caveats(run) {
                let (workload, contender) = (&run.workload, self.contender(run));
                write!(f, "\nwarning: {workload} with {contender}: {caveat}")?;
            }
        }
        self.failures
            .iter()
            .try_for_each(|failure| write!(f, "\n{failure}\n"))
    }
}
