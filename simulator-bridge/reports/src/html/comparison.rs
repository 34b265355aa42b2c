//! A comparison as a page.

use std::collections::HashSet;

use cohesim_protocols::Protocol;
use cohesim_text::number::counted;
use cohesim_text::table::Table;
use cohesim_timing::Run;
use itertools::Itertools;
use maud::{Markup, html};

use super::charts::Chart;
use super::page::{figure, page, table};
use super::palette::Palette;
use super::protocol_tables::{machine_tables, rule_text};
use super::summary_charts::summary_charts;
use super::sweep_charts::sweep_charts;
use super::workload_charts::WorkloadCharts;
use crate::analysis::difference::Difference;
use crate::labels::settings_suffix;
use crate::results::{Comparison, LabelledRun};
use crate::text::comparison::{noise_note, runs_table};
use crate::text::set_up::set_up_table;
use crate::text::transitions::TransitionCounts;

/// With more differences than this in a workload, each is folded to its first sentence.
const MAX_UNFOLDED: usize = 3;

fn side_by_side(charts: &[Chart]) -> Markup {
    html! { .abreast { @for chart in charts { (figure(&chart.picture)) } } }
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
                @if !difference.within_noise {
                    (folded_tables("The figures behind this", &difference.tables()))
                }
            }
        }
    }
}

/// The counts of a configuration's runs, in its protocol's tables if a trace has that protocol.
fn transition_counts(runs: &[LabelledRun<'_>]) -> Markup {
    let counts = TransitionCounts::of(runs.iter().map(|it| it.run));
    let protocol = (runs[0].protocol_source).and_then(|source| Protocol::parse(source).ok());
    let Some(protocol) = protocol else {
        return folded_tables(runs[0].label, &counts.tables());
    };
    html! {
        details {
            summary { (runs[0].label) }
            @for machine in &protocol.machines {
                (machine_tables(&protocol, machine, &|_, it| html! { .rule { (rule_text(it)) } }, &|trigger, state| {
                    let state = protocol.has_line(trigger).then(|| &*machine.states[state].name);
                    counts.text(&machine.name, state, protocol.trigger_name(trigger))
                }))
            }
        }
    }
}

/// The charts over all workloads.
fn overall_charts(workloads: &[Vec<LabelledRun<'_>>], palette: &Palette<'_>) -> Vec<Chart> {
    let mut charts = summary_charts(workloads, palette);
    if workloads.len() > 1 {
        charts.extend(sweep_charts(workloads));
    }
    charts
}

/// A name for a chart's file that is not `taken`, from the letters and digits of its title.
fn file_name(title: &str, taken: &mut HashSet<String>) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    let mut stem = words.filter(|it| !it.is_empty()).join("-").to_lowercase();
    stem.truncate(80);
    let mut names = (1..).map(|copy| match copy {
        1 => format!("{stem}.svg"),
        _ => format!("{stem}-{copy}.svg"),
    });
    names
        .find(|name| taken.insert(name.clone()))
        .unwrap_or_default()
}

impl Comparison {
    /// The name and the text of an SVG file for each chart of [the page](Self::to_html).
    pub fn to_svg_files(&self) -> Vec<(String, String)> {
        let (workloads, palette) = (self.by_workload(), Palette::new(self));
        let (mut charts, mut taken) = (overall_charts(&workloads, &palette), HashSet::new());
        for runs in &workloads {
            let own = WorkloadCharts::new(runs, &palette);
            charts.extend(own.overview(&self.differences_of(runs)));
            charts.extend(own.details());
        }
        let file = |chart: Chart| (file_name(&chart.title, &mut taken), chart.picture.to_file());
        charts.into_iter().map(file).collect()
    }

    fn differences_of(&self, runs: &[LabelledRun<'_>]) -> Vec<&Difference> {
        let is_here = |difference: &&Difference| runs.iter().any(|it| it.index == difference.run);
        self.differences.iter().flatten().filter(is_here).collect()
    }

    /// One page that needs no other file. It has charts of latency only if traces were analysed.
    pub fn to_html(&self) -> String {
        let (workloads, palette) = (self.by_workload(), Palette::new(self));
        let (configurations, overall) = (
            self.by_configuration(),
            overall_charts(&workloads, &palette),
        );
        let has_counts = |runs: &&Vec<LabelledRun<'_>>| !runs[0].run.transitions.is_empty();
        let with_counts = configurations.iter().filter(has_counts).collect_vec();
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
                "A verdict covers the shapes that were checked, and for safety, any that it names. "
                "A model that is proved holds there "
                "for programs of any length; one that is tested holds for a suite of litmus tests."
            }
            @for warning in self.warnings() { p.warning { (warning) } }
            @if !self.runs.is_empty() && self.labelled_runs().iter().all(|it| it.profile.is_none()) {
                p.aside {
                    "Shards keep only each run's figures, so this page has no explanations and no "
                    "distributions of latency. For those, run compare with --html and without --shard."
                }
            }
            @if let Some(set_up) = set_up_table(&configurations) {
                h2 { "Set-up" }
                (table(&set_up))
                p.aside {
                    "Whatever is equal is left out. Storage is coherence state, without data, tags and MSHRs. "
                    "Traffic on this page is in link bytes, which count on every link with a bandwidth that they cross."
                }
            }
            @if !overall.is_empty() {
                h2 { "All workloads" }
                (side_by_side(&overall))
            }
            @for (index, runs) in workloads.iter().enumerate() {
                h2 id={ "w" (index) } { (runs[0].run.workload) }
                (self.workload_section(runs, &palette))
            }
            @if !with_counts.is_empty() {
                h2 { "Counts for each state and event" }
                p.aside { "The handlers that ran, summed over the workloads, with stalls in parentheses." }
                @for runs in with_counts { (transition_counts(runs)) }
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
        let (differences, alone) = (self.differences_of(runs), [runs.to_vec()]);
        let charts = WorkloadCharts::new(runs, palette);
        html! {
            p.aside { (parameters.unique().join(";")) }
            (table(&runs_table(&alone)))
            @if let Some(note) = noise_note(&alone) { p.aside { (note) } }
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
