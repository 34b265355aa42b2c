//! Profiles and differences as tables.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::number::{counted, grouped, percent, time, time_change};
use cohesim_text::table::Table;

use crate::analysis::breakdown::{Category, Change, Component};
use crate::analysis::critical_path::CriticalPath;
use crate::analysis::difference::Difference;
use crate::analysis::lines::{LineProfile, MAX_LINES};
use crate::analysis::profile::Profile;
use crate::analysis::sentences::short_name;
use crate::statistics::largest_first;

/// How many kernels, buffers or shifts a table shows. JSON has them all.
const TOP_ROWS: usize = 6;
const ALL_ROWS: usize = usize::MAX;

/// A table of the first `most` rows, which says how many are left out. No rows give no table.
fn table(labels: usize, heading: &[&str], rows: Vec<Vec<String>>, most: usize) -> Option<Table> {
    let (mut table, count) = (Table::new(labels, heading), rows.len());
    table.rows.extend(rows.into_iter().take(most));
    if count > most {
        table.row([format!("and {} more", count - most)]);
    }
    (count > 0).then_some(table)
}

fn lines_table(lines: &[LineProfile]) -> Option<Table> {
    let mut heading = vec!["line", "buffer", "sharing", "requests", "summed latency"];
    heading.extend(lines.first()?.baseline_nanoseconds.map(|_| "change"));
    let row = |line: &LineProfile| {
        let mut cells = vec![
            format!("{:#x}", line.address),
            short_name(line.buffer.as_deref().unwrap_or(Category::NoBuffer.label())),
            line.describe_sharing(),
            grouped(line.requests),
            time(line.nanoseconds),
        ];
        cells.extend((line.baseline_nanoseconds).map(|old| time_change(line.nanoseconds - old)));
        cells
    };
    table(3, &heading, lines.iter().map(row).collect(), TOP_ROWS)
}

fn path_table(path: &CriticalPath) -> Option<Table> {
    let whole: f64 = path.by_cause.iter().map(|it| it.nanoseconds).sum();
    let rows = path.by_cause.iter().map(|it| {
        let share = percent(Some(it.nanoseconds / whole));
        vec![it.category.label().to_owned(), time(it.nanoseconds), share]
    });
    table(
        1,
        &["critical path", "run time", "share"],
        rows.collect(),
        ALL_ROWS,
    )
}

impl Profile {
    pub(crate) fn tables(&self) -> Vec<Table> {
        let kinds = self.latency.iter().map(|(kind, it)| {
            let mut cells = vec![kind.name().to_owned(), grouped(it.count)];
            cells.extend([it.mean, it.p50, it.p99, it.p999, it.max].map(time));
            cells
        });
        let heading = ["latency", "count", "mean", "p50", "p99", "p99.9", "max"];
        let breakdown = |title: &str, components: &[Component], most| {
            let present = components.iter().filter(|it| it.nanoseconds > 0.0);
            let ranked = largest_first(present.collect(), |it| it.nanoseconds);
            let rows = ranked.iter().map(|it| {
                let share = percent(Some(it.nanoseconds / self.summed_nanoseconds));
                let name = short_name(it.category.label());
                vec![name, grouped(it.count), time(it.nanoseconds), share]
            });
            let heading = [title, "requests", "summed latency", "share"];
            table(1, &heading, rows.collect(), most)
        };
        let tables = [
            table(1, &heading, kinds.collect(), ALL_ROWS),
            self.critical_path.as_ref().and_then(path_table),
            breakdown("cause", &self.by_cause, ALL_ROWS),
            breakdown("stage", &self.by_stage, ALL_ROWS),
            breakdown("kernel", &self.by_kernel, TOP_ROWS),
            breakdown("buffer", &self.by_buffer, TOP_ROWS),
            breakdown("source", &self.by_source, TOP_ROWS),
            lines_table(&self.worst_lines),
        ];
        tables.into_iter().flatten().collect()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requests = counted(self.requests, "request");
        let sum = time(self.summed_nanoseconds);
        writeln!(f, "{requests}, with a summed latency of {sum}")?;
        for table in self.tables() {
            write!(f, "\n{table}")?;
        }
        if !self.all_lines_followed {
            let count = grouped(MAX_LINES as u64);
            writeln!(f, "Only the first {count} lines were followed.")?;
        }
        Ok(())
    }
}

fn changes_table(title: &str, changes: &[Change], most: usize) -> Option<Table> {
    let size = |change: &&Change| change.change_nanoseconds.abs();
    let changed = changes.iter().filter(|it| size(it) > 0.0);
    let rows = (largest_first(changed.collect(), size).into_iter()).map(|it| {
        let [old, new] = [it.baseline_nanoseconds, it.nanoseconds].map(time);
        let name = short_name(it.category.label());
        vec![name, old, new, time_change(it.change_nanoseconds)]
    });
    let heading = [title, "baseline", "this run", "change"];
    table(1, &heading, rows.collect(), most)
}

impl Difference {
    /// A difference within the noise has none, since another pair of seeds would give others.
    pub(crate) fn tables(&self) -> Vec<Table> {
        if self.within_noise {
            return Vec::new();
        }
        let path = self.critical_path.as_ref();
        let effects = (self.time_by_cause.iter()).filter(|it| it.change_nanoseconds.abs() >= 0.5);
        let effects = effects.map(|it| {
            let name = it.category.label().to_owned();
            vec![name, time_change(it.change_nanoseconds)]
        });
        let shifts = self.matching.iter().flat_map(|it| &it.shifts);
        let shifts = shifts.filter(|it| it.change_nanoseconds != 0.0).map(|it| {
            let [sum, each] = [1, it.count].map(|n| time_change(it.change_nanoseconds / n as f64));
            let kind = it.kind.name().to_owned();
            vec![kind, it.describe_levels(), grouped(it.count), each, sum]
        });
        let effects_heading = ["run time by cause", "change"];
        let shifts_heading = ["matched", "served by", "count", "each", "change"];
        let (causes, buffers) = (&self.latency_by_cause, &self.latency_by_buffer);
        let tables = [
            table(1, &effects_heading, effects.collect(), ALL_ROWS),
            path.and_then(|it| changes_table("critical path by cause", &it.by_cause, ALL_ROWS)),
            path.and_then(|it| changes_table("critical path by buffer", &it.by_buffer, TOP_ROWS)),
            path.and_then(|it| changes_table("critical path by source", &it.by_source, TOP_ROWS)),
            changes_table("run time by kernel", &self.time_by_kernel, TOP_ROWS),
            changes_table("summed latency by cause", causes, ALL_ROWS),
            changes_table("summed latency by buffer", buffers, TOP_ROWS),
            lines_table(&self.worst_lines),
            table(2, &shifts_heading, shifts.collect(), TOP_ROWS),
        ];
        tables.into_iter().flatten().collect()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (run, baseline) = (&self.configuration, &self.baseline);
        let workload = printable(&self.workload);
        writeln!(f, "== {workload}: {run} against {baseline} ==\n")?;
        for sentence in &self.sentences {
            writeln!(f, "{sentence}")?;
        }
        self.tables().iter().try_for_each(|it| write!(f, "\n{it}"))
    }
}
