//! Putting a run into words: real names, and only what changed.

use cohesim_protocols::ir::{Field, Trigger, Type, VariableId};
use cohesim_protocols::{ControllerId, Event, Line, Node, OpKind, Outcome, Word};
use itertools::Itertools;

use crate::fabric::{Controller, Effect, Fabric, Op, Packet, Reaction, value_of};
use crate::report::{Failure, TraceStep, Violation};

pub fn line_name(line: Line) -> &'static str {
    ["x", "y", "z", "a", "b", "c", "d", "e"][line as usize % 8]
}

/// A program's own names for lines, and the values that bytes of data stand for.
#[derive(Default)]
pub struct Legend {
    pub lines: Vec<String>,
    pub values: Vec<i64>,
}

impl Legend {
    fn line(&self, line: Line) -> &str {
        self.lines
            .get(line as usize)
            .map_or(line_name(line), String::as_str)
    }

    fn value(&self, data: Word, word: usize) -> Option<i64> {
        let byte = value_of(data, word)?;
        Some(
            self.values
                .get(usize::from(byte))
                .map_or(byte.into(), |&value| value),
        )
    }
}

pub struct Narrator<'a> {
    legend: Legend,
    fabric: &'a Fabric,
    steps: Vec<TraceStep>,
    /// Each message in flight, with its receiver and its sender, which a packet may not record.
    in_flight: Vec<(ControllerId, Packet, ControllerId)>,
}

