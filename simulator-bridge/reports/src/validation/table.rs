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

fn beside(figure: Option<Figure>, show: fn(f64) -> String) -> [String; 2] {
    figure.map_or_else(Default::default, |it| {
        let error = format!("{:+.1}%", 100.0 * it.error);
        [show(it.simulated), error.replace("-0.0%", "+0.0%")]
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
            let figures = [
                beside(Some(row.time), number),
                match row.requests {
                    Some(_) => beside(row.requests, |count| format!("{count:.0}")),
                    None => beside(row.traced_time, number),
                },
            ];
            table.row(labels.into_iter().chain(figures.into_iter().flatten()));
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
