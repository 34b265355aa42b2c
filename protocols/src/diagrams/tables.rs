//! Transition tables by state and event, in Markdown.

use itertools::Itertools;

use super::graphs::{self, Dependency};
use crate::ir::{Expr, Field, Machine, MachineId, Place, Protocol, Rule, StateId, Stmt, Trigger};

impl Protocol {
    /// Markdown tables: the messages, what each machine does by state and event, and what waits.
    #[doc(hidden)]
    pub fn to_markdown(&self) -> String {
        let (name, promise, issue) = (code(&self.name), self.promise.name(), self.issue.name());
        let mut text = format!("# {name}\n\nIt promises `{promise}`, with `issue {issue}`.\n\n");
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
        text.trim_end().to_owned() + "\n"
    }

    /// What each of a machine's rules for `trigger` in `state` does, as a line of Markdown.
    #[doc(hidden)]
    pub fn describe_rules(
        &self,
        machine: &Machine,
        trigger: Trigger,
        state: StateId,
    ) -> Vec<String> {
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
        let mut text = format!("## {name}, per {level}{banked}\n\n");
        let handled = self.triggers().filter(|&trigger| machine.handles(trigger));
        let (by_state, whole): (Vec<_>, Vec<_>) =
            handled.partition(|&trigger| self.has_line(trigger));
        let cell = |trigger, state| self.describe_rules(machine, trigger, state).join("<br>");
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
    fn rules(self) -> Vec<String> {
        let rule = |(index, rule): (usize, &Rule)| {
            let condition = match &self.protocol.handlers[rule.handler].guard.0 {
                Some(guard) => format!("when {}: ", code(guard)),
                None if index > 0 => "otherwise: ".to_owned(),
                None => String::new(),
            };
            condition + &self.block(&rule.body).unwrap_or("ignore".to_owned())
        };
        self.machine
            .rules(self.trigger, self.state)
            .iter()
            .enumerate()
            .map(rule)
            .collect()
    }

    fn block(self, block: &[Stmt]) -> Option<String> {
        let text = block.iter().filter_map(|stmt| self.action(stmt)).join(", ");
        Some(text.replace(", →", " →")).filter(|text| !text.is_empty())
    }

    fn action(self, stmt: &Stmt) -> Option<String> {
        let (machine, state) = (self.machine, |id: StateId| {
            code(&self.machine.states[id].name)
        });
        Some(match stmt {
            Stmt::Assign(Place::Field(_, index), ..) => format!(
                "set {}",
                code(&machine.states[self.state].fields[*index].name)
            ),
            Stmt::Assign(Place::Variable(id, _), ..) => {
                format!("set {}", code(&machine.variables[*id].name))
            }
            Stmt::Assign(Place::Memory, ..) => "write memory".to_owned(),
            Stmt::Assign(Place::Local(_), ..) | Stmt::Assert(..) => return None,
            Stmt::Send {
                message,
                to,
                multicast,
                ..
            } => {
                let named = [
                    (Expr::Parent, " to parent"),
                    (Expr::Sender, " to sender"),
                    (Expr::Children, " to children"),
                ];
                let unnamed = if *multicast { " to a set" } else { "" };
                let whom = named
                    .iter()
                    .find(|it| it.0 == *to)
                    .map_or(unnamed, |it| it.1);
                format!(
                    "send {}{whom}",
                    code(&self.protocol.messages[*message].name)
                )
            }
            Stmt::Perform { .. } => "perform".to_owned(),
            Stmt::Patch(..) => "patch".to_owned(),
            Stmt::Complete(_) => "complete".to_owned(),
            Stmt::Goto(next, _) => format!("→ **{}**", state(*next)),
            Stmt::If(_, then, otherwise) => match (self.block(then), self.block(otherwise)) {
                (Some(then), Some(otherwise)) => format!("either ({then}) or ({otherwise})"),
                (then, otherwise) => format!("perhaps ({})", then.or(otherwise)?),
            },
            Stmt::Each(_, arms) => {
                let arm = |(id, body): &(StateId, Vec<Stmt>)| {
                    Some(format!(
                        "each {} ({})",
                        state(*id),
                        Self { state: *id, ..self }.block(body)?
                    ))
                };
                Some(arms.iter().filter_map(arm).join(", ")).filter(|text| !text.is_empty())?
            }
            Stmt::Stall => "stall".to_owned(),
            Stmt::StallUntil(_) => "wait for the clock".to_owned(),
            Stmt::Requeue => "requeue".to_owned(),
            Stmt::Park(queue) => format!("park in {}", code(&machine.queues[*queue].name)),
            Stmt::RetryQueue(queue) => format!("retry {}", code(&machine.queues[*queue].name)),
            Stmt::RetryOp(_) => "retry the operation".to_owned(),
        })
    }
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