impl<'a> Narrator<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        Self {
            legend: Legend::default(),
            fabric,
            steps: Vec::new(),
            in_flight: Vec::new(),
        }
    }

    pub fn with_legend(self, legend: Legend) -> Self {
        Self { legend, ..self }
    }

    pub fn violation(self, failure: Failure) -> Violation {
        let names = self.fabric.controllers().map(|id| self.name(id));
        let nodes = names
            .filter(|name| {
                self.steps
                    .iter()
                    .any(|step| step.node.as_ref() == Some(name))
            })
            .collect();
        let Failure { kind, message } = failure;
        Violation {
            kind,
            message,
            shape: self.fabric.shape,
            nodes,
            steps: self.steps,
            cycle: None,
            waiting: Vec::new(),
        }
    }

    pub fn steps(&self) -> &[TraceStep] {
        &self.steps
    }

    /// All that a controller holds.
    pub fn contents(&self, id: ControllerId, controller: &Controller) -> String {
        let (fabric, machine) = (self.fabric, self.fabric.machine(id));
        let lines = fabric.lines_of(id).map(|line| {
            let name = self.line(line).map(|name| format!("{name}: "));
            let memory = fabric
                .memory(id, controller, line)
                .map(|data| format!(", memory = {}", self.value(Type::Data, data)));
            name.unwrap_or_default()
                + &self.state(id, controller, line)
                + &memory.unwrap_or_default()
        });
        let variables = fabric.variables(id).map(|(variable, warp)| {
            let value = fabric.variable(id, controller, variable, warp.unwrap_or(0));
            format!(
                "{} = {}",
                self.variable(id, variable, warp),
                self.value(machine.variables[variable].ty, value)
            )
        });
        let parked = controller.parked.iter().map(|(queue, _, held)| {
            format!(
                "{} parked in {}",
                self.event(held.event()),
                machine.queues[*queue].name
            )
        });
        lines.chain(variables).chain(parked).join("; ")
    }

    /// Something that no controller takes part in.
    pub fn remark(&mut self, event: &str) {
        self.steps.push(TraceStep {
            event: event.to_owned(),
            ..TraceStep::default()
        });
    }

    pub fn jump(
        &mut self,
        id: ControllerId,
        variable: VariableId,
        warp: Option<usize>,
        time: Word,
    ) {
        let changes = vec![format!(
            "{} rises to {time}",
            self.variable(id, variable, warp)
        )];
        let event = "time passes on other lines".to_owned();
        self.steps.push(TraceStep {
            node: Some(self.name(id)),
            event,
            changes,
            ..TraceStep::default()
        });
    }

    pub fn step(
        &mut self,
        id: ControllerId,
        event: Event<'_>,
        [before, after]: [&Controller; 2],
        reaction: &Reaction,
    ) {
        let fabric = self.fabric;
        let is_this = |(to, packet, _): &(ControllerId, Packet, ControllerId)| {
            let arrival = fabric.arrival(packet);
            (
                *to,
                arrival.trigger,
                arrival.line,
                arrival.sender,
                arrival.args,
            ) == (id, event.trigger, event.line, event.sender, event.args)
        };
        let arrival = self.in_flight.iter().position(is_this);
        let from = arrival.map(|index| self.name(self.in_flight[index].2));
        if let (Some(index), Ok(Outcome::Done)) = (arrival, &reaction.outcome) {
            self.in_flight.remove(index);
        }
        let mut changes = Vec::new();
        for effect in &reaction.effects {
            changes.push(match effect {
                Effect::Send { to, packet } => {
                    self.in_flight.push((*to, packet.clone(), id));
                    format!(
                        "send {} to {}",
                        self.event(fabric.arrival(packet)),
                        self.name(*to)
                    )
                }
                &Effect::Perform {
                    op,
                    before,
                    after,
                    at,
                } => self.access(op, before, after, at),
                Effect::Complete(op) => format!("complete {}", op.class.kind.name()),
            });
        }
        changes.extend(self.differences(id, before, after));
        if reaction.outcome == Ok(Outcome::Requeued) {
            changes.push("requeue".to_owned());
        }
        let source = reaction
            .fired
            .first()
            .map(|&handler| fabric.protocol.handlers[handler].origin.to_string());
        self.steps.push(TraceStep {
            node: Some(self.name(id)),
            event: self.event(event),
            from,
            changes,
            source,
        });
    }

    pub fn stall(
        &self,
        id: ControllerId,
        event: Event<'_>,
        controller: &Controller,
        reaction: &Reaction,
    ) -> String {
        let state = event
            .line
            .map(|line| format!(" in {}", self.state(id, controller, line)))
            .unwrap_or_default();
        let origins = reaction
            .fired
            .iter()
            .map(|&handler| format!(" ({})", self.fabric.protocol.handlers[handler].origin));
        format!(
            "{} stalls at {}{state}{}",
            self.event(event),
            self.name(id),
            origins.format("")
        )
    }

    fn access(&self, op: Op, before: Word, after: Word, at: Option<Word>) -> String {
        let values = |data| {
            (0..8)
                .filter(|word| op.words >> word & 1 == 1)
                .filter_map(|word| self.legend.value(data, word))
                .join(" ")
        };
        let read = op
            .class
            .kind
            .reads()
            .then(|| format!("reads {}", values(before)));
        let wrote = op
            .class
            .kind
            .writes()
            .then(|| format!("writes {}", values(after)));
        let time = at.map(|at| format!(" at time {at}")).unwrap_or_default();
        format!(
            "{} {}{time}",
            op.class.kind.name(),
            read.into_iter().chain(wrote).join(" and ")
        )
    }

    fn differences(
        &self,
        id: ControllerId,
        before: &Controller,
        after: &Controller,
    ) -> Vec<String> {
        let (fabric, machine) = (self.fabric, self.fabric.machine(id));
        let mut changes = Vec::new();
        for line in fabric.lines_of(id) {
            let prefix = self
                .line(line)
                .map(|name| format!("{name}: "))
                .unwrap_or_default();
            let ((old, old_fields), (new, new_fields)) =
                (fabric.line(id, before, line), fabric.line(id, after, line));
            if old != new {
                changes.push(format!(
                    "{prefix}{} → {}",
                    machine.states[old].name,
                    self.state(id, after, line)
                ));
            } else {
                let changed = itertools::izip!(&machine.states[new].fields, old_fields, new_fields)
                    .filter(|(_, old, new)| old != new);
                changes.extend(changed.map(|(field, _, &new)| {
                    format!("{prefix}{} = {}", field.name, self.value(field.ty, new))
                }));
            }
            if let Some(data) = fabric
                .memory(id, after, line)
                .filter(|&data| Some(data) != fabric.memory(id, before, line))
            {
                changes.push(format!("{prefix}memory = {}", self.value(Type::Data, data)));
            }
        }
        for (variable, warp) in fabric.variables(id) {
            let [old, new] = [before, after]
                .map(|controller| fabric.variable(id, controller, variable, warp.unwrap_or(0)));
            if old != new {
                changes.push(format!(
                    "{} = {}",
                    self.variable(id, variable, warp),
                    self.value(machine.variables[variable].ty, new)
                ));
            }
        }
        let parked = after
            .parked
            .iter()
            .filter(|entry| !before.parked.contains(entry));
        changes
            .extend(parked.map(|(queue, _, _)| format!("park in {}", machine.queues[*queue].name)));
        changes
    }

    fn name(&self, id: ControllerId) -> String {
        self.fabric.topology.controller_name(id)
    }

    /// A line's name, where there is more than one.
    fn line(&self, line: Line) -> Option<&str> {
        (self.fabric.shape.lines > 1).then(|| self.legend.line(line))
    }

    fn variable(&self, id: ControllerId, variable: VariableId, warp: Option<usize>) -> String {
        let key = warp
            .map(|warp| format!("[warp{}]", warp % self.fabric.shape.warps))
            .unwrap_or_default();
        format!("{}{key}", self.fabric.machine(id).variables[variable].name)
    }

    fn state(&self, id: ControllerId, controller: &Controller, line: Line) -> String {
        let (state, values) = self.fabric.line(id, controller, line);
        let state = &self.fabric.machine(id).states[state];
        format!("{}{}", state.name, self.fields(&state.fields, values))
    }

    /// Operations are left out: the step that issues one shows it, and it never changes.
    fn fields(&self, fields: &[Field], values: &[Word]) -> String {
        let shown = fields
            .iter()
            .zip(values)
            .filter(|(field, _)| field.ty != Type::Op);
        let list = shown
            .map(|(field, &value)| format!("{}: {}", field.name, self.value(field.ty, value)))
            .join(", ");
        if list.is_empty() {
            list
        } else {
            format!("({list})")
        }
    }

    pub fn event(&self, event: Event<'_>) -> String {
        let protocol = &self.fabric.protocol;
        let line = event
            .line
            .and_then(|line| self.line(line))
            .map(|name| format!(" {name}"))
            .unwrap_or_default();
        let fields = match event.trigger {
            Trigger::Op(_) => return self.op(Op::decode(event.args[0])),
            Trigger::Message(message) => {
                self.fields(&protocol.messages[message].fields, event.args)
            }
            _ => String::new(),
        };
        format!("{}{fields}{line}", protocol.trigger_name(event.trigger))
    }

    pub fn op(&self, op: Op) -> String {
        let (shape, protocol) = (self.fabric.shape, &self.fabric.protocol);
        let mut text = if protocol.uses.op_tests.is_empty() {
            op.class.kind.name().to_owned()
        } else {
            op.class.to_string()
        };
        if op.class.kind != OpKind::Fence {
            text += &format!(" {}", self.legend.line(op.line.into()));
            if shape.words > 1 {
                text += &self.value(Type::Mask, op.words.into());
            }
        }
        if shape.warps > 1 {
            text += &format!(" by warp{}", usize::from(op.warp) % shape.warps);
        }
        text
    }

    fn value(&self, ty: Type, word: Word) -> String {
        let (units, words) = (self.fabric.topology.units(), 0..self.fabric.shape.words);
        match ty {
            Type::Bool => (word != 0).to_string(),
            Type::Count => (word as i64).to_string(),
            Type::Data => {
                let values = words
                    .clone()
                    .map(|index| {
                        self.legend
                            .value(word, index)
                            .map_or("_".to_owned(), |value| value.to_string())
                    })
                    .join(" ");
                if words.len() == 1 {
                    values
                } else {
                    format!("[{values}]")
                }
            }
            Type::Mask => format!(
                "[{}]",
                words.filter(|index| word >> index & 1 == 1).format(",")
            ),
            Type::Op => self.op(Op::decode(word)),
            Type::Node => Node::from_word(word)
                .map_or("none".to_owned(), |node| units[node.unit].name.clone()),
            Type::Set => format!(
                "{{{}}}",
                (0..units.len())
                    .filter(|unit| word >> unit & 1 == 1)
                    .map(|unit| &units[unit].name)
                    .format(", ")
            ),
            _ => word.to_string(),
        }
    }
}
