//! The result of a regression gate as text.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::number::counted;

use crate::results::{Gate, Regression};

impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, percent) = (printable(&self.workload), self.percent);
        let (run, baseline) = (&self.configuration, &self.baseline);
        write!(
            f,
            "on {workload}, {run} is {percent:.2}% slower than {baseline}"
        )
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
        for regression in &self.within_noise {
            writeln!(
                f,
                "within the noise: {regression}, but their intervals overlap"
            )?;
        }
        for it in &self.without_baseline {
            writeln!(
                f,
                "FAILED: on {}, {} has no baseline and is the baseline of no run; add its partner, or leave it out",
                printable(&it.workload),
                it.contender
            )?;
        }
        for regression in &self.regressions {
            writeln!(f, "FAILED: {regression}, and the limit is {limit}%")?;
        }
        if self.passed && self.judged > 0 {
            let beyond = if self.within_noise.is_empty() {
                ""
            } else {
                ", beyond the noise"
            };
            writeln!(
                f,
                "passed: of {runs}, none is over {limit}% slower than its baseline{beyond}"
            )?;
        }
        Ok(())
    }
}
