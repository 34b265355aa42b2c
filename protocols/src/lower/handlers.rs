//! Handlers to a table of rules.

use super::scope::{Flow, Scope};
use super::{Lowered, Lowering, position};
use crate::diagnostic::Problem;
use crate::ir::{GuardText, Handler, HandlerId, MachineId, Place, Rule, StateId, Trigger, Type};
use crate::syntax::ast::{self, Member, Pattern, Procedure};

/// Source text without its comments and line breaks.
fn one_line(text: &str) -> String {
    let code = text.lines().filter_map(|line| line.split("//").next());
    code.flat_map(str::split_whitespace)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Lowering<'_> {
    pub fn handlers(&mut self, machine: MachineId, written: &ast::Machine) {
        let members = written.members.iter().map(|member| &member.item);
        let procedures: Vec<&Procedure> = members
            .clone()
            .filter_map(|m| {
                if let Member::Procedure(p) = m {
                    Some(p)
                } else {
                    None
                }
            })
            .collect();
        for member in members {
            let Member::Handler(handler) = member else {
                continue;
            };
            let id = self.protocol.handlers.len();
            let heading = self
                .sources
                .text(handler.heading)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            self.protocol.handlers.push(Handler {
                machine,
                heading,
                guard: GuardText(
                    handler
                        .guard
                        .as_ref()
                        .map(|guard| one_line(self.sources.text(guard.span))),
                ),
                origin: self.sources.origin(handler.heading),
            });
            for pattern in &handler.events {
                let result = self.column(machine, &procedures, (id, handler), pattern);
                if self.note(result).is_none() && self.has_given_up() {
                    return;
                }
            }
        }
    }

    /// Adds a handler's rules for one of its events.
    fn column(
        &mut self,
        machine: MachineId,
        procedures: &[&Procedure],
        (id, handler): (HandlerId, &ast::Handler),
        pattern: &Pattern,
    ) -> Lowered<()> {
        let trigger = self.trigger(machine, handler, pattern)?;
        let has_line = self.protocol.has_line(trigger);
        let declared = &self.protocol.machines[machine].states;
        let states: Vec<StateId> = match handler.states.first() {
            None if has_line => (0..declared.len()).collect(),
            None => vec![0],
            Some(state) if !has_line => {
                let problem = Problem::new(
                    state.span,
                    format!("`{}` has no line, so no state", pattern.event.text),
                );
                return Err(problem.hint(format!("write `on {}` on its own", pattern.event.text)));
            }
            Some(_) => {
                let names = declared.iter().map(|state| state.name.as_str());
                handler
                    .states
                    .iter()
                    .map(|name| position(name, "state", names.clone()))
                    .collect::<Lowered<_>>()?
            }
        };
        for state in states {
            let mut scope = Scope {
                lowering: self,
                procedures,
                machine,
                trigger,
                has_line,
                in_each: false,
                bindings: Vec::new(),
                next_slot: 0,
                flow: Flow::default(),
                from_now: Vec::new(),
                calls: Vec::new(),
                depth: 0,
            };
            let rule = scope.rule(id, handler, pattern, state)?;
            let rules = &mut self.protocol.machines[machine].table[trigger.index()][state];
            if rules.last().is_none_or(|last| last.guard.is_some()) {
                rules.push(rule);
            }
        }
        Ok(())
    }

    fn trigger(
        &mut self,
        machine: MachineId,
        handler: &ast::Handler,
        pattern: &Pattern,
    ) -> Lowered<Trigger> {
        let triggers: Vec<Trigger> = self.protocol.triggers().collect();
        let names = triggers
            .iter()
            .map(|&trigger| self.protocol.trigger_name(trigger));
        let trigger = triggers[position(&pattern.event, "event", names)?];
        match (trigger, &handler.period) {
            (Trigger::Op(_), _) if machine != 0 => {
                let problem = Problem::new(
                    pattern.event.span,
                    "operations reach only the `per cu` machine",
                );
                return Err(problem.hint("pass one on in a message, as a field of type `op`"));
            }
            (Trigger::Tick, Some(period)) => {
                let cycles = u64::try_from(self.constant(period)?).unwrap_or(0);
                let known = *self.protocol.machines[machine]
                    .tick_period
                    .get_or_insert(cycles);
                if cycles == 0 || cycles != known {
                    return Err(Problem::new(
                        period.span,
                        "a machine's ticks need one period, of at least 1 cycle",
                    ));
                }
            }
            (Trigger::Tick, None) => {
                let problem = Problem::new(pattern.event.span, "a tick needs a period");
                return Err(problem.hint("give it in cycles, as in `on tick every 100`"));
            }
            (_, Some(period)) => return Err(Problem::new(period.span, "only `tick` has a period")),
            (_, None) => {}
        }
        Ok(trigger)
    }
}

impl Scope<'_, '_> {
    fn rule(
        &mut self,
        id: HandlerId,
        handler: &ast::Handler,
        pattern: &Pattern,
        state: StateId,
    ) -> Lowered<Rule> {
        if self.has_line {
            self.bind_fields(state, handler.heading, !handler.states.is_empty())?;
        }
        let (types, kind): (Vec<Type>, _) = match self.trigger {
            Trigger::Op(kind) => (vec![Type::Op], Some(kind)),
            Trigger::Message(id) => (
                self.lowering.protocol.messages[id]
                    .fields
                    .iter()
                    .map(|f| f.ty)
                    .collect(),
                None,
            ),
            _ => (Vec::new(), None),
        };
        if let Some(names) = pattern
            .bindings
            .as_ref()
            .filter(|names| names.len() != types.len())
        {
            let message = format!(
                "`{}` has {} fields, but {} are named",
                pattern.event.text,
                types.len(),
                names.len()
            );
            return Err(Problem::new(pattern.event.span, message)
                .hint("name them all, with `_` for any not needed"));
        }
        for (index, ty) in types.into_iter().enumerate() {
            let place = Place::Local(self.slot(pattern.event.span)?);
            if let Some(names) = &pattern.bindings {
                self.bind(&names[index], Some(ty), place, kind)?;
            }
        }
        let guard = handler
            .guard
            .as_ref()
            .map(|guard| self.typed(guard, Type::Bool))
            .transpose()?;
        Ok(Rule {
            handler: id,
            guard,
            body: self.block(handler.heading, &handler.body)?,
        })
    }
}
