//! A protocol's tables, with a row for each state and a column for each event.

use cohesim_protocols::ir::{Handler, Machine, StateId, Trigger};
use cohesim_protocols::{Protocol, RuleSpan};
use itertools::Itertools;
use maud::{Markup, html};

use crate::text::transitions::ANY_STATE;

/// What a rule does.
pub fn rule_text(description: &[RuleSpan]) -> Markup {
    html! {
        @for span in description {
            @match span {
                RuleSpan::Words(words) => (words),
                RuleSpan::Code(name) => code { (name) },
                RuleSpan::NextState(name) => { "→ " b { code { (name) } } }
            }
        }
    }
}

/// `rule` draws one rule of a cell, and `count` gives any figure that stands above the cell's rules.
pub fn machine_tables(
    protocol: &Protocol,
    machine: &Machine,
    rule: &dyn Fn(&Handler, &[RuleSpan]) -> Markup,
    count: &dyn Fn(Trigger, StateId) -> Option<String>,
) -> Markup {
    let cell = |trigger, state| {
        let descriptions = protocol.describe_rules(machine, trigger, state);
        html! {
            @if let Some(count) = count(trigger, state) { .count { (count) } }
            @for (it, description) in machine.rules(trigger, state).iter().zip(&descriptions) {
                (rule(&protocol.handlers[it.handler], description))
            }
        }
    };
    let states = Vec::from_iter(machine.states.iter().map(|state| {
        let marks = [
            state.transient.then_some("transient"),
            state.writable.then_some("writable"),
            (state.readable && !state.writable).then_some("readable"),
        ];
        html! { (state.name) small { (marks.iter().flatten().join(", ")) } }
    }));
    let handled = protocol.triggers().filter(|&it| machine.handles(it));
    let (for_a_line, for_no_line): (Vec<_>, Vec<_>) =
        handled.partition(|&it| protocol.has_line(it));
    let is_message = |it: &Trigger| matches!(it, Trigger::Message(_));
    let (messages, others): (Vec<_>, Vec<_>) = for_a_line.into_iter().partition(is_message);
    html! {
        h3 { (machine.name) ", per " (machine.level.name()) }
        (table(protocol, &others, &states, &cell))
        (table(protocol, &messages, &states, &cell))
        (table(protocol, &for_no_line, &[html! { (ANY_STATE) }], &cell))
    }
}

/// `states` has the heading of each row. Events whose cells are all alike share a column.
fn table(
    protocol: &Protocol,
    triggers: &[Trigger],
    states: &[Markup],
    cell: &dyn Fn(Trigger, StateId) -> Markup,
) -> Markup {
    let mut columns: Vec<(String, Vec<Markup>)> = Vec::new();
    for &trigger in triggers {
        let cells = Vec::from_iter((0..states.len()).map(|state| cell(trigger, state)));
        let is_same = |other: &[Markup]| other.iter().zip(&cells).all(|(a, b)| a.0 == b.0);
        let name = protocol.trigger_name(trigger);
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
