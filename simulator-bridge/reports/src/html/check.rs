//! A check as a page: the verdict, a counterexample to step through, and the tables with coverage.

use cohesim_checker::{Report, TraceStep, Verdict, Violation};
use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Handler, Machine, StateId, Trigger};
use itertools::Itertools;

use super::{escaped, figure, page, prose};

/// One page that needs no other file. `report` must be of `protocol`.
pub fn check_to_html(protocol: &Protocol, report: &Report) -> String {
    let mut summary = report.clone();
    let violation = summary.violation.take();
    let summary = summary.to_string();
    let mut body = match &violation {
        Some(it) => format!(
            "<p class=\"warning\"><b>{}</b>: {}</p>\n",
            it.kind,
            prose(&it.message)
        ),
        None => String::new(),
    };
    body += &format!("<pre>{}</pre>\n", summary.lines().map(escaped).format("\n"));
    let violation = violation.as_ref().filter(|it| !it.steps.is_empty());
    body.extend(violation.map(counterexample));

    let tables = Tables { protocol, report };
    body += &format!(
        "<h2>Tables</h2>\n<p>{} An empty cell has no handler.</p>\n",
        tables.key()
    );
    body.extend(protocol.machines.iter().map(|it| tables.machine(it)));
    let script = violation.map_or("", |_| include_str!("stepping.js"));
    page(
        &format!("{}: {}", report.protocol, report.verdict),
        &body,
        script,
    )
}

fn step(violation: &Violation, index: usize, step: &TraceStep) -> String {
    let count = violation.steps.len();
    let repeats = violation.cycle.is_some_and(|cycle| cycle <= index);
    let mut text = format!("<b>Step {} of {count}", index + 1);
    text += if repeats {
        ", which repeats for ever.</b> "
    } else {
        ".</b> "
    };
    text += &prose(&match (&step.node, &step.from) {
        (Some(node), Some(from)) => format!("`{node}` gets `{}` from `{from}`", step.event),
        (Some(node), None) => format!("At `{node}`: `{}`", step.event),
        (None, _) => step.event.clone(),
    });
    let source = escaped(step.source.as_deref().unwrap_or_default());
    text += &format!(" <span class=\"aside\">{source}</span><br>");
    let changes = step
        .changes
        .iter()
        .map(|it| format!("<code>{}</code>", escaped(it)));
    text += &changes.format("; ").to_string();
    if index + 1 == count {
        let ending = [&violation.message].into_iter().chain(&violation.waiting);
        text += &format!(
            "<p class=\"warning\">✗ {}</p>",
            ending.map(|it| prose(it)).format("\n")
        );
    }
    format!("<li data-source=\"{source}\">{text}</li>\n")
}

fn counterexample(violation: &Violation) -> String {
    let steps = violation.steps.iter().enumerate();
    format!(
        r#"<h2>Counterexample</h2>
<div id="stepper">
<div id="controls"><button id="back">← Back</button><input id="slider" type="range" aria-label="Step" min="0" max="{}" value="0"><button id="forward">Next →</button>
<span class="aside">The arrow keys work too. The step's handler is marked in the tables below.</span></div>
<ol id="steps">
{}</ol>
</div>
<div id="run">{}</div>
"#,
        violation.steps.len() - 1,
        steps
            .map(|(index, it)| step(violation, index, it))
            .format(""),
        figure(&violation.to_svg())
    )
}

struct Tables<'a> {
    protocol: &'a Protocol,
    report: &'a Report,
}

