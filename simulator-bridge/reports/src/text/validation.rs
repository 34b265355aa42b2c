//! A validation as text.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::number::percent;
use cohesim_text::table::Table;

use crate::labels::json_name;
use crate::results::{Deviation, Validation};

fn three_digits(value: f64) -> String {
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// The cells of a simulated value and its error, which are blank if nothing was measured.
fn cells(deviation: Option<Deviation>, show: fn(f64) -> String) -> [String; 2] {
    deviation.map_or_else(Default::default, |it| {
        let error = format!("{:+.1}%", 100.0 * it.error);
        [show(it.simulated), error.replace("-0.0%", "+0.0%")]
    })
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} against {}\n",
            printable(&self.system),
            printable(&self.peer)
        )?;
        let mut heading = vec!["run", "sets", "unit", "measured", "simulated", "error"];
        heading.extend([
            self.request_target.map_or("traced", |_| "requests"),
            "error",
        ]);
        let mut table = Table::new(3, &heading);
        for row in &self.rows {
            let calibrates = printable(row.calibrates.as_deref().unwrap_or_default());
            let mut line = vec![printable(&row.run), calibrates, json_name(row.unit)];
            line.push(three_digits(row.time.measured));
            line.extend(cells(Some(row.time), three_digits));
            line.extend(match row.requests {
                Some(_) => cells(row.requests, |count| format!("{count:.0}")),
                None => cells(row.traced_time, three_digits),
            });
            table.row(line);
        }
        let heading = [
            "rows that set nothing",
            "count",
            "mean",
            "at most",
            "worst",
            "at most",
        ];
        let mut groups = Table::new(1, &heading);
        for group in &self.groups {
            let (mean, worst) = (Some(group.mean_error), Some(group.worst_error));
            let shares = [mean, Some(group.target), worst, group.worst_target].map(percent);
            groups.row(
                [printable(&group.name), group.rows.to_string()]
                    .into_iter()
                    .chain(shares),
            );
        }
        writeln!(f, "{table}\n{groups}")?;
        if self.mean_traced_error.is_some() {
            let [mean, target] = [self.mean_traced_error, Some(self.target)].map(percent);
            writeln!(f, "traced    {mean} off on average (at most {target})")?;
        }
        if self.worst_request_error.is_some() {
            let [worst, target] = [self.worst_request_error, self.request_target].map(percent);
            writeln!(f, "requests  {worst} off at worst (at most {target})")?;
        }
        match self.passed {
            true => writeln!(f, "within the targets"),
            false => writeln!(f, "OUTSIDE THE TARGETS"),
        }
    }
}
