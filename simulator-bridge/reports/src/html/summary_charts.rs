//! The charts that cover all the workloads of a comparison.

use cohesim_text::name::shortened;
use cohesim_text::number::percent;
use cohesim_timing::{Run, TrafficClass};
use itertools::Itertools;

use super::charts::Chart;
use super::charts::bars::{Segment, StackedBars};
use super::charts::colour::{COMPONENTS, GREY};
use super::charts::grid::{Grid, Series, Values};
use super::charts::scale::Scale;
use super::palette::Palette;
use crate::results::LabelledRun;
use crate::statistics::{geometric_mean, ratio};

pub const SPEEDUP_AXIS: &str = "speed-up (×); higher is faster";

/// The speed-ups of `run` over `first` that the ends of its interval give, the lower first.
pub fn speedup_interval(first: &Run, run: &Run) -> Option<[f64; 2]> {
    let [low, high] = run.interval?;
    Some([high, low].map(|time| ratio(first.nanoseconds, time)))
}

/// A run's link bytes by class, in multiples of `unit`.
pub fn traffic_segments(run: &Run, unit: f64) -> Vec<Segment<'static>> {
    let colours = [COMPONENTS[3], COMPONENTS[1], COMPONENTS[6], COMPONENTS[4]];
    let segment = |(class, colour): (TrafficClass, _)| {
        let bytes = *run.link_bytes_by_class.get(&class)?;
        Some(Segment::new(class.name(), bytes as f64 / unit, colour))
    };
    (TrafficClass::ALL.into_iter().zip(colours))
        .filter_map(segment)
        .collect()
}

fn run_of<'a>(label: &str, workload: &[LabelledRun<'a>]) -> Option<&'a Run> {
    workload
        .iter()
        .find(|it| it.label == label)
        .map(|it| it.run)
}

/// There are none unless there are several workloads, and several runs of one.
pub fn summary_charts(workloads: &[Vec<LabelledRun<'_>>], palette: &Palette<'_>) -> Vec<Chart> {
    if workloads.len() < 2 || workloads.iter().all(|runs| runs.len() < 2) {
        return Vec::new();
    }
    [speedups(workloads, palette)]
        .into_iter()
        .chain(traffic(workloads))
        .collect()
}

fn speedups(workloads: &[Vec<LabelledRun<'_>>], palette: &Palette<'_>) -> Chart {
    // No other run stands in where the first configuration has none. But stored runs may have labels of
    // their own in each workload, such as their files.
    let first = palette.0[0];
    let is_shared = (workloads.iter().filter_map(|runs| run_of(first, runs))).count() > 1;
    let baselines = Vec::from_iter(workloads.iter().map(|runs| match is_shared {
        true => run_of(first, runs),
        false => Some(runs[0].run),
    }));
    let baseline = if is_shared {
        first
    } else {
        "each workload's first run"
    };
    let series = palette.0.iter().map(|&name| {
        let pairs = workloads.iter().zip(&baselines);
        let pairs = pairs
            .map(|(runs, first)| first.zip(run_of(name, runs)))
            .collect_vec();
        let speedup = |(first, own): (&Run, &Run)| ratio(first.nanoseconds, own.nanoseconds);
        let mut values = pairs.iter().map(|pair| pair.map(speedup)).collect_vec();
        let all: Option<Vec<f64>> = values.iter().copied().collect();
        values.push(all.as_deref().map(geometric_mean));
        let intervals = (pairs.iter()).map(|pair| pair.and_then(|it| speedup_interval(it.0, it.1)));
        Series {
            name,
            colour: palette.colour(name).unwrap_or(GREY),
            values,
            intervals: intervals.collect(),
        }
    });
    let names = workloads.iter().map(|runs| &*runs[0].run.workload);
    let grid = Grid {
        title: format!("Speed-up over {baseline}"),
        axis_title: SPEEDUP_AXIS,
        groups: names.chain(["geomean"]).collect(),
        series: series.collect(),
        values: Values::Ratios,
    };
    grid.draw()
}

fn traffic(workloads: &[Vec<LabelledRun<'_>>]) -> Option<Chart> {
    let mut rows = Vec::new();
    for runs in workloads {
        let unit = runs.iter().map(|it| it.run.link_bytes).fold(1, u64::max);
        for LabelledRun { run, label, .. } in runs {
            let name = format!("{}: {label}", shortened(&run.workload, 14));
            rows.push((name, traffic_segments(run, unit as f64)));
        }
    }
    let known = rows
        .into_iter()
        .filter(|(_, segments)| !segments.is_empty());
    let (names, segments): (Vec<_>, Vec<_>) = known.unzip();
    names.first()?;
    let bars = StackedBars {
        title: "Traffic by message class".to_owned(),
        rows: names.iter().map(String::as_str).zip(segments).collect(),
        intervals: Vec::new(),
        show: |it| percent(Some(it)),
    };
    Some(bars.draw(&Scale::linear(
        "link bytes, as a share of the workload's most (%)",
        0.01,
        &bars.extents(),
    )))
}
