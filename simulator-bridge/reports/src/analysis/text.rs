//! Profiles and differences as tables.

use std::fmt;

use itertools::Itertools;

use super::difference::{Change, Difference};
use super::lines::{Line, MOST_LINES};
use super::profile::{NO_BUFFER, Part, Profile};
use super::sentences::LONGEST_NAME;
use crate::format::{Table, change, counted, grouped, percent, printable, shortened, time};

/// How many kernels, buffers or shifts a table shows. JSON has them all.
const SHOWN: usize = 6;

/// Adds the first `most` rows, and says how many are left out.
fn fill(mut table: Table, rows: Vec<Vec<String>>, most: usize) -> Option<Table> {
    let count = Some(rows.len()).filter(|&count| count > 0)?;
    rows.into_iter().take(most).for_each(|row| table.row(row));
    if count > most {
        table.row([format!("and {} more", count - most)]);
    }
    Some(table)
}

fn lines_table(lines: &[Line]) -> Option<Table> {
    let mut heading = vec!["line", "buffer", "sharing", "requests", "summed latency"];
    heading.extend(lines.first()?.baseline_nanoseconds.map(|_| "change"));
    let row = |line: &Line| {
        let cells = [
            format!("{:#x}", line.address),
            shortened(line.buffer.as_deref().unwrap_or(NO_BUFFER), LONGEST_NAME),
            line.sharing(),
            grouped(line.requests),
            time(line.nanoseconds),
        ];
        let more = line
            .baseline_nanoseconds
            .map(|it| change(line.nanoseconds - it));
        cells.into_iter().chain(more).collect()
    };
    fill(
        Table::new(3, &heading),
        lines.iter().map(row).collect(),
        SHOWN,
    )
}

impl Profile {
    pub(crate) fn tables(&self) -> Vec<Table> {
        let kinds = self.kinds().into_iter().map(|(name, it)| {
            let times = [it.mean, it.p50, it.p99, it.p999, it.max].map(time);
            [name.to_owned(), grouped(it.count)]
                .into_iter()
                .chain(times)
                .collect()
        });
        let heading = ["latency", "count", "mean", "p50", "p99", "p99.9", "max"];
        let split = |title: &str, parts: &[Part], most| {
            let parts = parts.iter().filter(|it| it.nanoseconds > 0.0);
            let parts = parts.sorted_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds));
            let rows = parts.map(|it| {
                let share = percent(Some(it.nanoseconds / self.summed_nanoseconds));
                let name = shortened(&it.label, LONGEST_NAME);
                vec![name, grouped(it.count), time(it.nanoseconds), share]
            });
            let table = Table::new(1, &[title, "requests", "summed latency", "share"]);
            fill(table, rows.collect(), most)
        };
        let tables = [
            fill(Table::new(1, &heading), kinds.collect(), usize::MAX),
            split("cause", &self.by_cause, usize::MAX),
            split("stage", &self.by_stage, usize::MAX),
            split("kernel", &self.by_kernel, SHOWN),
            split("buffer", &self.by_buffer, SHOWN),
            lines_table(&self.worst_lines),
        ];
        tables.into_iter().flatten().collect()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (requests, sum) = (
            counted(self.requests, "request"),
            time(self.summed_nanoseconds),
        );
        writeln!(f, "{requests}, with a summed latency of {sum}")?;
        for table in self.tables() {
            write!(f, "\n{table}")?;
        }
        if !self.all_lines_followed {
            writeln!(
                f,
                "Only the first {} lines were followed.",
                grouped(MOST_LINES as u64)
            )?;
        }
        Ok(())
    }
}

impl Difference {
    pub(crate) fn title(&self) -> String {
        let (new, old) = (&self.contender, &self.baseline);
        format!("{}: {new} against {old}", printable(&self.workload))
    }

    pub(crate) fn tables(&self) -> Vec<Table> {
        let split = |title: &str, changes: &[Change], most| {
            let size = |it: &Change| it.change_nanoseconds.abs();
            let changes = changes.iter().filter(|it| size(it) > 0.0);
            let rows = changes
                .sorted_by(|a, b| size(b).total_cmp(&size(a)))
                .map(|it| {
                    let [old, new] = [it.baseline_nanoseconds, it.nanoseconds].map(time);
                    vec![
                        shortened(&it.label, LONGEST_NAME),
                        old,
                        new,
                        change(it.change_nanoseconds),
                    ]
                });
            let table = Table::new(1, &[title, "baseline", "this run", "change"]);
            fill(table, rows.collect(), most)
        };
        let effects = self
            .time_by_cause
            .iter()
            .filter(|it| it.change_nanoseconds.abs() >= 0.5);
        let effects = effects.map(|it| vec![it.label.clone(), change(it.change_nanoseconds)]);
        let shifts = self.matching.iter().flat_map(|it| &it.shifts);
        let shifts = shifts.filter(|it| it.change_nanoseconds != 0.0).map(|it| {
            let [sum, each] =
                [1, it.count].map(|count| change(it.change_nanoseconds / count as f64));
            vec![
                it.kind.to_owned(),
                it.places(),
                grouped(it.count),
                each,
                sum,
            ]
        });
        let heading = ["matched", "served by", "count", "each", "change"];
        let tables = [
            fill(
                Table::new(1, &["run time by cause", "change"]),
                effects.collect(),
                usize::MAX,
            ),
            split("run time by kernel", &self.time_by_kernel, SHOWN),
            split(
                "summed latency by cause",
                &self.latency_by_cause,
                usize::MAX,
            ),
            split("summed latency by buffer", &self.latency_by_buffer, SHOWN),
            lines_table(&self.worst_lines),
            fill(Table::new(2, &heading), shifts.collect(), SHOWN),
        ];
        tables.into_iter().flatten().collect()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "== {} ==\n", self.title())?;
        for sentence in &self.sentences {
            writeln!(f, "{sentence}")?;
        }
        self.tables()
            .iter()
            .try_for_each(|table| write!(f, "\n{table}"))
    }
}
