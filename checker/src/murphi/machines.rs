//! A machine's routines, and the functions that pick among the machines by controller.

use cohesim_protocols::ir::{MachineId, State, Trigger};
use itertools::Itertools;

use super::Exporter;
use super::effects::StatementEffects;
use super::names::{type_name, zero};
use super::text::{routine, switch, table, within};

const HANDLER_PARAMETERS: &str = "here: controller_t; var event: event_t; var effects: effects_t";

impl Exporter<'_> {
    pub(super) fn machine(&mut self, id: MachineId) -> String {
        let machine = &self.protocol.machines[id];
        let mut text: String = (0..machine.states.len())
            .map(|state| self.goto(id, state))
            .collect();
        for index in machine
            .variables
            .iter()
            .positions(|variable| variable.per_warp)
        {
            text += &self.per_warp_reader(id, index);
        }
        for trigger in self
            .protocol
            .triggers()
            .filter(|&trigger| machine.handles(trigger))
        {
            let function = self.member(id, "on", self.protocol.trigger_name(trigger));
            let line = self
                .protocol
                .has_line(trigger)
                .then(|| format!("var line: {}; ", self.member(id, "line", "t")));
            let parameters = format!("{}{HANDLER_PARAMETERS}", line.unwrap_or_default());
            text += &self.handler(
                id,
                trigger,
                &format!("function {function}({parameters}): outcome_t"),
            );
        }
        text
    }

    fn dispatch(&mut self, id: MachineId) -> String {
        let cases = self.protocol.triggers().map(|trigger| {
            if !self.protocol.machines[id].handles(trigger) {
                return (self.kind(trigger), self.unmatched(id, trigger));
            }
            let function = self.member(id, "on", self.protocol.trigger_name(trigger));
            let line = self.protocol.has_line(trigger).then(|| {
                format!(
                    "{}[here].line[{}], ",
                    self.instances(id),
                    self.entry(id, "event.line")
                )
            });
            (
                self.kind(trigger),
                format!(
                    "return {function}({}here, event, effects);\n",
                    line.unwrap_or_default()
                ),
            )
        });
        switch("event.kind", cases, None)
    }

    /// What becomes of an event that no handler takes.
    pub(super) fn unmatched(&self, id: MachineId, trigger: Trigger) -> String {
        let (machine, event) = (
            &self.protocol.machines[id].name,
            self.protocol.trigger_name(trigger),
        );
        match trigger {
            Trigger::Evict | Trigger::Tick | Trigger::Spontaneous(_) => {
                "return stalled;\n".to_owned()
            }
            Trigger::Finish | Trigger::Launch => "return consumed;\n".to_owned(),
            Trigger::Op(_) | Trigger::Message(_) => {
                format!("error \"unhandled: no handler of {machine} takes {event}\";\n")
            }
        }
    }

    fn goto(&mut self, id: MachineId, state: usize) -> String {
        let State { name, fields, .. } = &self.protocol.machines[id].states[state];
        let mut parameters = format!("var line: {}", self.member(id, "line", "t"));
        let mut body = format!("undefine line;\nline.state := {};\n", self.state(id, state));
        for field in fields {
            let name = self.names.field(field);
            parameters += &format!("; {name}: {}", type_name(field.ty));
            body += &format!("line.{name} := {name};\n");
        }
        routine(
            &format!("procedure {}({parameters})", self.member(id, "goto", name)),
            &[],
            &body,
        )
    }

    fn per_warp_reader(&mut self, id: MachineId, index: usize) -> String {
        let variable = &self.protocol.machines[id].variables[index];
        let function = self.member(id, "get", &variable.name);
        let heading = format!(
            "function {function}(here: controller_t; op: op_t): {}",
            type_name(variable.ty)
        );
        let foreign = format!("move.foreign := true;\nreturn {};\n", zero(variable.ty));
        let own = format!(
            "return {}[here].{}[own_warp(here, op)];\n",
            self.instances(id),
            self.variable(id, index)
        );
        routine(
            &heading,
            &[],
            &(within("if !owns(here, op) then", &foreign) + &own),
        )
    }

    /// A function whose body depends on the machine of the controller `here`.
    fn by_machine(
        &mut self,
        heading: &str,
        locals: &[String],
        mut body: impl FnMut(&mut Self, MachineId) -> String,
    ) -> String {
        let cases = self
            .machines()
            .into_iter()
            .map(|id| (self.controllers_of(id).join(", "), body(self, id)));
        routine(
            &format!("function {heading}"),
            locals,
            &switch("here", cases, None),
        )
    }

    /// The line under which a machine keeps the state of `line`.
    pub(super) fn entry(&self, id: MachineId, line: &str) -> String {
        match self.protocol.machines[id].by_region {
            true => format!("{line} / REGION * REGION"),
            false => line.to_owned(),
        }
    }

    /// Whether the record of this line at the controller `here` has a state that passes `test`.
    fn is_in(
        &mut self,
        id: MachineId,
        line: &str,
        test: impl Fn(usize, &State) -> bool,
    ) -> Option<String> {
        let states = self.protocol.machines[id].states.iter().enumerate();
        let states = states
            .filter(|&(index, state)| test(index, state))
            .collect_vec();
        let line = format!("{}[here].line[{line}]", self.instances(id));
        let mut tests = states
            .iter()
            .map(|&(state, _)| format!("{line}.state = {}", self.state(id, state)));
        Some(tests.join("\n  | ")).filter(|tests| !tests.is_empty())
    }

    /// The body of a function that counts the lines for which the test `counts` holds, if there is a test.
    fn count_of_lines(counts: Option<String>) -> String {
        let count = counts.map_or(String::new(), |counts| {
            let count = within(&format!("if {counts} then"), "total := total + 1;\n");
            within("for address: line_t do", &count)
        });
        format!("total := 0;\n{count}return total;\n")
    }

    /// Nothing is counted where the shape has no limit.
    fn mshrs_in_use(&mut self, id: MachineId) -> String {
        let is_limited = self.system.fabric.shape.mshrs > 0;
        Self::count_of_lines(self.is_in(id, "address", |_, state| is_limited && state.transient))
    }

    fn ways_in_use(&mut self, id: MachineId) -> String {
        let is_limited =
            self.system.fabric.shape.ways > 0 && self.protocol.machines[id].handles(Trigger::Evict);
        Self::count_of_lines(self.is_in(id, "address", |index, _| is_limited && index > 0))
    }

    pub(super) fn controllers(&mut self) -> String {
        let protocol = self.protocol;
        let mut text = self.by_machine(
            &format!("dispatch({HANDLER_PARAMETERS}): outcome_t"),
            &[],
            Self::dispatch,
        );
        for (name, trigger) in [("evicts", Trigger::Evict), ("ticks", Trigger::Tick)] {
            text += &self.by_machine(
                &format!("{name}(here: controller_t): boolean"),
                &[],
                |_, id| format!("return {};\n", protocol.machines[id].handles(trigger)),
            );
        }
        text += &self.by_machine(
            "takes_spontaneous(here: controller_t; kind: kind_t): boolean",
            &[],
            |model, id| {
                let events = protocol.spontaneous_ids().map(Trigger::Spontaneous);
                let tests = (events.filter(|&it| protocol.machines[id].handles(it)))
                    .map(|it| format!("kind = {}", model.kind(it)));
                format!(
                    "return {};\n",
                    tests.chain(["false".to_owned()]).join(" | ")
                )
            },
        );
        // A protocol with no spontaneous event gets one that never counts as such.
        let kinds = protocol
            .spontaneous_ids()
            .map(Trigger::Spontaneous)
            .pad_using(1, |_| Trigger::Evict);
        let kinds = kinds.map(|it| self.kind(it)).enumerate().collect_vec();
        text += &table(
            "spontaneous_kind(occasion: occasion_t): kind_t",
            "occasion / LINES",
            kinds,
        );
        let ways = protocol
            .triggers()
            .map(|it| (self.kind(it), self.ways(it)))
            .collect_vec();
        text += &table("ways_of(kind: kind_t): ways_t", "kind", ways);
        for (name, writing) in [("is_readable", false), ("is_writable", true)] {
            text += &self.by_machine(
                &format!("{name}(here: controller_t; address: line_t): boolean"),
                &[],
                |model, id| {
                    let test = model.is_in(id, &model.entry(id, "address"), |_, state| {
                        if writing {
                            state.writable
                        } else {
                            state.readable
                        }
                    });
                    format!("return {};\n", test.as_deref().unwrap_or("false"))
                },
            );
        }
        text += &self.by_machine(
            "holds_mshr(here: controller_t; address: line_t): boolean",
            &[],
            |model, id| {
                let entry = model.entry(id, "address");
                let test = model.is_in(id, &entry, |_, state| state.transient);
                format!("return {};\n", test.as_deref().unwrap_or("false"))
            },
        );
        let total = ["total: 0..LINES".to_owned()];
        text += &self.by_machine(
            "mshrs_in_use(here: controller_t): 0..LINES",
            &total,
            Self::mshrs_in_use,
        );
        text += &self.by_machine(
            "ways_in_use(here: controller_t): 0..LINES",
            &total,
            Self::ways_in_use,
        );

        text += &self.by_machine(
            "warp_clock(here: controller_t; place: own_warp_t): time_t",
            &[],
            |model, id| {
                let Some(clock) = model.system.warp_clock(id) else {
                    return "return 0;\n".to_owned();
                };
                let index = if protocol.machines[id].variables[clock].per_warp {
                    "[place]"
                } else {
                    ""
                };
                format!(
                    "return {}[here].{}{index};\n",
                    model.instances(id),
                    model.variable(id, clock)
                )
            },
        );

        let rows = protocol.triggers().map(|trigger| {
            let rules = (0..protocol.machines.len()).flat_map(|id| protocol.rules_for(id, trigger));
            let statements = rules.flat_map(|rule| rule.statements());
            let performs = statements
                .map(StatementEffects::of)
                .any(|it| it.may_perform);
            (self.kind(trigger), performs)
        });
        text + &table("may_perform(kind: kind_t): boolean", "kind", rows)
    }
}
