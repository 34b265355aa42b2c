//! Numbers and tables as text.

use std::collections::BTreeMap;
use std::fmt;

pub(crate) use cohesim_checker::grouped;
use cohesim_timing::Run;
use cohesim_workloads::{Counts, Workload};
use itertools::Itertools;

/// What marks every output of a protocol that has no certificate.
pub(crate) const UNVERIFIED: &str = "UNVERIFIED";

/// Three or more digits of `value`, in the largest unit that leaves a whole part.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub(crate) fn time(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "us", "ms", "s"])
}

pub(crate) fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
}

pub(crate) fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share))
}

/// With its sign.
pub(crate) fn change(nanoseconds: f64) -> String {
    let sign = if nanoseconds < 0.0 { '-' } else { '+' };
    format!("{sign}{}", time(nanoseconds.abs()))
}

/// Such as `1 CU` or `2 CUs`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['s', 'h']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// Each as ` KEY=VALUE`.
pub(crate) fn settings(values: &BTreeMap<String, impl fmt::Display>) -> String {
    let pairs = values.iter().map(|(key, value)| format!(" {key}={value}"));
    pairs.format("").to_string()
}

/// The name that a variant has in JSON.
pub(crate) fn key(variant: impl serde::Serialize) -> String {
    let value = serde_json::json!(variant);
    value.as_str().unwrap_or_default().to_owned()
}

/// A user's text, without the characters that a terminal would obey or XML refuse.
pub(crate) fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_unfit, "\u{fffd}")
}

/// A user's name, in at most `most` characters. Long names tend to differ at either end.
pub(crate) fn shortened(name: &str, most: usize) -> String {
    let letters = printable(name).chars().collect_vec();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    let (start, end) = (most / 2, letters.len() - (most - 1) / 2);
    let kept = letters[..start].iter().chain(&['…']).chain(&letters[end..]);
    kept.collect()
}

/// What a reader must know before trusting a run's figures.
pub(crate) fn caveats(run: &Run) -> impl Iterator<Item = String> {
    let unchecked = run.unchecked_handlers.iter();
    let unchecked =
        unchecked.map(|it| format!("a handler fired that the check never reached: {it}"));
    let overflows = (run.overflows > 0).then(|| {
        let count = run.overflows;
        format!("{count} events took a way or an MSHR beyond those that the system has")
    });
    let unknown = run.workload_counts.get(Counts::UNKNOWN).map(|&count| {
        format!(
            "the trace has {} with addresses but an unknown opcode, such as a surface access or a \
             bulk copy; each is timed as arithmetic",
            counted(count, "instruction")
        )
    });
    let generator = Workload::behind(&run.workload, &run.workload_parameters);
    let implied = generator.filter(|it| it.name() != run.workload).map(|it| {
        format!(
            "the file was read as a graph, so the run is PageRank: `{} --set graph=FILE`",
            it.name()
        )
    });
    unchecked.chain(overflows).chain(unknown).chain(implied)
}

/// Rows under a heading. The first `labels` columns are set left, and the rest right.
pub(crate) struct Table {
    pub labels: usize,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(labels: usize, heading: &[&str]) -> Self {
        let rows = vec![heading.iter().map(|&cell| cell.to_owned()).collect()];
        Self { labels, rows }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                line += &match column < self.labels {
                    true => format!("{cell:<width$}  "),
                    false => format!("{cell:>width$}  "),
                };
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let shown = [0.0, 999.4, 999.6, 9_996.0, 12_345.0, 999_600.0].map(super::time);
        let expected = ["0 ns", "999 ns", "1.00 us", "10.0 us", "12.3 us", "1.00 ms"];
        assert_eq!(shown, expected);
    }
}
