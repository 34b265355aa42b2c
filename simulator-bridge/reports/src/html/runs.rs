//! A comparison as a page.

use itertools::Itertools;

use super::figures::{Figures, Palette, speed_ups};
use super::{escaped, figure, page, prose, table};
use crate::comparison::Entry;
use crate::format::{Table, counted, settings};
use crate::tables::runs_table;
use crate::{Comparison, Difference};

/// With more differences than this in a workload, each is folded to its first sentence.
const MOST_UNFOLDED: usize = 3;

fn notice(class: &str, text: &str) -> String {
    let lines = text.lines().map(escaped).format("\n");
    format!("<p class=\"{class}\">{lines}</p>\n")
}

fn abreast(items: impl IntoIterator<Item = String>) -> String {
    format!(
        "<div class=\"abreast\">\n{}</div>\n",
        String::from_iter(items)
    )
}

fn folded(summary: &str, tables: &[Table]) -> String {
    let tables = abreast(tables.iter().map(table));
    format!(
        "<details><summary>{}</summary>\n{tables}</details>\n",
        escaped(summary)
    )
}

fn difference(difference: &Difference, is_unfolded: bool) -> String {
    let mut sentences = difference.sentences.iter().map(|it| prose(it));
    format!(
        "<details{}><summary>{}</summary>\n<ul>\n{}</ul>\n{}</details>\n",
        if is_unfolded { " open" } else { "" },
        sentences.next().unwrap_or_default(),
        sentences.map(|it| format!("<li>{it}</li>\n")).format(""),
        folded("The figures behind this", &difference.tables())
    )
}

impl Comparison {
    /// One page that needs no other file. It has the charts of latency only if the requests were
    /// analysed.
    pub fn to_html(&self) -> String {
        let (workloads, palette) = (self.workloads(), Palette::new(self));
        let mut body = String::new();
        if workloads.len() > 1 {
            let links = workloads.iter().enumerate().map(|(index, entries)| {
                format!(
                    "<a href=\"#w{index}\">{}</a>",
                    escaped(&entries[0].run.workload)
                )
            });
            body += &format!("<nav>{}</nav>\n", links.format(" "));
        }
        let gate = self.gate.iter();
        body.extend(
            gate.map(|it| notice(if it.passed { "fine" } else { "warning" }, &it.to_string())),
        );
        body.extend(
            self.failures
                .iter()
                .map(|it| notice("warning", &it.to_string())),
        );
        body += &format!("<h2>Verdicts</h2>\n{}", table(&self.verdicts()));
        body += "<p class=\"aside\">A verdict covers the shapes that were checked. A model that is \
                 proved holds there for programs of any length; one that is tested holds for a \
                 suite of litmus tests.</p>\n";
        body.extend(self.warnings().map(|it| notice("warning", &it)));
        if !self.runs.is_empty() && self.entries().all(|it| it.profile.is_none()) {
            let text = "Shards keep only each run's figures, so this page has no explanations and no \
                        distributions of latency. For those, run compare with --html and without --shard.";
            body += &notice("aside", text);
        }
        if let Some(chart) = speed_ups(self, &palette).filter(|_| workloads.len() > 1) {
            body += &format!("<h2>Speed-ups</h2>\n{}", figure(&chart));
        }
        for (index, entries) in workloads.iter().enumerate() {
            let name = escaped(&entries[0].run.workload);
            body += &format!("<h2 id=\"w{index}\">{name}</h2>\n");
            body += &self.section(entries, &palette);
        }
        page(&self.title(), &body, "")
    }

    fn title(&self) -> String {
        let some = |names: Vec<&str>, noun| match names.iter().unique().count() {
            1..=3 => names.iter().unique().join(", "),
            count => counted(count as u64, noun),
        };
        let runs = || self.runs.iter();
        if self.runs.is_empty() {
            return "No protocol was timed".to_owned();
        }
        format!(
            "{} on {} with {}",
            some(runs().map(|it| &*it.workload).collect(), "workload"),
            some(runs().map(|it| &*it.system).collect(), "system"),
            some(runs().map(|it| &*it.protocol).collect(), "protocol")
        )
    }

    fn verdicts(&self) -> Table {
        let heading = ["protocol", "verdict", "shapes checked", "handlers fired"];
        let mut table = Table::new(3, &heading);
        for standing in &self.protocols {
            let covers = standing.certificate.as_ref().map(|it| {
                let fired = it.handlers.saturating_sub(it.uncovered.len());
                [it.shapes.join(" • "), format!("{fired} of {}", it.handlers)]
            });
            let cells = [standing.name.clone(), standing.detail()];
            table.row(cells.into_iter().chain(covers.unwrap_or_default()));
        }
        table
    }

    fn section(&self, entries: &[Entry<'_>], palette: &Palette<'_>) -> String {
        let parameters = entries
            .iter()
            .map(|it| settings(&it.run.workload_parameters));
        let parameters = escaped(&parameters.unique().join(";"));
        let mut section = format!("<p class=\"aside\">{parameters}</p>\n");
        section += &table(&runs_table(&[entries.to_vec()]));
        let differences = self.differences.iter().flatten();
        let differences =
            differences.filter(|it| entries.iter().any(|entry| entry.index == it.run));
        let differences = differences.collect_vec();
        let figures = Figures::new(entries, palette);
        section += &abreast(figures.contrasts(&differences).iter().map(|it| figure(it)));
        let is_unfolded = differences.len() <= MOST_UNFOLDED;
        section.extend(differences.iter().map(|it| difference(it, is_unfolded)));
        section += &abreast(figures.details().iter().map(|it| figure(it)));
        for entry in entries.iter().filter(|it| it.baseline == it.index) {
            let summary = format!("Where the latency of {} goes", entry.label);
            section.extend(entry.profile.map(|it| folded(&summary, &it.tables())));
        }
        section
    }
}
