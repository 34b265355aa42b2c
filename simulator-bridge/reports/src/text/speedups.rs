//! Tables of the speed-ups of one configuration over the others.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::table::Table;
use itertools::Itertools;

use crate::labels::{UNBOUNDED, settings_suffix};
use crate::results::speedups::{Published, Speedup};

/// The name of the configuration over which the speed-up is.
fn other(speedup: &Speedup) -> String {
    let (protocol, system) = (&speedup.over_protocol, &speedup.over_system);
    configuration(protocol, system, speedup.is_unbounded[1])
}

fn configuration(protocol: &str, system: &str, is_unbounded: bool) -> String {
    printable(&match is_unbounded {
        true => format!("{protocol} on {system} ({UNBOUNDED})"),
        false => format!("{protocol} on {system}"),
    })
}

fn factor(ratio: Option<f64>) -> String {
    ratio.map_or("-".to_owned(), |it| format!("{it:.2}x"))
}

/// A table with a column for each other configuration, and a row for each workload.
fn by_workload(speedups: &[Speedup]) -> Table {
    let mut table = Table::new(1, &[""]);
    table.rows[0].extend(speedups.iter().map(other));
    let mut row = |name: &str, ratio: &dyn Fn(&Speedup) -> Option<f64>| {
        let cells = speedups.iter().map(ratio).map(factor);
        table.row([printable(name)].into_iter().chain(cells));
    };
    for workload in speedups.iter().flat_map(|it| it.workloads.keys()).unique() {
        row(workload, &|it| it.workloads.get(workload).copied());
    }
    row("geometric mean", &|it| Some(it.geometric_mean));
    row("  of kernels alone", &|it| Some(it.kernel_geometric_mean));
    if speedups.iter().any(|it| it.published.is_some()) {
        row("the paper's mean", &|it| it.published);
    }
    table
}

/// A table with a row for each other configuration, and a column for each point of the sweep.
fn by_sweep_point(speedups: &[Speedup]) -> Table {
    let points = speedups.iter().map(|it| &it.sweep).unique().collect_vec();
    let mut table = Table::new(1, &[""]);
    table.rows[0].extend((points.iter()).map(|it| printable(settings_suffix(it).trim())));
    for name in speedups.iter().map(other).unique() {
        let means = points.iter().map(|&point| {
            let speedup = (speedups.iter()).find(|it| it.sweep == *point && other(it) == name);
            factor(speedup.map(|it| it.geometric_mean))
        });
        table.row([name.clone()].into_iter().chain(means));
    }
    table
}

pub fn write_speedups(f: &mut fmt::Formatter<'_>, speedups: &[Speedup]) -> fmt::Result {
    let Some(first) = speedups.first() else {
        return Ok(());
    };
    let name = configuration(&first.protocol, &first.system, first.is_unbounded[0]);
    write!(f, "\nSpeed-up of {name}")?;
    if !first.sweep.is_empty() {
        let table = by_sweep_point(speedups);
        return write!(f, ", as a geometric mean, over:\n{table}");
    }
    write!(f, " over:\n{}", by_workload(speedups))?;
    if speedups.iter().any(|it| it.published.is_some()) {
        let paper = Published::built_in().source;
        writeln!(f, "The paper is {paper}. Nothing is fitted to it.")?;
    }
    Ok(())
}
