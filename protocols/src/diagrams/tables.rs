//! Transition tables by state and event, in Markdown.

use itertools::Itertools;

use super::graphs::{self, Dependency};
use crate::ir::{
    Expr, Field, Level, Machine, MachineId, Place, Protocol, Reach, Rule, StateId, Stmt, Trigger,
    Unary,
};

impl Protocol {
    /// Markdown tables: the messages, what each machine does by state and event, and what waits.
    #[doc(hidden)]
    pub fn to_markdown(&self) -> String {
        let (name, promise, issue) = (code(&self.name), self.promise.name(), self.issue.name());
        let tested = if self.is_only_tested { " tested" } else { "" };
        let mut text =
            format!("# {name}\n\nIt promises `{promise}{tested}`, with `issue {issue}`.\n\n");
        let messages = self.messages.iter().map(|message| {
            let network = &self.networks[message.network];
            vec![
                declared(&message.name, &message.fields),
                code(&network.name),
                network.delivery.name().to_owned(),
            ]
        });
        text += &table(&["Message", "Network", "Order"], messages);
        for id in 0..self.machines.len() {
            text += &self.machine_tables(id);
        }
        let dependencies = graphs::dependencies(self);
        let held = dependencies.raw_edges().iter().filter_map(|edge| {
            let Dependency::Held(states) = &edge.weight else {
                return None;
            };
            let [held, awaited] =
                [edge.source(), edge.target()].map(|node| code(&self.messages[node.index()].name));
            let states = states.iter().map(|it| code(it)).join(", ");
            Some(vec![held, awaited, states])
        });
        let held = table(&["Message", "Is held until", "In"], held);
        if !held.is_empty() {
            text += &format!("## Waiting\n\n{held}");
        }
        let kinds = [
            ("invariant", &self.invariants),
            ("reachable", &self.queries),
        ];
        let properties = kinds.into_iter().flat_map(|(kind, all)| {
            all.iter()
                .map(move |it| vec![code(&it.name), kind.to_owned(), code(&it.text.0)])
        });
        let properties = table(&["Name", "Kind", "Condition"], properties);
        if !properties.is_empty() {
            text += &format!("## Properties\n\n{properties}");
        }
        text.trim_end().to_owned() + "\n"
    }

    /// What each of a machine's rules for `trigger` in `state` does.
    #[doc(hidden)]
    pub fn describe_rules(
        &self,
        machine: &Machine,
        trigger: Trigger,
        state: StateId,
    ) -> Vec<Vec<Span>> {
        let cell = Cell {
            protocol: self,
            machine,
            trigger,
            state,
        };
        cell.rules()
    }

    fn machine_tables(&self, id: MachineId) -> String {
        let machine = &self.machines[id];
        let banked = if machine.banked { ", banked" } else { "" };
        let (name, level) = (code(&machine.name), machine.level.name());
        let by_region = match machine.by_region {
            true => format!(", by regions of {} lines", self.region_lines),
            false => String::new(),
        };
        let issue = match machine.level == Level::Core {
            true => format!(", with `issue {}`", self.issue_at(id).name()),
            false => String::new(),
        };
        let mut text = format!("## {name}, per {level}{banked}{by_region}{issue}\n\n");
        let handled = self.triggers().filter(|&trigger| machine.handles(trigger));
        let (by_state, whole): (Vec<_>, Vec<_>) =
            handled.partition(|&trigger| self.has_line(trigger));
        let cell = |trigger, state| {
            let rules = self.describe_rules(machine, trigger, state);
            rules.iter().map(|rule| markdown(rule)).join("<br>")
        };
        let (messages, others): (Vec<_>, Vec<_>) = by_state
            .into_iter()
            .partition(|trigger| matches!(trigger, Trigger::Message(_)));
        for triggers in [others, messages].into_iter().filter(|it| !it.is_empty()) {
            // Events that are treated alike share a column.
            let mut columns: Vec<(String, Vec<String>)> = Vec::new();
            for trigger in triggers {
                let cells = (0..machine.states.len())
                    .map(|state| cell(trigger, state))
                    .collect_vec();
                let name = code(self.trigger_name(trigger));
                match columns.iter_mut().find(|column| column.1 == cells) {
                    Some(column) => column.0 += &format!(", {name}"),
                    None => columns.push((name, cells)),
                }
            }
            let events = columns.iter().map(|column| column.0.as_str());
            let header = ["State"].into_iter().chain(events).collect_vec();
            let rows = machine.states.iter().enumerate().map(|(index, state)| {
                let transience = if state.transient { " transient" } else { "" };
                let permission = match (state.writable, state.readable) {
                    (true, _) => " writable",
                    (false, true) => " readable",
                    (false, false) => "",
                };
                let cells = columns.iter().map(|column| column.1[index].clone());
                let title = declared(&state.name, &state.fields) + transience + permission;
                [title].into_iter().chain(cells).collect()
            });
            text += &table(&header, rows);
        }
        let rows = whole
            .into_iter()
            .map(|trigger| vec![code(self.trigger_name(trigger)), cell(trigger, 0)]);
        text + &table(&["Event", "In any state"], rows)
    }
}

