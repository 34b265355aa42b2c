//! The constants, the types that depend on the protocol, the variables and their start.

use std::fmt::Display;
use std::ops::Range;

use cohesim_protocols::ir::{Field, MachineId, Rule, Stmt, Trigger, Type};
use itertools::Itertools;

use super::Exporter;
use super::effects::{StatementEffects, effect_count, way_count};
use super::names::{type_name, zero};
use super::text::{indent, routine, within};
use crate::model::drivers::any_program::OVERLAP;
use crate::model::fabric::MOST_WAYS;
use crate::model::monitors::witness::Order;

/// The limit on nested retries, which is that of the step function.
const RETRY_DEPTH: usize = 32;

impl Exporter<'_> {
    pub(super) fn controllers_of(&self, machine: MachineId) -> Range<usize> {
        let fabric = &self.system.fabric;
        let below = |machine| {
            fabric
                .controllers()
                .filter(|&id| fabric.machine_id(id) < machine)
                .count()
        };
        below(machine)..below(machine + 1)
    }

    /// The machines of which the shape has an instance. It may have no core.
    pub(super) fn machines(&self) -> Vec<MachineId> {
        (0..self.protocol.machines.len())
            .filter(|&id| !self.controllers_of(id).is_empty())
            .collect()
    }

    /// Whether any machine parks or retries.
    pub(super) fn holds_events(&self) -> bool {
        let statements = self.protocol.rules().flat_map(Rule::statements);
        statements
            .map(StatementEffects::of)
            .any(|it| it.holds_events)
    }

    /// How many lists of picks are tried for an event. A model that needs more fails, and says so.
    pub(super) fn ways(&self, trigger: Trigger) -> u64 {
        let (protocol, fabric) = (self.protocol, &self.system.fabric);
        let at_machine = |machine: MachineId| {
            let most = |trigger, retried: &dyn Fn(&Stmt) -> u64| {
                let rules = protocol.rules_for(machine, trigger);
                rules
                    .map(|it| way_count(&it.body, fabric, retried))
                    .fold(1, u64::max)
            };
            let among = |is_retried: &dyn Fn(Trigger) -> bool| {
                let retried = protocol.triggers().filter(|&it| is_retried(it));
                retried.map(|it| most(it, &|_| 1)).fold(1, u64::max)
            };
            most(trigger, &|stmt| {
                if let &Stmt::RetryQueue(queue) = stmt {
                    let parks = |rule: &Rule| rule.statements().contains(&&Stmt::Park(queue));
                    let each = among(&|it| protocol.rules_for(machine, it).any(parks));
                    return each.saturating_pow(fabric.count_limit as u32);
                }
                among(&|it| matches!((stmt, it), (Stmt::RetryOp(_), Trigger::Op(_))))
            })
        };
        (0..protocol.machines.len())
            .map(at_machine)
            .fold(1, u64::max)
            .min(MOST_WAYS)
    }

    fn most_ways(&self) -> usize {
        self.protocol
            .triggers()
            .map(|it| self.ways(it))
            .fold(1, u64::max) as usize
    }

    fn capacity(&self) -> usize {
        match self.system.fabric.shape.queue {
            0 => self.system.fabric.backlog_limit(),
            queue => queue * self.protocol.networks.len().max(1),
        }
    }

    /// The range types. Their bounds are plain numbers, since Rumur copies a type wherever it is
    /// used.
    pub(super) fn ranges(&self) -> String {
        let (system, fabric, uses) = (self.system, &self.system.fabric, &self.protocol.uses);
        let shape = fabric.shape;
        let effects = self
            .protocol
            .rules()
            .map(|rule| effect_count(&rule.body, shape.lines))
            .max();
        let queues = self
            .protocol
            .machines
            .iter()
            .map(|machine| machine.queues.len())
            .max();
        let (units, controllers, warps) = (
            fabric.topology.units().len(),
            fabric.controllers().len(),
            fabric.warps().len(),
        );
        let nodes = 1 + units + if shape.banks > 1 { controllers } else { 0 };
        let times = if uses.time {
            system.time_bound as usize + 1
        } else {
            1
        };
        let (sets, data) = (1 << units, 2 << shape.words);
        let sizes = [
            ("unit_t", units, "an instance of a machine"),
            ("controller_t", controllers, "one bank of a unit"),
            ("controllers_t", 1 << controllers, "one bit for each"),
            ("warp_t", warps, ""),
            ("own_warp_t", shape.warps, "of one L1"),
            ("line_t", shape.lines, ""),
            (
                "occasion_t",
                shape.lines * self.protocol.spontaneous_ids().len().max(1),
                "a line, plus LINES times the number of a spontaneous event",
            ),
            (
                "picks_t",
                self.most_ways(),
                "what a step chooses, with one digit for each choice",
            ),
            ("ways_t", self.most_ways() + 1, ""),
            ("stage_t", system.stages.len() + 1, ""),
            ("value_t", 2, ""),
            (
                "choice_t",
                if uses.early_values { 1 } else { 2 },
                "what a watched store writes, if that is chosen late",
            ),
            ("time_t", times, ""),
            ("mask_t", 1 << shape.words, "one bit for each word"),
            (
                "data_t",
                data,
                "twice the mask of its words, plus the value of word 0; the others hold 0",
            ),
            (
                "op_t",
                warps * self.operations.len(),
                "ALPHABET times its warp, plus its place in the alphabet",
            ),
            (
                "node_t",
                nodes,
                "NONE, or 1 + a unit, or for one bank of several 1 + UNITS + its controller",
            ),
            ("set_t", sets, "one bit for each unit"),
            ("bits_t", data.max(sets), "a set, a mask or data"),
            (
                "channel_id_t",
                self.receivers().len(),
                "each inbox, then an uplink from each unit to each bank above",
            ),
            ("slot_t", self.capacity(), ""),
            ("slots_t", self.capacity() + 1, ""),
            ("overlap_t", OVERLAP, ""),
            ("overlaps_t", OVERLAP + 1, ""),
            (
                "turn_t",
                effects.unwrap_or(0).max(1),
                "a place among a handler's effects",
            ),
            (
                "queue_t",
                queues.unwrap_or(0).max(1) * shape.lines,
                "LINES times a queue, plus the line if it is per line",
            ),
        ];
        let limit = fabric.count_limit as i64;
        let signed = [
            ("count_t", -limit, limit, ""),
            ("number_t", -(1 << 62), 1 << 62, ""),
            (
                "destination_t",
                1 - sets as i64,
                nodes as i64 - 1,
                "a node, or a set negated",
            ),
        ];
        let ranges = sizes
            .into_iter()
            .map(|(name, size, remark)| (name, 0, size as i64 - 1, remark));
        let lines = ranges
            .chain(signed)
            .map(|(name, low, high, remark)| declaration(name, format!("{low}..{high}"), remark));
        format!("type\n{}\n", lines.format(""))
    }

    pub(super) fn constants(&self) -> String {
        let (system, fabric, uses) = (self.system, &self.system.fabric, &self.protocol.uses);
        let shape = fabric.shape;
        let mut numbers = vec![
            ("UNITS", fabric.topology.units().len(), ""),
            ("CONTROLLERS", fabric.controllers().len(), ""),
            ("CUS", shape.all_cus(), ""),
            ("CORES", shape.cores, "whose L1s follow those of the CUs"),
            ("WARPS_PER_CU", shape.warps, ""),
            ("BANKS", shape.banks, ""),
            ("LINES", shape.lines, ""),
            ("REGION", fabric.region_lines, "the lines in one"),
            (
                "MOST_WAYS",
                self.most_ways(),
                "of making the choices of one step",
            ),
            (
                "WATCHED_LINES",
                system.watched_lines.len(),
                "those whose word 0 the witness follows",
            ),
            ("EVERY_WORD", (1 << shape.words) - 1, ""),
            (
                "ALPHABET",
                self.operations.len(),
                "the operations that the protocol tells apart",
            ),
            ("OVERLAP", OVERLAP, "a warp's unfinished operations"),
            ("STAGES", system.stages.len(), "of a kernel boundary"),
            ("COUNT_LIMIT", fabric.count_limit as usize, ""),
            (
                "TIME_BOUND",
                if uses.time {
                    system.time_bound as usize
                } else {
                    0
                },
                "",
            ),
            ("CHANNELS", self.receivers().len(), ""),
            ("CAPACITY", self.capacity(), "of a channel"),
            (
                "QUEUE",
                shape.queue,
                "this and the next two are 0 for no limit",
            ),
            ("WAYS", shape.ways, ""),
            ("MSHRS", shape.mshrs, ""),
            ("RETRY_DEPTH", RETRY_DEPTH, ""),
            ("NONE", 0, ""),
            ("NOTHING", 0, ""),
        ];
        if self.holds_events() {
            numbers.extend([
                (
                    "BACKLOG",
                    fabric.backlog_limit(),
                    "parked events between moves",
                ),
                ("PARKING", fabric.backlog_limit() + 1, "and during one"),
            ]);
        }
        let switches = [
            ("PHYSICAL_ORDER", system.order == Order::Physical),
            ("LOGICAL_ORDER", system.order == Order::Logical),
            ("VALUES_AT_ISSUE", uses.early_values),
            ("READS_CLOCK", uses.now),
        ];
        let numbers = numbers
            .into_iter()
            .map(|(name, value, remark)| declaration(name, value, remark));
        let switches = switches.map(|(name, value)| declaration(name, value, ""));
        format!("const\n{}\n", numbers.chain(switches).format(""))
    }

    /// The field of `event_t` that holds a warp's operation: a message's, if any has one.
    pub(super) fn operation_field(&mut self) -> String {
        let mut fields = self
            .protocol
            .messages
            .iter()
            .flat_map(|message| &message.fields);
        match fields.find(|field| field.ty == Type::Op) {
            Some(field) => self.names.field(field),
            None => "op".to_owned(),
        }
    }

    fn field_declarations<'a>(&mut self, fields: impl Iterator<Item = &'a Field>) -> Vec<String> {
        let declared =
            fields.map(|field| format!("{}: {};\n", self.names.field(field), type_name(field.ty)));
        declared.unique().collect()
    }

    pub(super) fn protocol_types(&mut self) -> String {
        let protocol = self.protocol;
        let kinds = protocol
            .triggers()
            .map(|trigger| self.kind(trigger))
            .collect_vec();
        let mut fields =
            self.field_declarations(protocol.messages.iter().flat_map(|message| &message.fields));
        fields.push(format!("{}: op_t;\n", self.operation_field()));
        let fields = format!(
            "kind: kind_t;\nline: line_t;\nsender: controller_t;\ncrossed: boolean;\n{}",
            fields.iter().unique().format("")
        );
        let mut types = enumeration("kind_t", &kinds)
            + "-- Whatever an event or a line's state lacks is undefined.\n"
            + &within("event_t: record", &fields)
            + "channel_t: record length: slots_t; slot: array [slot_t] of event_t; end;
-- What a handler does outside its controller, which takes place once it has ended.
effect_t: record
  action: action_t;
  event: event_t; destination: destination_t;
  op: op_t; old_value, new_value: value_t; time: time_t;
  queue: queue_t;
end;
effects_t: array [turn_t] of effect_t;
";
        if self.holds_events() {
            let (machines, backlog) =
                (protocol.machines.iter(), self.system.fabric.backlog_limit());
            let parkers = machines.positions(|machine| !machine.queues.is_empty());
            let parkers = parkers
                .flat_map(|machine| self.controllers_of(machine))
                .minmax();
            let (first, last) = parkers.into_option().unwrap_or_default();
            types += &format!(
                "parker_t: {first}..{last};
parked_t: record
  length: 0..{};
  slot: array [0..{backlog}] of record queue: queue_t; event: event_t; end;
end;
",
                backlog + 1
            );
        }
        for id in self.machines() {
            types += &self.machine_types(id);
        }
        format!("\ntype\n{}\n", indent(&types)).replace("  \n", "\n")
    }

    fn machine_types(&mut self, id: MachineId) -> String {
        let machine = &self.protocol.machines[id];
        let [id_t, state_t, line_t, record_t] =
            ["id", "state", "line", "controller"].map(|role| self.member(id, role, "t"));
        let states = (0..machine.states.len())
            .map(|state| self.state(id, state))
            .collect_vec();
        let fields = self.field_declarations(machine.states.iter().flat_map(|state| &state.fields));
        let mut members = format!("line: array [line_t] of {line_t};\n");
        for (index, variable) in machine.variables.iter().enumerate() {
            let each = if variable.per_warp {
                "array [own_warp_t] of "
            } else {
                ""
            };
            members += &format!(
                "{}: {each}{};\n",
                self.variable(id, index),
                type_name(variable.ty)
            );
        }
        let ids = self.controllers_of(id);
        format!("\n{id_t}: {}..{};\n", ids.start, ids.end - 1)
            + &enumeration(&state_t, &states)
            + &within(
                &format!("{line_t}: record"),
                &format!("state: {state_t};\n{}", fields.concat()),
            )
            + &within(&format!("{record_t}: record"), &members)
    }

    /// The name and type of each part of the state.
    fn parts(&mut self) -> Vec<(String, String)> {
        let mut parts = Vec::new();
        for id in self.machines() {
            let [id_t, record_t] = ["id", "controller"].map(|role| self.member(id, role, "t"));
            parts.push((self.instances(id), format!("array [{id_t}] of {record_t}")));
        }
        let shared = [
            ("memory", "array [line_t] of data_t"),
            ("channel", "array [channel_id_t] of channel_t"),
            ("warp", "array [warp_t] of warp_state_t"),
            ("witness", "witness_t"),
            ("boundary", "boundary_t"),
            ("now", "time_t"),
        ];
        let parked = self
            .holds_events()
            .then_some(("parked", "array [parker_t] of parked_t"));
        parts.extend(
            shared
                .into_iter()
                .chain(parked)
                .map(|(name, ty)| (name.to_owned(), ty.to_owned())),
        );
        parts
    }

    pub(super) fn variables(&mut self) -> String {
        let parts = self.parts();
        let declared: String = parts
            .iter()
            .map(|(name, ty)| format!("{name}: {ty};\n"))
            .collect();
        let mut text = format!("var\n{}  move: move_t;\n\n", indent(&declared));
        text += &format!(
            "type\n{}\n",
            indent(&within("snapshot_t: record", &declared))
        );
        for (name, to, from) in [("save", "original.", ""), ("restore", "", "original.")] {
            let copies: String = parts
                .iter()
                .map(|(part, _)| format!("{to}{part} := {from}{part};\n"))
                .collect();
            let body = within("if QUEUE + WAYS + MSHRS > 0 then", &copies);
            text += &routine(
                &format!("procedure {name}(var original: snapshot_t)"),
                &[],
                &body,
            );
        }
        text
    }

    pub(super) fn start(&mut self) -> String {
        let mut body = String::new();
        for id in self.machines() {
            let machine = &self.protocol.machines[id];
            let instances = self.instances(id);
            let first = &machine.states[0];
            let fields: String = first
                .fields
                .iter()
                .map(|field| format!(", {}", zero(field.ty)))
                .collect();
            let goto = format!(
                "{}({instances}[here].line[address]{fields});\n",
                self.member(id, "goto", &first.name)
            );
            let mut block = within("for address: line_t do", &goto);
            for (index, variable) in machine.variables.iter().enumerate() {
                let (name, value) = (self.variable(id, index), zero(variable.ty));
                block += &match variable.per_warp {
                    true => format!(
                        "for place: own_warp_t do {instances}[here].{name}[place] := {value}; end;\n"
                    ),
                    false => format!("{instances}[here].{name} := {value};\n"),
                };
            }
            body += &within(
                &format!("for here: {} do", self.member(id, "id", "t")),
                &block,
            );
        }
        body += "for address: line_t do memory[address] := 2 * EVERY_WORD; end;
undefine channel;
for wire: channel_id_t do channel[wire].length := 0; end;
undefine warp;
for issuer: warp_t do warp[issuer].length := 0; end;
clear witness;
clear boundary;
clear move;
now := 0;
";
        if self.holds_events() {
            body += "undefine parked;\nfor holder: parker_t do parked[holder].length := 0; end;\n";
        }
        routine("startstate", &[], &body).replacen(';', "", 1)
    }
}

fn declaration(name: &str, value: impl Display, remark: &str) -> String {
    match remark {
        "" => format!("  {name}: {value};\n"),
        _ => format!("  {:23} -- {remark}\n", format!("{name}: {value};")),
    }
}

fn enumeration(name: &str, members: &[String]) -> String {
    let rows = members.chunks(6).map(|row| row.join(", ")).join(",\n");
    format!("{name}: enum {{\n{}}};\n", indent(&rows))
}
