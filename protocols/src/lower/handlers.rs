//! Specialisation of handlers: each becomes a rule for every one of its states and events.

use itertools::Itertools;

use super::context::{Lowered, Lowering, Namespace};
use super::names::resolve;
use super::rule_context::RuleContext;
use crate::ir::{Handler, HandlerId, MachineId, Place, Rule, SourceText, StateId, Trigger, Type};
use crate::syntax::ast::{self, Member, Pattern, Procedure};
use crate::syntax::problem::{Problem, error};

impl Lowering<'_> {
    pub fn handlers(&mut self, machine: MachineId, syntax: &ast::Machine) {
        let members = syntax.members.iter().map(|member| &member.item);
        let procedures = members.clone().filter_map(|member| match member {
            Member::Procedure(procedure) => Some(procedure),
            _ => None,
        });
        let procedures = procedures.collect_vec();
        for member in members {
            let Member::Handler(handler) = member else {
                continue;
            };
            let id = self.protocol.handlers.len();
            let (heading, guard) = (self.sources.text(handler.heading), handler.guard.as_ref());
            self.protocol.handlers.push(Handler {
                machine,
                heading: heading.split_whitespace().join(" "),
                guard: guard.map(|guard| SourceText(self.sources.one_line(guard.span))),
                origin: self.sources.origin(handler.heading),
            });
            for pattern in &handler.events {
                let result = self.add_rules(machine, &procedures, (id, handler), pattern);
                if self.report(result).is_none() && self.has_given_up() {
                    return;
                }
            }
        }
    }

    /// Adds a handler's rules for one of its events.
    fn add_rules(
        &mut self,
        machine: MachineId,
        procedures: &[&Procedure],
        (id, handler): (HandlerId, &ast::Handler),
        pattern: &Pattern,
    ) -> Lowered<()> {
        let trigger = self.trigger(machine, handler, pattern)?;
        let has_line = self.protocol.has_line(trigger);
        let declared = &self.protocol.machines[machine].states;
        let is_spontaneous = matches!(trigger, Trigger::Spontaneous(_));
        if is_spontaneous
            && let Some(first) = handler.states.iter().find(|it| it.text == declared[0].name)
        {
            let message =
                "the first state means \"not here\", so nothing happens to its lines by itself";
            return Err(Problem::new(first.span, message)
                .hint("list only the states of lines that are present"));
        }
        let states: Vec<StateId> = match handler.states.first() {
            None if is_spontaneous => (1..declared.len()).collect(),
            None if has_line => (0..declared.len()).collect(),
            None => vec![0],
            Some(state) if !has_line => {
                let message = format!("`{}` has no line, so no state", pattern.event.text);
                let hint = format!("write `on {}` on its own", pattern.event.text);
                return Err(Problem::new(state.span, message).hint(hint));
            }
            Some(_) => {
                let names = declared.iter().map(|state| state.name.as_str());
                handler
                    .states
                    .iter()
                    .map(|name| resolve(name, "state", names.clone()))
                    .collect::<Lowered<_>>()?
            }
        };
        for state in states {
            let mut context = RuleContext::new(self, procedures, machine, trigger);
            let rule = context.rule(id, handler, pattern, state)?;
            let rules = &mut self.protocol.machines[machine].table[trigger.index()][state];
            // A rule after an unguarded one could never be chosen.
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
        let trigger = triggers[resolve(&pattern.event, "event", self.event_names())?];
        match (trigger, &handler.period) {
            (Trigger::Op(_), _) if !self.protocol.machines[machine].level.is_first() => {
                let message = "operations reach only the `per cu` machine and the one `per core`";
                let hint = "pass one on in a message, as a field of type `op`";
                return Err(Problem::new(pattern.event.span, message).hint(hint));
            }
            (Trigger::Tick, Some(period)) => {
                let cycles = u64::try_from(self.constant(period)?).unwrap_or(0);
                let known = *self.protocol.machines[machine]
                    .tick_period
                    .get_or_insert(cycles);
                if cycles == 0 || cycles != known {
                    let message = "a machine's ticks need one period, of at least 1 cycle";
                    return error(period.span, message);
                }
            }
            (Trigger::Tick, None) => {
                let problem = Problem::new(pattern.event.span, "a tick needs a period");
                return Err(problem.hint("give it in cycles, as in `on tick every 100`"));
            }
            (Trigger::Spontaneous(_), Some(period)) => {
                let hint = format!(
                    "move it there: `spontaneous {} every …`",
                    pattern.event.text
                );
                let message = "a spontaneous event gets its period where it is declared";
                return Err(Problem::new(period.span, message).hint(hint));
            }
            (Trigger::Spontaneous(_), None) => {
                self.mark_used(Namespace::Messages, &pattern.event.text)
            }
            (_, Some(period)) => return error(period.span, "only `tick` has a period"),
            (_, None) => {}
        }
        Ok(trigger)
    }
}

impl RuleContext<'_, '_> {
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
            Trigger::Message(id) => {
                let fields = &self.lowering.protocol.messages[id].fields;
                (fields.iter().map(|field| field.ty).collect(), None)
            }
            Trigger::Evict
            | Trigger::Tick
            | Trigger::Finish
            | Trigger::Launch
            | Trigger::Spontaneous(_) => (Vec::new(), None),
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
            let place = Place::Local(self.new_slot(pattern.event.span)?);
            if let Some(names) = &pattern.bindings {
                self.bind(&names[index], Some(ty), place, kind)?;
            }
        }
        Ok(Rule {
            handler: id,
            guard: self.optional_expr(&handler.guard, Type::Bool)?,
            body: self.block(handler.heading, &handler.body)?,
            count_names: std::mem::take(&mut self.count_names),
        })
    }
}