/// What a machine does with one event in one state.
#[derive(Clone, Copy)]
struct Cell<'a> {
    protocol: &'a Protocol,
    machine: &'a Machine,
    trigger: Trigger,
    state: StateId,
}

impl Cell<'_> {
    fn rules(self) -> Vec<Vec<Span>> {
        let rule = |(index, rule): (usize, &Rule)| {
            let condition = match &self.protocol.handlers[rule.handler].guard {
                Some(guard) => named("when ", &guard.0, ": "),
                None if index > 0 => words("otherwise: "),
                None => Vec::new(),
            };
            [condition, self.block(&rule.body).unwrap_or(words("ignore"))].concat()
        };
        let rules = self.machine.rules(self.trigger, self.state);
        rules.iter().enumerate().map(rule).collect()
    }

    fn block(self, block: &[Stmt]) -> Option<Vec<Span>> {
        block
            .iter()
            .filter_map(|stmt| self.action(stmt))
            .reduce(followed_by)
    }

    /// The blocks of an `either`, whose `rest` may be a further choice.
    fn alternatives(self, first: &[Stmt], rest: &[Stmt]) -> Vec<Span> {
        let described = |block| self.block(block).unwrap_or(words("nothing"));
        let rest = match rest {
            [Stmt::If(Expr::Choice(_), next, rest, _)] => self.alternatives(next, rest),
            last => described(last),
        };
        [described(first), words(") or ("), rest].concat()
    }

    fn action(self, stmt: &Stmt) -> Option<Vec<Span>> {
        let machine = self.machine;
        Some(match stmt {
            Stmt::Assign(Place::Field(_, index), ..) => {
                named("set ", &machine.states[self.state].fields[*index].name, "")
            }
            Stmt::Assign(Place::Variable(id, _), ..) => {
                named("set ", &machine.variables[*id].name, "")
            }
            Stmt::Assign(Place::Memory, ..) => words("write memory"),
            Stmt::Assign(Place::Local(_), _, Expr::Unary(Unary::AnyMember, _)) => {
                words("choose a node")
            }
            Stmt::Assign(Place::Local(_), _, value)
                if value.parts().iter().any(|it| matches!(it, Expr::Choice(_))) =>
            {
                words("choose a number")
            }
            Stmt::Assign(Place::Local(_), ..) | Stmt::Assert(..) => return None,
            Stmt::Send {
                message,
                to,
                multicast,
                ..
            } => {
                let known = [
                    (Expr::Parent, " to parent"),
                    (Expr::Sender, " to sender"),
                    (Expr::Children, " to children"),
                ];
                let other = if *multicast { " to a set" } else { "" };
                let whom = known.iter().find(|it| it.0 == *to).map_or(other, |it| it.1);
                named("send ", &self.protocol.messages[*message].name, whom)
            }
            Stmt::Perform { .. } => words("perform"),
            Stmt::Patch(..) => words("patch"),
            Stmt::Complete(_) => words("complete"),
            Stmt::Goto(next, _) => vec![Span::NextState(machine.states[*next].name.clone())],
            Stmt::If(Expr::Choice(_), first, rest, _) => [
                words("choose ("),
                self.alternatives(first, rest),
                words(")"),
            ]
            .concat(),
            Stmt::If(_, then, otherwise, _) => match (self.block(then), self.block(otherwise)) {
                (Some(then), Some(otherwise)) => [
                    words("either ("),
                    then,
                    words(") or ("),
                    otherwise,
                    words(")"),
                ]
                .concat(),
                (then, otherwise) => [words("perhaps ("), then.or(otherwise)?, words(")")].concat(),
            },
            Stmt::EachLine(body) => [
                words("each line in the region ("),
                self.block(body)?,
                words(")"),
            ]
            .concat(),
            Stmt::Each(_, arms, reach) => {
                let opening = match reach {
                    Reach::Controller => " (",
                    Reach::Region => " in the region (",
                };
                let arm = |(id, body): &(StateId, Vec<Stmt>)| {
                    let body = Self { state: *id, ..self }.block(body)?;
                    Some(
                        [
                            named("each ", &machine.states[*id].name, opening),
                            body,
                            words(")"),
                        ]
                        .concat(),
                    )
                };
                arms.iter().filter_map(arm).reduce(followed_by)?
            }
            Stmt::Stall => words("stall"),
            Stmt::StallUntil(_) => words("wait for the clock"),
            Stmt::Requeue => words("requeue"),
            Stmt::Park(queue) => named("park in ", &machine.queues[*queue].name, ""),
            Stmt::RetryQueue(queue) => named("retry ", &machine.queues[*queue].name, ""),
            Stmt::RetryOp(_) => words("retry the operation"),
        })
    }
}

