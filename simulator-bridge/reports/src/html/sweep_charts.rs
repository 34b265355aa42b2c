//! Line charts of run time against each swept key.

use cohesim_text::name::shortened;
use cohesim_text::size::parse_size;
use cohesim_timing::Run;
use indexmap::IndexMap;
use itertools::Itertools;

use super::charts::Chart;
use super::charts::colour::{GREY, SERIES};
use super::charts::curves::{Curve, LineChart, Marker};
use super::charts::scale::Scale;
use crate::results::LabelledRun;
use crate::results::comparison::label;
use crate::statistics::geometric_mean;

/// The number of each value, if they are all sizes, or all in one unit.
fn numbers(values: &[&str]) -> Option<Vec<f64>> {
    let split = values.iter().map(|value| {
        let is_numeric = |c: char| c.is_ascii_digit() || "-.".contains(c);
        value.split_at(value.find(|c| !is_numeric(c)).unwrap_or(value.len()))
    });
    let numbers: Option<Vec<f64>> = match split.clone().map(|(_, unit)| unit.trim()).all_equal() {
        true => split.map(|(number, _)| number.parse().ok()).collect(),
        false => (values.iter().map(|it| Some(parse_size(it)? as f64))).collect(),
    };
    numbers.filter(|numbers| numbers.iter().map(|it| it.to_bits()).all_unique())
}

/// The chart of one key, or `None` if that has one value. A point is the geometric mean over
/// `workloads`, and is left out unless its configuration ran them all.
fn time_against(key: &str, workloads: &[Vec<LabelledRun<'_>>]) -> Option<Chart> {
    let runs = || workloads.iter().flatten().map(|it| it.run);
    let values = runs().filter_map(|run| Some(run.sweep.get(key)?.as_str()));
    let values = Some(values.unique().collect_vec()).filter(|it| it.len() > 1)?;
    let xs = numbers(&values).unwrap_or_else(|| (0..values.len()).map(|it| it as f64).collect());
    let ticks = xs
        .into_iter()
        .zip(values)
        .sorted_by(|a, b| a.0.total_cmp(&b.0));
    let ticks = ticks.collect_vec();

    let has_several_systems = !runs().map(|run| &run.system).all_equal();
    let mut configurations = IndexMap::<_, (String, Vec<&Run>)>::new();
    for run in runs() {
        let mut others = run.sweep.clone();
        others.remove(key);
        let name = label(run, &others, has_several_systems);
        let entry = configurations.entry((&run.protocol, &run.system, others));
        entry.or_insert((name, Vec::new())).1.push(run);
    }
    let curves = configurations
        .values()
        .enumerate()
        .map(|(index, (name, runs))| {
            let marker = |&(x, value): &(f64, &str)| {
                let here = runs
                    .iter()
                    .filter(|run| run.sweep.get(key).is_some_and(|it| it == value));
                let times = here.clone().map(|run| run.nanoseconds).collect_vec();
                (times.len() == workloads.len()).then(|| Marker {
                    point: [x, geometric_mean(&times)],
                    interval: here.exactly_one().ok().and_then(|run| run.interval),
                })
            };
            let markers = ticks.iter().map(marker).collect_vec();
            let stretches = markers.split(Option::is_none).filter(|it| !it.is_empty());
            let polylines = stretches.map(|it| it.iter().flatten().map(|it| it.point).collect());
            Curve {
                name,
                colour: *SERIES.get(index).unwrap_or(&GREY),
                polylines: polylines.collect(),
                markers: markers.into_iter().flatten().collect(),
            }
        });
    let chart = LineChart {
        title: match workloads {
            [runs] => format!(
                "{}: run time against {key}",
                shortened(&runs[0].run.workload, 28)
            ),
            _ => format!("Geometric mean of run time against {key}"),
        },
        curves: curves.collect(),
    };
    let ticks = ticks.iter().map(|&(x, value)| (x, shortened(value, 16)));
    let [_, times] = chart.coordinates();
    Some(chart.draw(
        &Scale::with_ticks(&shortened(key, 60), ticks.collect()),
        &Scale::any_times("run time", &times),
    ))
}

/// A chart for each key that is swept.
pub fn sweep_charts(workloads: &[Vec<LabelledRun<'_>>]) -> Vec<Chart> {
    let keys = workloads
        .iter()
        .flatten()
        .flat_map(|it| it.run.sweep.keys());
    keys.unique()
        .filter_map(|key| time_against(key, workloads))
        .collect()
}
