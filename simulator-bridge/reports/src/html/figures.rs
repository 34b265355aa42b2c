//! Which charts a comparison has.

use cohesim_timing::Cause;
use itertools::Itertools;

use super::charts::{self, Curve, GREY, Grid, PARTS, Plot, SERIES, Scale, Segment, Stacks};
use crate::analysis::{Part, Spread};
use crate::comparison::{Entry, ratio};
use crate::format::{bytes, change, shortened, time};
use crate::{Comparison, Difference, Profile};

/// Each stage takes the colour of the cause that it is most like, by its place among the causes.
const STAGES: [usize; Cause::ALL.len()] = [0, 9, 10, 1, 7, 6, 2, 3, 8, 5, 4];

/// A contender keeps its colour through the page, while there are enough for all.
pub struct Palette<'a>(Vec<&'a str>);

impl<'a> Palette<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        Self(comparison.entries().map(|it| it.label).unique().collect())
    }

    fn colour(&self, label: &str) -> Option<&'static str> {
        let index = self.0.iter().position(|&it| it == label)?;
        (self.0.len() <= SERIES.len()).then(|| SERIES[index])
    }
}

/// Over the first run of each workload, if there is anything to compare.
pub fn speed_ups(comparison: &Comparison, palette: &Palette<'_>) -> Option<String> {
    let workloads = comparison.workloads();
    workloads.iter().find(|entries| entries.len() > 1)?;
    let rows = palette.0.iter().map(|&label| {
        let speed_up = |entries: &Vec<Entry<'_>>| {
            let entry = entries.iter().find(|it| it.label == label)?;
            Some(ratio(entries[0].run.nanoseconds, entry.run.nanoseconds))
        };
        let mut values = workloads.iter().map(speed_up).collect_vec();
        let logs: Option<f64> = values.iter().map(|it| it.map(f64::ln)).sum();
        values.push(logs.map(|sum| (sum / workloads.len() as f64).exp()));
        (label, palette.colour(label).unwrap_or(GREY), values)
    });
    let names = workloads
        .iter()
        .map(|entries| entries[0].run.workload.clone());
    let baseline = workloads.iter().map(|it| it[0].label).all_equal_value();
    let grid = Grid {
        title: format!(
            "Speed-up over {}",
            baseline.unwrap_or("each workload's first run")
        ),
        measure: "speed-up (×); higher is faster".to_owned(),
        groups: names.chain(["geomean".to_owned()]).collect(),
        rows: rows.collect(),
        are_ratios: true,
    };
    Some(grid.draw())
}

/// The charts of one workload.
pub struct Figures<'a> {
    workload: String,
    entries: Vec<(Entry<'a>, &'static str)>,
}

