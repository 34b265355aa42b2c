//! A check's report as text.

use std::fmt::{self, Display, Formatter};

use cohesim_text::number::{grouped, percent};
use itertools::Itertools;

use super::caches::Caches;
use super::check::{Consistency, Report, Timestamps, Verdict};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        (self.reached.iter()).try_for_each(|it| writeln!(f, "{it}"))?;
        if let Some(violation) = self.violation.as_ref().or(self.alarm.as_ref()) {
            writeln!(f, "{violation}")?;
        }
        if let Some(deadlock) = self.queues.as_ref().and_then(|it| it.deadlock.as_ref()) {
            writeln!(
                f,
                "With finite queues, which the verdict does not cover:\n{deadlock}"
            )?;
        }
        let headline = match (self.verdict, &self.reason, &self.violation) {
            (_, _, Some(violation)) => format!(" ({})", violation.kind),
            (Verdict::Incomplete, Some(reason), _) => format!(": {reason}"),
            _ => String::new(),
        };
        writeln!(f, "{}: {}{headline}", self.protocol, self.verdict)?;
        let width = self
            .shapes
            .iter()
            .map(|run| run.line().len())
            .max()
            .unwrap_or(0);
        for run in &self.shapes {
            write!(
                f,
                "  {:width$}  {:>11} states, depth {}",
                run.line(),
                grouped(run.states),
                run.depth
            )?;
            run.time_bound
                .map_or(Ok(()), |bound| write!(f, ", times to {bound}"))?;
            run.zones
                .map_or(Ok(()), |zones| write!(f, "; {} zones", grouped(zones)))?;
            writeln!(f)?;
        }
        let width = self
            .searches
            .iter()
            .map(|it| it.to_string().len())
            .max()
            .unwrap_or(0);
        for search in &self.searches {
            let states = grouped(search.states);
            row(
                f,
                &search.subject.to_string(),
                &format!("{search:width$}  {states:>9} states"),
            )?;
        }
        if self.verdict == Verdict::Holds {
            (self.too_large.iter()).try_for_each(|search| row(f, "too large", search))?;
            self.guarantee_rows(f)?;
        } else if let (Verdict::Violated, Some(reason)) = (self.verdict, &self.reason) {
            return row(f, "recorded", reason);
        }
        self.large_check_rows(f)?;
        writeln!(
            f,
            "  {} states and {} transitions in {:.2} s",
            grouped(self.states),
            grouped(self.transitions),
            self.seconds
        )
    }
}

fn row(f: &mut Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    writeln!(f, "  {label:12} {text}")
}

impl Report {
    /// The rows on hash compaction, checkpoints and processes.
    fn large_check_rows(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(odds) = self.miss_probability {
            row(
                f,
                "compaction",
                &format!("the probability that a state was missed is {odds:.1e}"),
            )?;
        }
        if self.resumed {
            row(
                f,
                "checkpoint",
                "resumed; the counts include the earlier runs",
            )?;
        }
        let Some(bytes) = self.bytes_sent_per_state else {
            return Ok(());
        };
        let text = "shared the searches on integers; process 0 ran any other stages";
        row(f, "processes", &format!("{} {text}", self.processes.len()))?;
        let all: u64 = self.processes.iter().map(|share| share.states).sum();
        for (index, share) in self.processes.iter().enumerate() {
            let states = grouped(share.states);
            let percent = percent(Some(share.states as f64 / all as f64));
            row(
                f,
                "",
                &format!("process {index} held {states} states ({percent})"),
            )?;
        }
        row(f, "", &format!("{bytes:.1} bytes were sent for each state"))
    }

    fn caches_rows(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = match (self.caches, &self.caches_reason, self.promises) {
            (Caches::Bounded, None, _) => "bounded".to_owned(),
            (Caches::Bounded, Some(reason), _) => format!("bounded: {reason}"),
            (Caches::Any, _, "none") => "any: safety, but not deadlock or progress, on".to_owned(),
            (Caches::Any, _, promise) => {
                format!("any: safety and {promise}, but not deadlock or progress, on")
            }
        };
        row(f, "caches", &text)?;
        let names = self.caches_proofs.iter().map(|it| it.to_string().len());
        let width = names.max().unwrap_or(0);
        for proof in &self.caches_proofs {
            let (views, nodes) = (grouped(proof.views), proof.width);
            row(
                f,
                "",
                &format!("{proof:width$}  {views:>9} views of {nodes}"),
            )?;
        }
        let mut exception = self
            .caches_reason
            .iter()
            .filter(|_| self.caches == Caches::Any);
        exception.try_for_each(|it| row(f, "", it))
    }

    fn guarantee_rows(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let consistency = match self.consistency {
            Consistency::Proved => format!(
                "{} proved on these shapes{}, for programs of any length",
                self.promises,
                if self.searches.iter().any(|it| it.is_capped()) {
                    " within these caps"
                } else {
                    ""
                }
            ),
            Consistency::Tested => {
                format!("{} tested on the litmus suite, not proved", self.promises)
            }
            Consistency::None if self.promises == "none" => "nothing is promised".to_owned(),
            Consistency::None => format!("{} is neither proved nor tested", self.promises),
        };
        row(f, "consistency", &consistency)?;
        self.caches_rows(f)?;
        if let Some(values) = &self.checked_at {
            let text = format!("checked at {values}, and not at the protocol's own");
            row(f, "values", &text)?;
        }
        for (label, names) in [
            ("reached", self.reached.iter().map(|it| &it.name).join(", ")),
            ("not reached", self.unreached.join(", ")),
        ] {
            if !names.is_empty() {
                row(f, label, &names)?;
            }
        }
        if let Some(suite) = &self.litmus {
            let text = format!(
                "{} tests in {} placements, cold and with up to {} warm copies; {} placements disturbed too",
                suite.tests, suite.placements, suite.bounds.warm, suite.disturbed
            );
            row(f, "litmus", &text)?;
        }
        if self.random_programs > 0 {
            row(
                f,
                "stress",
                &format!(
                    "{} random moves and {} random programs on larger shapes",
                    grouped(self.random_moves),
                    self.random_programs
                ),
            )?;
        }
        match self.timestamps {
            Timestamps::None => {}
            Timestamps::Unbounded => row(
                f,
                "timestamps",
                "unbounded for safety; bounded, with leases of 1, for deadlock and progress",
            )?,
            Timestamps::Bounded => row(f, "timestamps", "bounded, with leases of 1")?,
        }
        row(
            f,
            "progress",
            match (self.progress, self.fair) {
                (true, true) => {
                    "every pending operation completes under fair scheduling, and spins see writes"
                }
                (true, false) => "every pending operation can still complete, and spins see writes",
                (false, _) => "no deadlock; the rest was not checked",
            },
        )?;
        let queues = self
            .queues
            .as_ref()
            .map_or(String::new(), ToString::to_string);
        for (index, line) in queues.lines().enumerate() {
            row(f, if index == 0 { "queues" } else { "" }, line)?;
        }
        match self.uncovered.len() {
            0 => row(f, "coverage", "every branch was taken")?,
            count => row(f, "coverage", &format!("{count} never taken:"))?,
        }
        for handler in &self.uncovered {
            row(
                f,
                "",
                &format!(
                    "{}  {}: {}",
                    handler.source, handler.machine, handler.handler
                ),
            )?;
        }
        row(
            f,
            "certificate",
            &self
                .reason
                .as_ref()
                .map_or("yes".to_owned(), |reason| format!("no: {reason}")),
        )
    }
}
