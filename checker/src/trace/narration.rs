//! Putting a run into words: real names, and only what changed.

use cohesim_models::Value;
use cohesim_protocols::ir::{Field, Trigger, Type, VariableId};
use cohesim_protocols::{ControllerId, Event as HandlerEvent, Line, Node, OpKind, Outcome, Word};
use itertools::Itertools;

use crate::model::drivers::given_program::{GivenProgram, Pause, Tag};
use crate::model::fabric::{
    Controller, Effect, Event, Fabric, Op, Packet, Pick, line_name, value_of,
};
use crate::model::system::{Clock, State, Step, System};
use crate::report::{Failure, TraceStep, Violation};

/// Collects the steps of a run in words. Under a given program it uses that program's names and values.
pub struct Narrator<'a> {
    system: &'a System,
    fabric: &'a Fabric,
    program: Option<&'a GivenProgram>,
    steps: Vec<TraceStep>,
    /// Each message in flight, with its receiver and its sender, which a packet may not record.
    in_flight: Vec<(ControllerId, Packet, ControllerId)>,
}

impl<'a> Narrator<'a> {
    pub fn new(system: &'a System) -> Self {
        Self {
            system,
            fabric: &system.fabric,
            program: system.program.as_deref(),
            steps: Vec::new(),
            in_flight: Vec::new(),
        }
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
        let Failure { kind, mut message } = failure;
        if let Some(program) = self.program {
            message = format!("in {}, {message}", program.test.name);
        }
        Violation {
            kind,
            message,
            shape: self.fabric.shape,
            nodes,
            steps: self.steps,
            cycle: None,
            waiting: Vec::new(),
            test: None,
            hint: None,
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

    pub fn jump(&mut self, clock: &Clock, time: Word) {
        let (id, name) = (
            clock.controller,
            self.variable(clock.controller, clock.variable, clock.warp),
        );
        let changes = vec![format!("{name} rises to {time}")];
        let event = "time passes on other lines".to_owned();
        self.steps.push(TraceStep {
            node: Some(self.name(id)),
            event,
            changes,
            ..TraceStep::default()
        });
    }

    /// Tells a step of `state`.
    pub fn step(&mut self, state: &State, step: &Step) {
        let (id, event) = (step.made.action.controller, &step.made.event);
        let thread_state = |thread: u8| self.system.threads(state)[usize::from(thread)];
        let remark = match (event, step.response.now, self.program) {
            (_, Some(now), _) => format!("now = {now}"),
            (Event::EndKernel, _, None) => "the kernel ends".to_owned(),
            (Event::EndKernel, ..) => "the kernel ends, and the next one reads memory".to_owned(),
            (&Event::Forward { thread, tag }, ..) => format!(
                "{} reads {} from the store buffer",
                self.micro_op(thread.into(), tag),
                thread_state(thread).forwarded(tag).unwrap_or_default()
            ),
            (&Event::Resume { thread }, ..) => match thread_state(thread).pause {
                Some(Pause::Barrier(_)) => format!("P{thread} leaves the barrier"),
                Some(Pause::Lockstep) => format!("the warp of P{thread} goes on"),
                Some(Pause::LoopBack) | None => format!("P{thread} goes round its loop"),
            },
            (Event::Deliver(packet), ..) if self.fabric.is_crossing(packet) => {
                return self.crossed(id, packet);
            }
            _ => return (state[id].controller().into_iter()).for_each(|it| self.handled(it, step)),
        };
        self.remark(&remark);
    }

    /// Tells that a packet joins the queue at the end of its network.
    fn crossed(&mut self, id: ControllerId, packet: &Packet) {
        let sent = (self.in_flight.iter()).position(|it| (it.0, &it.1) == (id, packet));
        let sender = sent.map(|index| self.in_flight.remove(index).2);
        let network = &self.fabric.protocol.networks[self.fabric.fifo(packet).0].name;
        self.steps.push(TraceStep {
            node: Some(self.name(id)),
            event: self.event(self.fabric.arrival(packet)),
            from: sender.map(|it| self.name(it)),
            changes: vec![format!("joins the `{network}` queue")],
            source: None,
        });
    }

    /// What a step chose: the alternatives that it took, and then the nodes and the numbers.
    fn choices(&self, step: &Step) -> Vec<String> {
        let taken =
            (step.response.branches()).filter_map(|id| self.fabric.protocol.branches().nth(id));
        let alternatives = taken
            .filter(|it| it.is_chosen)
            .map(|it| format!("take {}", it.heading));
        let values = step
            .response
            .choices
            .made
            .iter()
            .filter_map(|&pick| match pick {
                Pick::Alternative(_) => None,
                Pick::Number(number) => Some(format!("choose {number}")),
                Pick::Node(_) => Some(format!("choose {}", self.value(Type::Node, pick.word()))),
            });
        alternatives.chain(values).collect()
    }

    /// Tells a step that a handler takes.
    fn handled(&mut self, before: &Controller, step: &Step) {
        let (fabric, id, response) = (self.fabric, step.made.action.controller, &step.response);
        let after = step.controller.as_ref().unwrap_or(before);
        let arrival = (self.in_flight.iter()).position(|(to, packet, _)| {
            *to == id && matches!(&step.made.event, Event::Deliver(taken) if taken == packet)
        });
        let from = arrival.map(|index| self.name(self.in_flight[index].2));
        if let (Some(index), Ok(Outcome::Done)) = (arrival, &response.outcome) {
            self.in_flight.remove(index);
        }
        let mut changes = self.choices(step);
        for effect in &response.effects {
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
        if response.outcome == Ok(Outcome::Requeued) {
            changes.push("requeue".to_owned());
        }
        let source = response
            .fired
            .first()
            .map(|&handler| fabric.protocol.handlers[handler].origin.to_string());
        self.steps.push(TraceStep {
            node: Some(self.name(id)),
            event: self.heading(&step.made.event),
            from,
            changes,
            source,
        });
    }

    fn heading(&self, event: &Event) -> String {
        match (event, self.program) {
            (Event::Tick(2..), _) => "ticks".to_owned(),
            (&Event::Issue(op), Some(program)) => {
                let op = Op::decode(op);
                let location = program.location_of(op);
                let name = location.map(|it| &program.test.locations[it.0].name);
                match (program.thread_on(op.warp), name) {
                    (Some(thread), _) => self.micro_op(thread, op.tag),
                    (None, Some(name)) => format!("bystander: {} {name}", op.class),
                    (None, None) => format!("bystander: {}", op.class),
                }
            }
            _ => (self.fabric.for_handler(event)).map_or(String::new(), |it| self.event(it)),
        }
    }

    /// A micro-operation of the given program, by its instruction.
    pub fn micro_op(&self, thread: usize, tag: Tag) -> String {
        let Some(GivenProgram { test, code, .. }) = self.program else {
            return String::new();
        };
        let micro_op = &code[thread].micro_ops[usize::from(tag)];
        let whole = test.spell_instruction(thread, micro_op.origin);
        match micro_op.class {
            Some(class) if micro_op.instruction != test.threads[thread].code[micro_op.origin] => {
                format!("P{thread}: {class} of {whole}")
            }
            _ => format!("P{thread}: {whole}"),
        }
    }

    /// Says where a step of `state` stalls, if it does so at a controller.
    pub fn stall(&self, state: &State, step: &Step) -> Option<String> {
        let (id, handlers) = (step.made.action.controller, &self.fabric.protocol.handlers);
        let event = (self.fabric.for_handler(&step.made.event)).filter(|_| step.next.is_none())?;
        let controller = state[id].controller()?;
        let line_state =
            (event.line).map(|line| format!(" in {}", self.state(id, controller, line)));
        let origins = (step.response.fired.iter()).map(|&it| format!(" ({})", handlers[it].origin));
        Some(format!(
            "{} stalls at {}{}{}",
            self.event(event),
            self.name(id),
            line_state.unwrap_or_default(),
            origins.format("")
        ))
    }

    fn access(&self, op: Op, before: Word, after: Word, at: Option<Word>) -> String {
        let values = |data| {
            (0..8)
                .filter(|word| op.words >> word & 1 == 1)
                .filter_map(|word| self.word(data, word))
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
            op.class.kind_name(),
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
        let prefix_of =
            |name: Option<String>| name.map(|name| format!("{name}: ")).unwrap_or_default();
        for line in fabric.lines_of(id) {
            let sharers = fabric
                .lines_of(id)
                .filter(|&it| fabric.entry_of(id, it) == line);
            let prefix = prefix_of(
                sharers
                    .filter_map(|it| self.line(it))
                    .reduce(|a, b| format!("{a}, {b}")),
            );
            let ((old, old_fields), (new, new_fields)) =
                (fabric.line(id, before, line), fabric.line(id, after, line));
            let is_entry = fabric.entry_of(id, line) == line;
            if is_entry && old != new {
                changes.push(format!(
                    "{prefix}{} → {}",
                    machine.states[old].name,
                    self.state(id, after, line)
                ));
            } else if is_entry {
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
                let prefix = prefix_of(self.line(line));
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
    fn line(&self, line: Line) -> Option<String> {
        (self.fabric.shape.lines > 1).then(|| self.line_name(line))
    }

    fn line_name(&self, line: Line) -> String {
        let lines = self
            .program
            .map(|it| it.test.locations.chunks(self.fabric.shape.words));
        match lines.and_then(|mut lines| lines.nth(line as usize)) {
            Some(cells) => cells.iter().map(|cell| &cell.name).join("+"),
            None => line_name(line).to_owned(),
        }
    }

    /// The value of one word of `data`, unless it is missing.
    fn word(&self, data: Word, word: usize) -> Option<Value> {
        let code = value_of(data, word)?;
        Some((self.program).map_or(code.into(), |program| program.values().decode(code)))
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

    pub fn event(&self, event: HandlerEvent<'_>) -> String {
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

    pub fn op_at_l1(&self, op: Op) -> String {
        let l1 = self.fabric.l1_of(op.warp.into());
        format!("{} at {}", self.op(op), self.name(l1))
    }

    fn op(&self, op: Op) -> String {
        let (shape, protocol) = (self.fabric.shape, &self.fabric.protocol);
        let mut text = if protocol.uses.op_tests.is_empty() {
            op.class.kind.name().to_owned()
        } else {
            op.class.to_string()
        };
        if op.class.kind != OpKind::Fence {
            text += &format!(" {}", self.line_name(op.line.into()));
            if shape.words > 1 {
                text += &self.value(Type::Mask, op.words.into());
            }
        }
        if shape.warps > 1 && shape.core_of(op.warp.into()).is_none() {
            text += &format!(" by warp{}", usize::from(op.warp) % shape.warps);
        }
        text
    }

    fn value(&self, ty: Type, word: Word) -> String {
        let (units, words) = (self.fabric.topology.units(), 0..self.fabric.shape.words);
        match ty {
            Type::Bool => (word != 0).to_string(),
            Type::Count | Type::Range(_) => (word as i64).to_string(),
            Type::Data => {
                let values = words
                    .clone()
                    .map(|index| {
                        self.word(word, index)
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
            Type::Time => word.to_string(),
        }
    }
}