/// A piece of the description of a rule, which Markdown and HTML each set in their own way.
#[derive(Clone)]
pub enum Span {
    /// Plain words.
    Words(&'static str),
    /// A name or a guard from the protocol's text.
    Code(String),
    /// The state that the rule goes to.
    NextState(String),
}

fn words(text: &'static str) -> Vec<Span> {
    vec![Span::Words(text)]
}

fn named(before: &'static str, name: &str, after: &'static str) -> Vec<Span> {
    vec![
        Span::Words(before),
        Span::Code(name.to_owned()),
        Span::Words(after),
    ]
}

fn followed_by(first: Vec<Span>, next: Vec<Span>) -> Vec<Span> {
    let is_goto = matches!(next[..], [Span::NextState(_)]);
    [first, words(if is_goto { " " } else { ", " }), next].concat()
}

fn markdown(spans: &[Span]) -> String {
    let pieces = spans.iter().map(|span| match span {
        Span::Words(words) => (*words).to_owned(),
        Span::Code(name) => code(name),
        Span::NextState(name) => format!("→ **{}**", code(name)),
    });
    pieces.collect()
}

/// A code span. Names and guards hold no backtick, so nothing in them is read as markup.
fn code(text: &str) -> String {
    format!("`{}`", text.replace('|', "\\|"))
}

fn declared(name: &str, fields: &[Field]) -> String {
    match fields {
        [] => code(name),
        _ => code(&format!(
            "{name}({})",
            fields.iter().map(|field| &field.name).format(", ")
        )),
    }
}

/// A Markdown table, or the empty string if there are no rows.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows = rows
        .map(|cells| format!("| {} |\n", cells.join(" | ")))
        .join("");
    if rows.is_empty() {
        return rows;
    }
    let (titles, separator) = (header.join(" | "), "|---".repeat(header.len()));
    format!("| {titles} |\n{separator}|\n{rows}\n")
}
