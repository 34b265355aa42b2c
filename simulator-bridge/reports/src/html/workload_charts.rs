//! The charts of one workload: which there are, and the data and colours of each.

use cohesim_protocols::OpKind;
use cohesim_text::name::shortened;
use cohesim_text::number::{bytes, time, time_change};
use cohesim_timing::Cause as Stage;
use itertools::Itertools;

use super::charts::Chart;
use super::charts::bars::{Segment, StackedBars, box_plot};
use super::charts::colour::{COMPONENTS, Colour, GREY, SERIES};
use super::charts::curves::{Curve, LineChart};
use super::charts::grid::{Grid, Series, Values, ratio_text};
use super::charts::scale::Scale;
use super::palette::Palette;
use super::summary_charts::{SPEEDUP_AXIS, speedup_interval, traffic_segments};
use super::sweep_charts::sweep_charts;
use crate::analysis::breakdown::{Category, Component};
use crate::analysis::difference::Difference;
use crate::analysis::profile::{Distribution, Profile};
use crate::results::LabelledRun;
use crate::statistics::ratio;

/// Each stage takes the colour of the root cause that it is most like. These are the causes' indices.
const STAGE_COLOURS: [usize; Stage::ALL.len()] = [0, 9, 10, 1, 7, 6, 2, 3, 8, 5, 4];

/// The charts of one workload.
pub struct WorkloadCharts<'a> {
    runs: Vec<(LabelledRun<'a>, Colour)>,
}

