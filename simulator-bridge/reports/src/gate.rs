//! A comparison as a regression test.

use std::fmt;

use cohesim_timing::Run;
use itertools::Itertools;
use serde::Serialize;

use crate::comparison::{Entry, ratio};
use crate::format::{counted, printable};
use crate::{Comparison, Error};

/// Which runs are slower than their baselines by more than a limit. It displays as text.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    limit_percent: f64,
    pub(crate) passed: bool,
    /// How many runs were held to a baseline.
    judged: u64,
    regressions: Vec<Regression>,
}

#[derive(Clone, Debug, Serialize)]
struct Regression {
    workload: String,
    contender: String,
    baseline: String,
    percent: f64,
}

/// What a run may share with its baseline, the closest likeness first. Only stored runs can have the
/// first: a live comparison makes each run once.
const LIKENESSES: [fn(&Run, &Run) -> bool; 4] = [
    |a, b| a.sweep == b.sweep && a.system == b.system && a.protocol == b.protocol,
    |a, b| a.sweep == b.sweep && a.system == b.system,
    |a, b| a.sweep == b.sweep,
    |_, _| true,
];

/// Each run of one workload that is judged, with its baseline: the first run that is like it, in the
/// closest way in which any two are alike.
fn with_baselines<'a>(runs: &[Entry<'a>]) -> Vec<[Entry<'a>; 2]> {
    let pairs = LIKENESSES.iter().map(|alike| {
        let pair = |(index, entry): (usize, &Entry<'a>)| {
            let baseline = runs[..index].iter().find(|it| alike(it.run, entry.run))?;
            Some([*entry, *baseline])
        };
        runs.iter().enumerate().filter_map(pair).collect_vec()
    });
    let mut pairs = pairs.filter(|pairs| !pairs.is_empty());
    pairs.next().unwrap_or_default()
}

impl Comparison {
    /// Whether no run takes over `limit_percent` longer than the first like it. A gate with nothing
    /// to compare could never fail, so that is an error.
    pub fn judge(&mut self, limit_percent: f64) -> Result<bool, Error> {
        let (mut judged, mut regressions) = (0, Vec::new());
        let workloads = self.entries().into_group_map_by(|entry| entry.baseline);
        let pairs = workloads.values().flat_map(|runs| with_baselines(runs));
        for [entry, baseline] in pairs.sorted_by_key(|pair| pair[0].index) {
            let [time, base] = [entry, baseline].map(|it| it.run.nanoseconds);
            judged += 1;
            if (time - base) * 100.0 > limit_percent * base {
                regressions.push(Regression {
                    workload: entry.run.workload.clone(),
                    contender: entry.label.to_owned(),
                    baseline: baseline.label.to_owned(),
                    percent: 100.0 * (ratio(time, base) - 1.0),
                });
            }
        }
        if judged == 0 {
            return Err(Error::Unfit(
                "--fail-above needs two runs of one workload, the baseline first".to_owned(),
            ));
        }
        let passed = regressions.is_empty();
        self.gate = Some(Gate {
            limit_percent,
            passed,
            judged,
            regressions,
        });
        Ok(passed)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = self.limit_percent;
        if self.passed {
            let runs = counted(self.judged, "run");
            return writeln!(
                f,
                "passed: of {runs}, none is over {limit}% slower than its baseline"
            );
        }
        self.regressions.iter().try_for_each(|it| {
            writeln!(
                f,
                "FAILED: on {}, {} is {:.2}% slower than {}, and the limit is {limit}%",
                printable(&it.workload),
                it.contender,
                it.percent,
                it.baseline
            )
        })
    }
}
