//! A comparison as a page.

use cohesim_text::number::counted;
use cohesim_text::svg::Element;
use cohesim_text::table::Table;
use cohesim_timing::Run;
use itertools::Itertools;
use maud::{Markup, html};

use super::comparison_charts::{Palette, WorkloadCharts, speedups_chart};
use super::page::{figure, page, table};
use crate::analysis::difference::Difference;
use crate::labels::settings_suffix;
use crate::results::{Comparison, LabelledRun};
use crate::text::comparison::runs_table;

/// With more differences than this in a workload, each is folded to its first sentence.
const MAX_UNFOLDED: usize = 3;

fn side_by_side(charts: &[Element]) -> Markup {
    html! { .abreast { @for chart in charts { (figure(chart)) } } }
}

fn folded_tables(summary: &str, tables: &[Table]) -> Markup {
    html! {
        details {
            summary { (summary) }
            .abreast { @for it in tables { (table(it)) } }
        }
    }
}

fn explanation(difference: &Difference, is_unfolded: bool) -> Markup {
    html! {
        @if let [first, rest @ ..] = &difference.sentences[..] {
            details open[is_unfolded] {
                summary { (first) }
                ul { @for sentence in rest { li { (sentence) } } }
                (folded_tables("The figures behind this", &difference.tables()))
            }
        }
    }
}

impl Comparison {
    /// One page that needs no other file. It has charts of latency only if traces were analysed.
    pub fn to_html(&self) -> String {
        let (workloads, palette) = (self.by_workload(), Palette::new(self));
        let body = html! {
            @if workloads.len() > 1 {
                nav {
                    @for (index, runs) in workloads.iter().enumerate() {
                        a href={ "#w" (index) } { (runs[0].run.workload) } " "
                    }
                }
            }
            @if let Some(gate) = &self.gate {
                p class=(if gate.passed { "fine" } else { "warning" }) { (gate.to_string().trim_end()) }
            }
            @for failure in &self.failures { p.warning { (failure) } }
            h2 { "Verdicts" }
            (table(&self.verdicts_table()))
            p.aside {
                "A verdict covers the shapes that were checked. A model that is proved holds there "
                "for programs of any length; one that is tested holds for a suite of litmus tests."
            }
            @for warning in self.warnings() { p.warning { (warning) } }
            @if !self.runs.is_empty() && self.labelled_runs().iter().all(|it| it.profile.is_none()) {
                p.aside {
                    "Shards keep only each run's figures, so this page has no explanations and no "
                    "distributions of latency. For those, run compare with --html and without --shard."
                }
            }
            @if let Some(chart) = speedups_chart(&workloads, &palette) {
                h2 { "Speed-ups" }
                (figure(&chart))
            }
            @for (index, runs) in workloads.iter().enumerate() {
                h2 id={ "w" (index) } { (runs[0].run.workload) }
                (self.workload_section(runs, &palette))
            }
        };
        page(&self.title(), body, "")
    }

    fn title(&self) -> String {
        let list = |noun, name: fn(&Run) -> &String| {
            let names = self.runs.iter().map(name).unique().collect_vec();
            match names.len() {
                1..=3 => names.iter().join(", "),
                count => counted(count as u64, noun),
            }
        };
        if self.runs.is_empty() {
            return "No protocol was timed".to_owned();
        }
        format!(
            "{} on {} with {}",
            list("workload", |run| &run.workload),
            list("system", |run| &run.system),
            list("protocol", |run| &run.protocol)
        )
    }

    fn verdicts_table(&self) -> Table {
        let heading = ["protocol", "verdict", "shapes checked", "branches taken"];
        let mut table = Table::new(3, &heading);
        for status in &self.protocols {
            let coverage = status.certificate.as_ref().map(|it| {
                let all = it.counted_branches();
                let taken = all.saturating_sub(it.uncovered.len());
                [it.shapes.join(" • "), format!("{taken} of {all}")]
            });
            let [shapes, taken] = coverage.unwrap_or_default();
            table.row([status.name.clone(), status.to_string(), shapes, taken]);
        }
        table
    }

    fn workload_section(&self, runs: &[LabelledRun<'_>], palette: &Palette<'_>) -> Markup {
        let parameters = (runs.iter()).map(|it| settings_suffix(&it.run.workload_parameters));
        let is_here = |difference: &&Difference| runs.iter().any(|it| it.index == difference.run);
        let differences = Vec::from_iter(self.differences.iter().flatten().filter(is_here));
        let charts = WorkloadCharts::new(runs, palette);
        html! {
            p.aside { (parameters.unique().join(";")) }
            (table(&runs_table(&[runs.to_vec()])))
            (side_by_side(&charts.overview(&differences)))
            @for it in &differences { (explanation(it, differences.len() <= MAX_UNFOLDED)) }
            (side_by_side(&charts.details()))
            @for run in runs.iter().filter(|it| it.baseline == it.index) {
                @if let Some(profile) = run.profile {
                    @let summary = format!("Where the latency of {} goes", run.label);
                    (folded_tables(&summary, &profile.tables()))
                }
            }
        }
    }
}
