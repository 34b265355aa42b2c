//! One machine's rules for one event, as a Murphi function.

use std::collections::BTreeSet;

use cohesim_protocols::ir::{Field, MachineId, Place, Rule, Slot, StateId, Trigger, Type};
use indexmap::IndexSet;
use itertools::Itertools;

use super::Exporter;
use super::effects::StatementEffects;
use super::names::{inert, type_name};
use super::text::{routine, switch, within};

/// Where a slot of the step function's frame is kept.
#[derive(Clone, Default)]
pub struct Binding {
    /// The Murphi expression that reads the slot.
    pub text: String,
    /// The line's field, if `text` is a copy that must be written through.
    pub writes_through_to: Option<String>,
}

/// The state of compiling one function.
pub struct Compiler<'m, 'a> {
    pub model: &'m mut Exporter<'a>,
    pub machine: MachineId,
    pub frame: Vec<Binding>,
    /// The slots below this hold the fields of the line and of the event.
    pub first_local: Slot,
    pub used: BTreeSet<Slot>,
    pub locals: IndexSet<String>,
    /// The next free index among the handler's effects.
    pub next_effect: usize,
    /// Inside `each`, the number of effects for one line.
    pub stride: Option<usize>,
}

impl<'a> Exporter<'a> {
    pub(super) fn compiler(&mut self, machine: MachineId) -> Compiler<'_, 'a> {
        Compiler {
            model: self,
            machine,
            frame: Vec::new(),
            first_local: 0,
            used: BTreeSet::new(),
            locals: IndexSet::new(),
            next_effect: 0,
            stride: None,
        }
    }

    pub(super) fn handler(
        &mut self,
        machine: MachineId,
        trigger: Trigger,
        heading: &str,
    ) -> String {
        let protocol = self.protocol;
        let mut compiler = self.compiler(machine);
        let body = if protocol.has_line(trigger) {
            let unmatched = compiler.model.unmatched(machine, trigger);
            let states = 0..protocol.machines[machine].states.len();
            let cases = states.map(|state| {
                (
                    compiler.model.state(machine, state),
                    compiler.rules(trigger, state),
                )
            });
            let cases = cases.collect_vec();
            let has_gap = cases.iter().any(|case| case.1 == unmatched);
            switch("line.state", cases, has_gap.then_some(&unmatched))
        } else {
            compiler.rules(trigger, 0)
        };
        let locals = compiler.locals.into_iter().collect_vec();
        routine(heading, &locals, &body)
    }
}

impl Compiler<'_, '_> {
    /// The rules of one state, tried in order.
    fn rules(&mut self, trigger: Trigger, state: StateId) -> String {
        let protocol = self.model.protocol;
        let machine = &protocol.machines[self.machine];
        let fields: &[Field] = if protocol.has_line(trigger) {
            &machine.states[state].fields
        } else {
            &[]
        };
        let mut text = String::new();
        for rule in machine.rules(trigger, state) {
            let handler = &protocol.handlers[rule.handler];
            text += &format!(
                "-- {}: {}\n",
                inert(&handler.origin.to_string()),
                inert(&handler.heading)
            );
            let arguments = self.open_frame(trigger, fields);
            let guard = rule.guard.as_ref().map(|guard| self.expr(guard));
            let body = self.body(rule, fields, &arguments);
            match guard {
                Some(guard) => text += &within(&format!("if {guard} then"), &body),
                None => return text + &body,
            }
        }
        text + &self.model.unmatched(self.machine, trigger)
    }

    /// Binds the fields of the line and the event where they lie, and gives the event's.
    fn open_frame(&mut self, trigger: Trigger, fields: &[Field]) -> Vec<(String, Type)> {
        let model = &mut *self.model;
        let arguments = match trigger {
            Trigger::Op(_) => vec![(model.operation_field(), Type::Op)],
            Trigger::Message(id) => {
                let fields = model.protocol.messages[id].fields.iter();
                fields
                    .map(|field| (model.names.field(field), field.ty))
                    .collect()
            }
            Trigger::Evict
            | Trigger::Tick
            | Trigger::Finish
            | Trigger::Launch
            | Trigger::Spontaneous(_) => Vec::new(),
        };
        let of_line = fields
            .iter()
            .map(|field| format!("line.{}", model.names.field(field)));
        let of_event = arguments.iter().map(|(name, _)| format!("event.{name}"));
        self.frame = of_line
            .chain(of_event)
            .map(|text| Binding {
                text,
                writes_through_to: None,
            })
            .collect();
        self.first_local = self.frame.len();
        arguments
    }

    /// A line's fields outlive a `goto`, and an event stays as it came, so a body works on copies
    /// of whichever it could disturb.
    fn body(&mut self, rule: &Rule, fields: &[Field], arguments: &[(String, Type)]) -> String {
        let statements = rule
            .statements()
            .into_iter()
            .map(StatementEffects::of)
            .collect_vec();
        let mut copies = Vec::new();
        if statements.iter().any(|it| it.may_replace_line) {
            for (slot, field) in fields.iter().enumerate() {
                let name = self.model.names.field(field);
                copies.push(self.copy(slot, name, field.ty, true));
            }
        }
        for (slot, (name, ty)) in (fields.len()..).zip(arguments) {
            if statements
                .iter()
                .any(|it| it.writes == Some(&Place::Local(slot)))
            {
                let name = self
                    .model
                    .names
                    .get(&format!("sent {ty}"), &format!("sent_{name}"));
                copies.push(self.copy(slot, name, *ty, false));
            }
        }
        self.used.clear();
        self.next_effect = 0;
        let mut block = self.block(&rule.body);
        if !rule
            .body
            .last()
            .is_some_and(|it| StatementEffects::of(it).returns)
        {
            block += "return consumed;\n";
        }
        self.loads(copies) + &block
    }

    /// Rebinds a slot to a local copy of what it was bound to.
    pub fn copy(&mut self, slot: Slot, name: String, ty: Type, writes_through: bool) -> LocalCopy {
        let source = std::mem::replace(&mut self.frame[slot].text, name.clone());
        self.frame[slot].writes_through_to = writes_through.then(|| source.clone());
        LocalCopy {
            slot,
            name,
            ty,
            source,
        }
    }

    /// The statements that fill those copies that came to be used.
    pub fn loads(&mut self, copies: Vec<LocalCopy>) -> String {
        let mut text = String::new();
        for LocalCopy {
            slot,
            name,
            ty,
            source,
        } in copies
        {
            if self.used.contains(&slot) {
                self.declare(&name, &type_name(ty));
                text += &format!("{name} := {source};\n");
            }
        }
        text
    }

    pub fn declare(&mut self, name: &str, ty: &str) {
        self.locals.insert(format!("{name}: {ty}"));
    }

    pub fn bind(&mut self, slot: Slot, text: String) {
        if self.frame.len() <= slot {
            self.frame.resize(slot + 1, Binding::default());
        }
        self.frame[slot] = Binding {
            text,
            writes_through_to: None,
        };
    }

    /// The record of the controller.
    pub fn this(&mut self) -> String {
        format!("{}[here]", self.model.instances(self.machine))
    }

    /// The record of the current line, and its number.
    pub fn line(&self) -> [&'static str; 2] {
        if self.stride.is_some() {
            ["visited", "address"]
        } else {
            ["line", "event.line"]
        }
    }
}

/// A local copy that is filled only if it is used.
pub struct LocalCopy {
    slot: Slot,
    name: String,
    ty: Type,
    source: String,
}
