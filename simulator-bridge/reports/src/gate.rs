//! A comparison as a regression test.

use std::fmt;

use serde::Serialize;

use crate::comparison::ratio;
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

impl Comparison {
    /// Whether no run takes over `limit_percent` longer than the first of its workload. A gate
    /// with nothing to compare could never fail, so that is an error.
    pub fn judge(&mut self, limit_percent: f64) -> Result<bool, Error> {
        let (mut judged, mut regressions) = (0, Vec::new());
        for entry in self.entries().filter(|it| it.baseline != it.index) {
            let baseline = self.entry(entry.baseline);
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