impl Tables<'_> {
    /// Coverage is known only when every search has finished.
    fn key(&self) -> String {
        let (all, idle) = (self.protocol.handlers.len(), self.report.uncovered.len());
        match self.report.verdict {
            Verdict::Holds => format!(
                "<span class=\"key fired\">{} of {all} handlers fired</span>\
                 <span class=\"key idle\">{idle} never fired</span> \
                 A handler that serves several cells counts once.",
                all - idle
            ),
            Verdict::Violated => "<span class=\"key fired\">fired in the counterexample</span>\
                 <span class=\"key current\">this step</span> \
                 The search stopped there, so coverage is not known."
                .to_owned(),
            Verdict::Incomplete => "The search was cut short, so coverage is not known.".to_owned(),
        }
    }

    fn coverage(&self, handler: &Handler) -> &'static str {
        let (report, source) = (self.report, handler.origin.to_string());
        let machine = &self.protocol.machines[handler.machine].name;
        let mut uncovered = report.uncovered.iter();
        let mut steps = report.violation.iter().flat_map(|it| &it.steps);
        if uncovered.any(|it| {
            (&it.source, &it.machine, &it.handler) == (&source, machine, &handler.heading)
        }) {
            "idle"
        } else if report.verdict == Verdict::Holds
            || steps.any(|it| it.source.as_ref() == Some(&source))
        {
            "fired"
        } else {
            ""
        }
    }

    fn cell(&self, machine: &Machine, trigger: Trigger, state: StateId) -> String {
        let texts = self.protocol.describe_rules(machine, trigger, state);
        let rules = machine.rules(trigger, state).iter().zip(texts).map(|(rule, text)| {
            let handler = &self.protocol.handlers[rule.handler];
            let (class, source) = (self.coverage(handler), escaped(&handler.origin.to_string()));
            let text = prose(&text.replace("\\|", "|"));
            let text = text.replace("**<code>", "<b><code>").replace("</code>**", "</code></b>");
            let note = if class == "idle" { ", never fired" } else { "" };
            let place = source.rsplit(['/', '\\']).next().unwrap_or_default();
            format!(
                r#"<div class="rule {class}" data-source="{source}" title="{source}">{text}<small>{place}{note}</small></div>"#
            )
        });
        rules.collect()
    }

    /// Events that are treated alike share a column.
    fn table(&self, machine: &Machine, triggers: &[Trigger], rows: &[String]) -> String {
        let mut columns: Vec<(String, Vec<String>)> = Vec::new();
        for &trigger in triggers {
            let cells = (0..rows.len()).map(|state| self.cell(machine, trigger, state));
            let (name, cells) = (self.protocol.trigger_name(trigger), cells.collect_vec());
            match columns.iter_mut().find(|column| column.1 == cells) {
                Some(column) => column.0 += &format!(", {name}"),
                None => columns.push((name.to_owned(), cells)),
            }
        }
        let heading = columns
            .iter()
            .map(|it| format!("<th>{}</th>", escaped(&it.0)));
        let rows = rows.iter().enumerate().map(|(state, name)| {
            let cells = columns.iter().map(|it| format!("<td>{}</td>", it.1[state]));
            format!("<tr><th>{name}</th>{}</tr>\n", cells.format(""))
        });
        format!(
            "<div class=\"scrolls\"><table class=\"machine\">\n<tr><th></th>{}</tr>\n{}</table></div>\n",
            heading.format(""),
            rows.format("")
        )
    }

    fn machine(&self, machine: &Machine) -> String {
        let states = machine.states.iter().map(|state| {
            let marks = [
                (state.transient, "transient"),
                (state.writable, "writable"),
                (state.readable && !state.writable, "readable"),
            ];
            let marks = marks.into_iter().filter(|it| it.0).map(|it| it.1);
            format!(
                "{}<small>{}</small>",
                escaped(&state.name),
                marks.format(", ")
            )
        });
        let (states, any) = (states.collect_vec(), ["any state".to_owned()]);
        let handled = self.protocol.triggers().filter(|&it| machine.handles(it));
        let (by_state, whole): (Vec<_>, Vec<_>) =
            handled.partition(|&it| self.protocol.has_line(it));
        let is_message = |it: &Trigger| matches!(it, Trigger::Message(_));
        let (messages, others): (Vec<_>, Vec<_>) = by_state.into_iter().partition(is_message);
        let tables = [(others, &states[..]), (messages, &states), (whole, &any)].into_iter();
        let tables = tables.filter(|it| !it.0.is_empty());
        format!(
            "<h3>{}, per {}</h3>\n{}",
            escaped(&machine.name),
            machine.level.name(),
            tables
                .map(|(triggers, rows)| self.table(machine, &triggers, rows))
                .format("")
        )
    }
}