impl<'a> WorkloadCharts<'a> {
    /// If there are more runs than colours, only the first, the fastest and the slowest get one.
    pub fn new(runs: &[LabelledRun<'a>], palette: &Palette<'_>) -> Self {
        let times = runs.iter().map(|it| it.run.nanoseconds);
        let highlighted = match times.position_minmax().into_option() {
            Some((fastest, slowest)) if runs.len() > SERIES.len() => vec![0, fastest, slowest],
            _ => (0..runs.len()).collect(),
        };
        let coloured = runs.iter().enumerate().map(|(index, &run)| {
            let own = highlighted.iter().position(|&it| it == index);
            let colour = palette.colour(run.label).or(own.map(|it| SERIES[it]));
            (run, colour.unwrap_or(GREY))
        });
        let runs = coloured.collect();
        Self { runs }
    }

    /// The charts of how the runs' times differ, and why.
    pub fn overview(&self, differences: &[&Difference]) -> Vec<Chart> {
        let mut charts = sweep_charts(&[self.runs.iter().map(|it| it.0).collect()]);
        charts.extend(
            [self.speedups(), self.effects(differences)]
                .into_iter()
                .flatten(),
        );
        charts
    }

    /// The other charts, in pairs that belong side by side.
    pub fn details(&self) -> Vec<Chart> {
        let kinds = self.profiles().flat_map(|(.., profile)| &profile.latency);
        let kinds = kinds
            .map(|&(kind, _)| kind)
            .filter(|&it| it != OpKind::Fence);
        let (kinds, mut charts) = (kinds.unique().collect_vec(), Vec::new());
        if let Some(&first) = kinds.first() {
            let stage_colours = STAGE_COLOURS.map(|it| COMPONENTS[it]);
            charts.push(self.breakdown("why requests wait", |it| &it.by_cause, &COMPONENTS));
            charts.push(self.breakdown("where requests wait", |it| &it.by_stage, &stage_colours));
            charts.extend([self.tail(first), self.timeline()]);
            for kind in kinds {
                let title = self.title(&format!("latency of {}s", kind.name()));
                charts.push(box_plot(&title, &self.distributions(kind)));
            }
        }
        charts.extend(self.traffic());
        charts.extend(self.link_utilisation());
        charts
    }

    fn title(&self, subject: &str) -> String {
        format!("{}: {subject}", shortened(&self.runs[0].0.run.workload, 28))
    }

    fn profiles(&self) -> impl Iterator<Item = (&'a str, Colour, &'a Profile)> {
        (self.runs.iter()).filter_map(|&(run, colour)| Some((run.label, colour, run.profile?)))
    }

    fn distributions(&self, kind: OpKind) -> Vec<(&'a str, Colour, &'a Distribution)> {
        let of_kind = self.profiles().filter_map(|(label, colour, profile)| {
            let (_, distribution) = profile.latency.iter().find(|it| it.0 == kind)?;
            Some((label, colour, distribution))
        });
        of_kind.collect()
    }

    fn speedups(&self) -> Option<Chart> {
        let [(first, _), _, ..] = self.runs[..] else {
            return None;
        };
        let rows = self.runs.iter().map(|&(it, colour)| {
            let speedup = ratio(first.run.nanoseconds, it.run.nanoseconds);
            (it.label, vec![Segment::new("", speedup, colour)])
        });
        let bars = StackedBars {
            title: self.title(&format!("speed-up over {}", first.label)),
            rows: rows.collect(),
            intervals: (self.runs.iter())
                .map(|(it, _)| speedup_interval(first.run, it.run))
                .collect(),
            show: |it| ratio_text(it) + "×",
        };
        Some(bars.draw(&Scale::linear(SPEEDUP_AXIS, 1.0, &bars.extents())))
    }

    fn effects(&self, differences: &[&Difference]) -> Option<Chart> {
        let differences = Vec::from_iter(differences.iter().filter(|it| !it.within_noise));
        differences.first()?;
        let categories = Category::of_run_time().map(|category| {
            let colour = match category {
                Category::RootCause(cause) => COMPONENTS[cause as usize],
                Category::Overlap => COMPONENTS[COMPONENTS.len() - 1],
                Category::Computing => SERIES[0],
                Category::HandOff => SERIES[1],
                Category::Rollover => SERIES[3],
                _ => GREY,
            };
            (category, colour)
        });
        let rows = differences.iter().map(|difference| {
            let segments = categories.clone().filter_map(|(category, colour)| {
                let effect =
                    (difference.time_by_cause.iter()).find(|it| it.category == category)?;
                Some(Segment::new(
                    effect.category.label(),
                    effect.change_nanoseconds,
                    colour,
                ))
            });
            (&*difference.configuration, segments.collect())
        });
        let baseline = differences.iter().map(|it| &*it.baseline).all_equal_value();
        let baseline = baseline.unwrap_or("each baseline");
        let bars = StackedBars {
            title: self.title(&format!("run time against {baseline}, by cause")),
            rows: rows.collect(),
            intervals: Vec::new(),
            show: |it| time_change(it).replace("us", "µs").replace('-', "−"),
        };
        Some(bars.draw(&Scale::time("time saved or added", &bars.extents())))
    }

    fn breakdown(
        &self,
        subject: &str,
        components: fn(&Profile) -> &[Component],
        colours: &[Colour],
    ) -> Chart {
        let rows = self.profiles().map(|(label, _, profile)| {
            let coloured = components(profile).iter().zip(colours);
            let segments = coloured.map(|(component, &colour)| {
                let mean = component.nanoseconds / profile.requests.max(1) as f64;
                Segment::new(component.category.label(), mean, colour)
            });
            (label, segments.collect())
        });
        let bars = StackedBars {
            title: self.title(subject),
            rows: rows.collect(),
            intervals: Vec::new(),
            show: |it| time(it).replace("us", "µs"),
        };
        bars.draw(&Scale::time("mean latency of a request", &bars.extents()))
    }

    /// The complementary CDF of latency, on logarithmic axes.
    fn tail(&self, kind: OpKind) -> Chart {
        let curves = (self.distributions(kind).into_iter()).map(|(name, colour, distribution)| {
            // Between two latencies, the share is that of the longer.
            let tail = &distribution.tail;
            let steps = (tail.windows(2)).flat_map(|pair| [[pair[0][0], pair[1][1]], pair[1]]);
            let polylines = vec![tail.iter().take(1).copied().chain(steps).collect()];
            Curve {
                name,
                colour,
                polylines,
                markers: Vec::new(),
            }
        });
        let chart = LineChart {
            title: self.title(&format!("the tail of {} latency", kind.name())),
            curves: curves.collect(),
        };
        let ([latencies, shares], kind) = (chart.coordinates(), kind.name());
        chart.draw(
            &Scale::logarithmic("latency (ns)", 1.0, &latencies),
            &Scale::logarithmic(&format!("{kind}s at least this slow (%)"), 0.01, &shares),
        )
    }

    fn timeline(&self) -> Chart {
        let curves = self.profiles().map(|(name, colour, profile)| {
            let stretches = (profile.timeline.split(Option::is_none)).filter(|it| !it.is_empty());
            let polylines = stretches.map(|it| it.iter().flatten().copied().collect());
            let polylines = polylines.collect();
            Curve {
                name,
                colour,
                polylines,
                markers: Vec::new(),
            }
        });
        let chart = LineChart {
            title: self.title("latency over time"),
            curves: curves.collect(),
        };
        let [times, latencies] = chart.coordinates();
        let y_scale = Scale::any_times("mean latency", &latencies);
        chart.draw(&Scale::time("time of completion", &times), &y_scale)
    }

    fn traffic(&self) -> Option<Chart> {
        let rows = (self.runs.iter()).map(|(it, _)| (it.label, traffic_segments(it.run, 1.0)));
        let bars = StackedBars {
            title: self.title("traffic by message class"),
            rows: rows.filter(|(_, segments)| !segments.is_empty()).collect(),
            intervals: Vec::new(),
            show: |it| bytes(it as u64),
        };
        bars.rows.first()?;
        Some(bars.draw(&Scale::bytes("link bytes", &bars.extents())))
    }

    fn link_utilisation(&self) -> Option<Chart> {
        let links = self.runs.iter().flat_map(|(it, _)| &it.run.links);
        let used = links.filter(|(_, link)| link.utilisation.is_some_and(|share| share > 0.0));
        let groups = used.map(|(name, _)| name.as_str()).unique().collect_vec();
        groups.first()?;
        let series = self.runs.iter().map(|&(it, colour)| {
            let percent = |&link| Some(100.0 * it.run.links.get::<str>(link)?.utilisation?);
            let (name, values) = (it.label, groups.iter().map(percent).collect());
            Series {
                name,
                colour,
                values,
                intervals: Vec::new(),
            }
        });
        let grid = Grid {
            title: self.title("link utilisation"),
            axis_title: "busiest link (% of kernel time)",
            series: series.collect(),
            groups,
            values: Values::Percentages,
        };
        Some(grid.draw())
    }
}
