//! A check as a page: the verdict, a counterexample to step through, and the transition tables with
//! their coverage.

use std::path::Path;

use cohesim_checker::{Report, TraceStep, Verdict, Violation};
use cohesim_protocols::ir::{Handler, Machine, StateId, Trigger};
use cohesim_protocols::{Protocol, RuleSpan};
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

use super::page::{figure, page};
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
        @for machine in &protocol.machines { (tables.of_machine(machine)) }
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
                @for span in description {
                    @match span {
                        RuleSpan::Words(words) => (words),
                        RuleSpan::Code(name) => code { (name) },
                        RuleSpan::NextState(name) => { "→ " b { code { (name) } } }
                    }
                }
                small {
                    (file_name.display()) ":" (origin.line)
                    @if coverage == Coverage::NeverFired { ", never fired" }
                }
            }
        }
    }

    fn cell(&self, machine: &Machine, trigger: Trigger, state: StateId) -> Markup {
        let descriptions = self.protocol.describe_rules(machine, trigger, state);
        html! {
            @for (rule, description) in machine.rules(trigger, state).iter().zip(&descriptions) {
                (self.rule(&self.protocol.handlers[rule.handler], description))
            }
        }
    }

    /// `states` has the heading of each row. Events that are treated alike share a column.
    fn table(&self, machine: &Machine, triggers: &[Trigger], states: &[Markup]) -> Markup {
        let mut columns: Vec<(String, Vec<Markup>)> = Vec::new();
        for &trigger in triggers {
            let cells = Vec::from_iter((0..states.len()).map(|it| self.cell(machine, trigger, it)));
            let is_same = |other: &[Markup]| other.iter().zip(&cells).all(|(a, b)| a.0 == b.0);
            let name = self.protocol.trigger_name(trigger);
            match columns.iter_mut().find(|(_, other)| is_same(other)) {
                Some((names, _)) => *names += &format!(", {name}"),
                None => columns.push((name.to_owned(), cells)),
            }
        }
        html! {
            @if !columns.is_empty() {
                .scrolls { table.machine {
                    tr { th {} @for (names, _) in &columns { th { (names) } } }
                    @for (row, state) in states.iter().enumerate() {
                        tr { th { (state) } @for (_, cells) in &columns { td { (cells[row]) } } }
                    }
                } }
            }
        }
    }

    fn of_machine(&self, machine: &Machine) -> Markup {
        let states = Vec::from_iter(machine.states.iter().map(|state| {
            let marks = [
                state.transient.then_some("transient"),
                state.writable.then_some("writable"),
                (state.readable && !state.writable).then_some("readable"),
            ];
            html! { (state.name) small { (marks.iter().flatten().join(", ")) } }
        }));
        let handled = self.protocol.triggers().filter(|&it| machine.handles(it));
        let (for_a_line, for_no_line): (Vec<_>, Vec<_>) =
            handled.partition(|&it| self.protocol.has_line(it));
        let is_message = |it: &Trigger| matches!(it, Trigger::Message(_));
        let (messages, others): (Vec<_>, Vec<_>) = for_a_line.into_iter().partition(is_message);
        html! {
            h3 { (machine.name) ", per " (machine.level.name()) }
            (self.table(machine, &others, &states))
            (self.table(machine, &messages, &states))
            (self.table(machine, &for_no_line, &[html! { "any state" }]))
        }
    }
}