impl<'a> Figures<'a> {
    /// Among too many for colours, only the first, the fastest and the slowest get one.
    pub fn new(entries: &[Entry<'a>], palette: &Palette<'_>) -> Self {
        let times = entries.iter().map(|it| it.run.nanoseconds);
        let chosen = match times.position_minmax().into_option() {
            Some((fastest, slowest)) if entries.len() > SERIES.len() => vec![0, fastest, slowest],
            _ => (0..entries.len()).collect(),
        };
        let coloured = entries.iter().enumerate().map(|(index, &entry)| {
            let own = chosen
                .iter()
                .position(|&it| it == index)
                .map(|it| SERIES[it]);
            (entry, palette.colour(entry.label).or(own).unwrap_or(GREY))
        });
        Self {
            workload: shortened(&entries[0].run.workload, 28),
            entries: coloured.collect(),
        }
    }

    /// How the runs' times differ, and why.
    pub fn contrasts(&self, differences: &[&Difference]) -> Vec<String> {
        let times = (self.entries.len() > 1).then(|| self.times());
        times.into_iter().chain(self.changes(differences)).collect()
    }

    /// In pairs that belong side by side.
    pub fn details(&self) -> Vec<String> {
        let kinds = self.profiles().flat_map(|it| it.2.kinds()).map(|it| it.0);
        let kinds = kinds.unique().filter(|&it| it != "fence").collect_vec();
        let mut charts = Vec::new();

        if let Some(kind) = kinds.first() {
            charts.push(self.split("why requests wait", |it| &it.by_cause, &PARTS));
            charts.push(self.split(
                "where requests wait",
                |it| &it.by_stage,
                &STAGES.map(|it| PARTS[it]),
            ));
            charts.extend([self.tail(kind), self.over_time()]);
            charts.extend(kinds.iter().map(|kind| self.distribution(kind)));
        }
        charts.push(self.traffic());
        charts.extend(self.links());
        charts
    }

    fn title(&self, what: &str) -> String {
        format!("{}: {what}", self.workload)
    }

    fn profiles(&self) -> impl Iterator<Item = (&'a str, &'static str, &'a Profile)> {
        let entries = self.entries.iter();
        entries.filter_map(|(it, colour)| Some((it.label, *colour, it.profile?)))
    }

    fn spreads(&self, kind: &str) -> Vec<(&'a str, &'static str, &'a Spread)> {
        let spread =
            |(label, colour, it): (_, _, &'a Profile)| Some((label, colour, it.latency.get(kind)?));
        self.profiles().filter_map(spread).collect()
    }

    fn times(&self) -> String {
        let first = self.entries[0].0;
        let rows = self.entries.iter().map(|&(it, colour)| {
            let value = ratio(first.run.nanoseconds, it.run.nanoseconds);
            (
                it.label,
                vec![Segment {
                    name: "",
                    value,
                    colour,
                }],
            )
        });
        let stacks = Stacks {
            title: self.title(&format!("speed-up over {}", first.label)),
            rows: rows.collect(),
            show: |it| charts::times(it) + "×",
        };
        let title = "speed-up (×); higher is faster".to_owned();
        stacks.draw(&Scale::linear(title, 1.0, stacks.ends()))
    }

    fn changes(&self, differences: &[&Difference]) -> Option<String> {
        let baseline = differences.iter().map(|it| &*it.baseline).all_equal_value();
        let causes = &self.profiles().next()?.2.by_cause;
        differences.first()?;
        let rows = differences.iter().map(|difference| {
            let effects = difference.time_by_cause.iter().map(|it| {
                let place = causes.iter().position(|cause| cause.name == it.name);
                let colour = match place {
                    Some(place) => PARTS[place],
                    None if it.is_overlap() => PARTS[PARTS.len() - 1],
                    None => GREY,
                };
                let (name, value) = (&*it.label, it.change_nanoseconds);
                (
                    place.unwrap_or(causes.len()),
                    Segment {
                        name,
                        value,
                        colour,
                    },
                )
            });
            let effects = effects.sorted_by_key(|it| (it.0, it.1.name)).map(|it| it.1);
            (&*difference.contender, effects.collect())
        });
        let what = format!(
            "run time against {}, by cause",
            baseline.unwrap_or("each baseline")
        );
        let stacks = Stacks {
            title: self.title(&what),
            rows: rows.collect(),
            show: |it| change(it).replace("us", "µs").replace('-', "−"),
        };
        Some(stacks.draw(&Scale::time("time saved or added", stacks.ends())))
    }

    fn split(
        &self,
        what: &str,
        parts: fn(&Profile) -> &Vec<Part>,
        colours: &[&'static str],
    ) -> String {
        let rows = self.profiles().map(|(label, _, profile)| {
            let parts = parts(profile).iter().zip(colours.iter().cycle());
            let segments = parts.map(|(part, colour)| Segment {
                name: &part.label,
                value: part.nanoseconds / profile.requests.max(1) as f64,
                colour,
            });
            (label, segments.collect())
        });
        let stacks = Stacks {
            title: self.title(what),
            rows: rows.collect(),
            show: |it| time(it).replace("us", "µs"),
        };
        stacks.draw(&Scale::time("mean latency of a request", stacks.ends()))
    }

    fn distribution(&self, kind: &str) -> String {
        charts::ranges(
            &self.title(&format!("latency of {kind}s")),
            &self.spreads(kind),
        )
    }

    fn tail(&self, kind: &str) -> String {
        let curves = self
            .spreads(kind)
            .into_iter()
            .map(|(name, colour, spread)| {
                // Between two latencies, the share is that of the longer.
                let steps = spread.tail.iter().tuple_windows();
                let steps = steps.flat_map(|(shorter, &longer)| [[shorter[0], longer[1]], longer]);
                let pieces = vec![spread.tail.iter().take(1).copied().chain(steps).collect()];
                Curve {
                    name,
                    colour,
                    pieces,
                }
            });
        let plot = Plot {
            title: self.title(&format!("the tail of {kind} latency")),
            curves: curves.collect(),
        };
        let share = format!("{kind}s at least this slow (%)");
        plot.draw(
            &Scale::logarithmic("latency (ns)", 1.0, plot.values(0)),
            &Scale::logarithmic(&share, 0.01, plot.values(1)),
        )
    }

    fn over_time(&self) -> String {
        let curves = self.profiles().map(|(name, colour, profile)| {
            let pieces = profile.timeline.chunk_by(|a, b| a.is_some() == b.is_some());
            let pieces = pieces.map(|it| it.iter().flatten().copied().collect_vec());
            let pieces = pieces.filter(|it| !it.is_empty()).collect();
            Curve {
                name,
                colour,
                pieces,
            }
        });
        let plot = Plot {
            title: self.title("latency over time"),
            curves: curves.collect(),
        };
        let up = match plot.values(1).minmax().into_option() {
            Some((low, high)) if high > 30.0 * low => {
                Scale::logarithmic("mean latency (ns)", 1.0, plot.values(1))
            }
            _ => Scale::time("mean latency", plot.values(1)),
        };
        plot.draw(&Scale::time("time of completion", plot.values(0)), &up)
    }

    /// Protocols name their messages freely, so the largest get the colours.
    fn traffic(&self) -> String {
        let sent = self.entries.iter().flat_map(|it| &it.0.run.messages);
        let totals = sent
            .map(|(name, it)| (name, it.bytes as f64))
            .into_grouping_map()
            .sum();
        let names = totals
            .into_iter()
            .sorted_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
        let colours = PARTS[1..PARTS.len() - 1]
            .iter()
            .chain(std::iter::repeat(&GREY));
        let names = names.map(|it| it.0).zip(colours).collect_vec();
        let rows = self.entries.iter().map(|(entry, _)| {
            let segments = names.iter().map(|&(name, colour)| Segment {
                name,
                value: entry
                    .run
                    .messages
                    .get(name)
                    .map_or(0.0, |it| it.bytes as f64),
                colour,
            });
            (entry.label, segments.collect())
        });
        let stacks = Stacks {
            title: self.title("traffic by message"),
            rows: rows.collect(),
            show: |it| bytes(it as u64),
        };
        let most = stacks.ends().fold(0.0, f64::max);
        let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
        let (unit, name) = units
            .into_iter()
            .find(|it| most >= it.0)
            .unwrap_or((1.0, "B"));
        stacks.draw(&Scale::linear(
            format!("bytes sent ({name})"),
            unit,
            stacks.ends(),
        ))
    }

    fn links(&self) -> Option<String> {
        let links = self.entries.iter().flat_map(|it| &it.0.run.links);
        let limited = links.filter(|it| it.1.utilisation.is_some_and(|share| share > 0.0));
        let groups = limited.map(|it| it.0.clone()).unique().collect_vec();
        groups.first()?;
        let rows = self.entries.iter().map(|&(entry, colour)| {
            let busy = |name| Some(100.0 * entry.run.links.get(name)?.utilisation?);
            (entry.label, colour, groups.iter().map(busy).collect())
        });
        let grid = Grid {
            title: self.title("link utilisation"),
            measure: "busiest link (% of kernel time)".to_owned(),
            rows: rows.collect(),
            groups,
            are_ratios: false,
        };
        Some(grid.draw())
    }
}
