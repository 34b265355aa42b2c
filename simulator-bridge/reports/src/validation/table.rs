//! A validation, as text.

use std::fmt;

use super::{Figure, Validation};
use crate::format::{Table, percent};

/// Three digits or more.
fn number(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

fn beside(figure: Option<Figure>) -> [String; 2] {
    figure.map_or_else(Default::default, |it| {
        [number(it.simulated), format!("{:+.1}%", 100.0 * it.error)]
    })
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} against {}\n", self.system, self.peer)?;
        let last = if self.request_target.is_some() {
            "requests"
        } else {
            "traced"
        };
        let heading = [
            "run",
            "sets",
            "unit",
            "measured",
            "simulated",
            "error",
            last,
            "error",
        ];
        let mut table = Table::new(3, &heading);
        for row in &self.rows {
            let sets = row.calibrates.clone().unwrap_or_default();
            let labels = [
                row.run.clone(),
                sets,
                row.unit.to_owned(),
                number(row.time.measured),
            ];
            let figures = [Some(row.time), row.requests.or(row.traced_time)];
            table.row(
                labels
                    .into_iter()
                    .chain(figures.into_iter().flat_map(beside)),
            );
        }
        let [mean, others, target] = [self.mean_error, self.mean_uncalibrated_error, self.target]
            .map(|it| percent(Some(it)));
        writeln!(
            f,
            "{table}\ntime      {mean} off on average (at most {target}); {others} in the rows that set nothing"
        )?;
        if self.mean_traced_error.is_some() {
            writeln!(
                f,
                "traced    {} off on average (at most {target})",
                percent(self.mean_traced_error)
            )?;
        }
        if self.worst_request_error.is_some() {
            let [worst, target] = [self.worst_request_error, self.request_target].map(percent);
            writeln!(f, "requests  {worst} off at worst (at most {target})")?;
        }
        writeln!(
            f,
            "{}",
            if self.passed {
                "within the targets"
            } else {
                "OUTSIDE THE TARGETS"
            }
        )
    }
}
