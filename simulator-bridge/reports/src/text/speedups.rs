//! Tables of the speed-ups of one configuration over the others.

use std::fmt;

use cohesim_text::name::printable;
use cohesim_text::table::Table;
use itertools::Itertools;

use crate::labels::{UNBOUNDED, WITHIN_NOISE, settings_suffix};
use crate::results::published::Published;
use crate::results::speedups::Speedup;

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

/// A mean, with the number of its workloads if those are not all that `speedups` have.
fn mean(ratio: f64, speedup: &Speedup, speedups: &[Speedup]) -> String {
    let all = speedups.iter().map(|it| it.workloads.len()).max();
    let own = speedup.workloads.len();
    let is_noise = speedup.within_noise.len() == own;
    let text = marked(Some(ratio), is_noise);
    match all {
        Some(all) if all > own => format!("{text} ({own} of {all})"),
        _ => text,
    }
}

fn marked(ratio: Option<f64>, is_within_noise: bool) -> String {
    let mark = if is_within_noise { WITHIN_NOISE } else { "" };
    format!("{mark}{}", factor(ratio))
}

/// A table with a column for each other configuration, and a row for each workload.
fn by_workload(speedups: &[Speedup]) -> Table {
    let mut table = Table::new(1, &[""]);
    table.rows[0].extend(speedups.iter().map(other));
    let mut row = |name: &str, cell: &dyn Fn(&Speedup) -> String| {
        let cells = speedups.iter().map(cell);
        table.row([printable(name)].into_iter().chain(cells));
    };
    for workload in speedups.iter().flat_map(|it| it.workloads.keys()).unique() {
        row(workload, &|it| {
            marked(
                it.workloads.get(workload).copied(),
                it.within_noise.contains(workload),
            )
        });
    }
    row("geometric mean", &|it| {
        mean(it.geometric_mean, it, speedups)
    });
    row("  of kernels alone", &|it| {
        mean(it.kernel_geometric_mean, it, speedups)
    });
    if speedups.iter().any(|it| it.published.is_some()) {
        row("the paper's mean", &|it| factor(it.published));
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
            speedup.map_or(factor(None), |it| mean(it.geometric_mean, it, speedups))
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
    match first.sweep.is_empty() {
        true => write!(f, " over:\n{}", by_workload(speedups))?,
        false => write!(
            f,
            ", as a geometric mean, over:\n{}",
            by_sweep_point(speedups)
        )?,
    }
    if speedups.iter().any(|it| !it.within_noise.is_empty()) {
        writeln!(f, "A ratio marked {WITHIN_NOISE} is within the noise.")?;
    }
    if first.sweep.is_empty() && speedups.iter().any(|it| it.published.is_some()) {
        let paper = Published::built_in().source;
        writeln!(f, "The paper is {paper}. Nothing is fitted to it.")?;
    }
    Ok(())
}
