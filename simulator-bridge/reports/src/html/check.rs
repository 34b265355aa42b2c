//! A check as a page: the verdict, a counterexample to step through, and the transition tables with
//! their coverage.

use std::path::Path;

use cohesim_checker::{Report, TraceStep, Verdict, Violation};
use cohesim_protocols::ir::Handler;
use cohesim_protocols::{Protocol, RuleSpan};
use maud::{Markup, PreEscaped, html};

use super::page::{figure, page};
use super::protocol_tables::{machine_tables, rule_text};
use crate::prose::Prose;

/// One page that needs no other file. `report` must be the report of `protocol`.
pub fn check_to_html(protocol: &Protocol, report: &Report) -> String {
    let mut summary = report.clone();
    let violation = summary.violation.take();
    let with_steps = violation.as_ref().filter(|it| !it.steps.is_empty());
    let tables = TransitionTables { protocol, report };
    let body = html! {
        @if let Some(violation) = &violation {
            p.warning { b { (violation.kind) } ": " (Prose::from_message(&violation.message)) }
        }
        pre { (summary.to_string().trim_end_matches('\n')) }
        @if let Some(violation) = with_steps { (counterexample(violation)) }
        h2 { "Tables" }
        p { (tables.legend()) " An empty cell has no handler." }
        @for machine in &protocol.machines { (machine_tables(protocol, machine, &|it, description| tables.rule(it, description), &|_, _| None)) }
    };
    let title = format!("{}: {}", report.protocol, report.verdict);
    let script = with_steps.map_or("", |_| include_str!("stepping.js"));
    page(&title, body, script)
}

fn trace_step(violation: &Violation, index: usize, step: &TraceStep) -> Markup {
    let (count, source) = (violation.steps.len(), step.source.as_deref().unwrap_or(""));
    let repeats = violation.cycle.is_some_and(|cycle| cycle <= index);
    html! {
        li data-source=(source) {
            b { "Step " (index + 1) " of " (count) @if repeats { ", which repeats for ever" } "." }
            " "
            @match (&step.node, &step.from) {
                (Some(node), Some(from)) => {
                    code { (node) } " gets " code { (step.event) } " from " code { (from) }
                }
                (Some(node), None) => { "At " code { (node) } ": " code { (step.event) } }
                (None, _) => (Prose::from_message(&step.event)),
            }
            " " span.aside { (source) } br;
            @for (index, change) in step.changes.iter().enumerate() {
                @if index > 0 { "; " }
                code { (change) }
            }
            @if index + 1 == count {
                p.warning {
                    "✗ " (Prose::from_message(&violation.message))
                    @for wait in &violation.waiting { "\n" (Prose::from_message(wait)) }
                }
            }
        }
    }
}

fn counterexample(violation: &Violation) -> Markup {
    let steps = &violation.steps;
    html! {
        h2 { "Counterexample" }
        #stepper {
            #controls {
                button #back { "← Back" }
                input #slider type="range" aria-label="Step" min="0" max=(steps.len() - 1) value="0";
                button #forward { "Next →" }
                " "
                span.aside { "The arrow keys work too. The step's handler is marked in the tables below." }
            }
            ol #steps { @for (index, it) in steps.iter().enumerate() { (trace_step(violation, index, it)) } }
        }
        // The checker's SVG writer has escaped the chart's text.
        #run { (figure(&PreEscaped(violation.to_svg()))) }
    }
}

/// Whether a handler fired during the check.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    Fired,
    NeverFired,
    Unknown,
}

struct TransitionTables<'a> {
    protocol: &'a Protocol,
    report: &'a Report,
}

impl TransitionTables<'_> {
    /// Coverage is known only when every search has finished.
    fn legend(&self) -> Markup {
        let handlers = self.protocol.handlers.iter();
        let idle = handlers.filter(|it| self.coverage(it) == Coverage::NeverFired);
        let (all, idle) = (self.protocol.handlers.len(), idle.count());
        html! {
            @match self.report.verdict {
                Verdict::Holds => {
                    span.key.fired { (all - idle) " of " (all) " handlers fired" }
                    span.key.idle { (idle) " never fired" }
                    " A handler that serves several cells counts once."
                }
                Verdict::Violated => {
                    span.key.fired { "fired in the counterexample" }
                    span.key.current { "this step" }
                    " The search stopped there, so coverage is not known."
                }
                Verdict::Incomplete => "The search was cut short, so coverage is not known.",
            }
        }
    }

    fn coverage(&self, handler: &Handler) -> Coverage {
        let (report, source) = (self.report, handler.origin.to_string());
        let machine = &self.protocol.machines[handler.machine].name;
        let identity = (&source, machine, &handler.heading);
        let mut steps = report.violation.iter().flat_map(|it| &it.steps);
        if (report.uncovered.iter()).any(|it| (&it.source, &it.machine, &it.handler) == identity) {
            Coverage::NeverFired
        } else if report.verdict == Verdict::Holds
            || steps.any(|it| it.source.as_ref() == Some(&source))
        {
            Coverage::Fired
        } else {
            Coverage::Unknown
        }
    }

    fn rule(&self, handler: &Handler, description: &[RuleSpan]) -> Markup {
        let (origin, coverage) = (&handler.origin, self.coverage(handler));
        let file_name = Path::new(&origin.file).file_name().unwrap_or_default();
        html! {
            .rule.fired[coverage == Coverage::Fired].idle[coverage == Coverage::NeverFired]
                data-source=(origin) title=(origin)
            {
                (rule_text(description))
                small {
                    (file_name.display()) ":" (origin.line)
                    @if coverage == Coverage::NeverFired { ", never fired" }
                }
            }
        }
    }
}
