//! What follows from the shape: who is where, the alphabet, and the stages of a kernel boundary.

use cohesim_protocols::ir::{Limit, Trigger};
use cohesim_protocols::{ControllerId, Issue, OpClass, OpKind, Unit};
use itertools::Itertools;

use super::Exporter;
use super::names::inert;
use super::text::{routine, table, within};
use crate::model::fabric::Op;

fn bits(members: impl IntoIterator<Item = usize>) -> u64 {
    members
        .into_iter()
        .fold(0, |bits, member| bits | 1 << member)
}

/// The statements that say whether two operations of one warp may overlap under a rule of issue.
fn overlapping(issue: Issue) -> String {
    let pairs = (OpKind::ALL.into_iter().cartesian_product(OpKind::ALL))
        .filter(|&(a, b)| issue.overlaps(a, b, false) || issue.overlaps(b, a, false))
        .map(|(a, b)| {
            format!(
                "op_kind(first) = {} & op_kind(second) = {}",
                a.name(),
                b.name()
            )
        })
        .join("\n  | ");
    let body = match pairs.as_str() { "" => "return false;\n".to_owned(), _ => format!( "if op_line(first) = op_line(second) & ((op_words(first) + 0) & op_words(second)) != 0 then
  return false;
end;
return {pairs};\n" ), };
    format!("-- issue {}\n{body}", issue.name())
}

impl Exporter<'_> {
    /// The receiver of each channel, with the unit that sends if it is an uplink.
    pub(super) fn receivers(&self) -> Vec<(ControllerId, Option<usize>)> {
        let fabric = &self.system.fabric;
        let units = fabric.topology.units();
        let mut channels = fabric.controllers().map(|id| (id, None)).collect_vec();
        for (child, unit) in units.iter().enumerate().filter(|_| fabric.shape.queue == 0) {
            let banks = unit
                .parent
                .map_or(0..0, |parent| units[parent].controllers.clone());
            channels.extend(banks.map(|bank| (bank, Some(child))));
        }
        channels
    }

    pub(super) fn topology(&self) -> String {
        let fabric = &self.system.fabric;
        let (topology, shape, channels) = (&fabric.topology, fabric.shape, self.receivers());
        let unit = |id| &topology.units()[topology.unit_of(id)];
        let by_controller = |name: &str, ty: &str, value: &dyn Fn(ControllerId) -> u64| {
            let rows = fabric.controllers().map(|id| (id, value(id)));
            table(&format!("{name}(here: controller_t): {ty}"), "here", rows)
        };
        let by_unit = |name: &str, ty: &str, value: &dyn Fn(usize, &Unit) -> usize| {
            let rows = topology
                .units()
                .iter()
                .enumerate()
                .map(|(id, unit)| (id, value(id, unit)));
            table(&format!("{name}(unit: unit_t): {ty}"), "unit", rows)
        };
        let legend = fabric.controllers().map(|id| {
            let node = topology.unit_of(id) + 1;
            format!(
                "-- Controller {id} is {}, of node {node}.\n",
                topology.controller_name(id)
            )
        });
        let mut parts = vec![
            legend.collect(),
            by_controller("unit_of", "unit_t", &|id| topology.unit_of(id) as u64),
            by_controller("parent_of", "node_t", &|id| {
                unit(id).parent.map_or(0, |parent| parent as u64 + 1)
            }),
            by_controller("children_of", "set_t", &|id| {
                bits(unit(id).children.iter().copied())
            }),
            "-- A controller's own unit and those above and below it.\n".to_owned(),
            by_controller("lineage_of", "controllers_t", &|id| {
                let shares_a_cu =
                    |&other: &usize| unit(id).cus.clone().any(|cu| unit(other).cus.contains(&cu));
                bits(fabric.controllers().filter(shares_a_cu))
            }),
            by_unit("first_bank", "controller_t", &|_, unit| {
                unit.controllers.start
            }),
            by_unit("banks_of", "1..BANKS", &|_, unit| unit.controllers.len()),
            by_unit("first_uplink", "channel_id_t", &|id, _| {
                channels
                    .iter()
                    .position(|channel| channel.1 == Some(id))
                    .unwrap_or(0)
            }),
            table(
                "receiver_of(wire: channel_id_t): controller_t",
                "wire",
                channels.iter().map(|channel| channel.0).enumerate(),
            ),
        ];
        if self.protocol.uses.local {
            parts.push("-- One bit for each line. Region n has its home in module n, counted round the system.\n".to_owned());
            parts.push(by_controller("local_lines", "0..(1 << LINES) - 1", &|id| {
                let is_home = |line: usize, cu: usize| {
                    cu / shape.cus == line / fabric.region_lines % (shape.gpus * shape.modules)
                };
                bits(
                    (0..shape.lines)
                        .filter(|&line| unit(id).cus.clone().any(|cu| is_home(line, cu))),
                )
            }));
        }
        parts.concat()
    }

    /// The function for the question at this index of `Uses::op_tests`.
    pub(super) fn op_test(&mut self, index: usize) -> String {
        self.names.get("op test", &format!("op_test_{index}"))
    }

    pub(super) fn limit_function(&mut self, index: usize) -> String {
        self.names.get("limit", &format!("within_{index}"))
    }

    pub(super) fn table_function(&mut self, index: usize) -> String {
        self.names.get(
            "table",
            &format!("table_{}", self.protocol.tables[index].name),
        )
    }

    /// A function for each range that a number is held to, and for each table.
    pub(super) fn numbers(&mut self) -> String {
        let (protocol, mut text) = (self.protocol, String::new());
        for (index, Limit { subject, range }) in protocol.limits.iter().enumerate() {
            let heading = format!(
                "function {}(number: number_t): {range}",
                self.limit_function(index)
            );
            let (low, high, subject) = (range.low, range.high, inert(subject));
            let check = format!(
                "assert {low} <= number & number <= {high} \"overflow: {subject} leaves {range}\";"
            );
            text += &routine(&heading, &[], &format!("{check}\nreturn number;\n"));
        }
        for (index, it) in protocol.tables.iter().enumerate() {
            let heading = format!(
                "{}(number: {}): {}",
                self.table_function(index),
                it.indices(),
                it.values()
            );
            text += &table(&heading, "number", it.entries.iter().enumerate());
        }
        text
    }

    pub(super) fn alphabet(&mut self) -> String {
        let alphabet = &self.operations.clone();
        let by_op = |name: &str, ty: &str, value: &dyn Fn(&Op) -> String| {
            table(
                &format!("{name}(op: op_t): {ty}"),
                "op % ALPHABET",
                alphabet.iter().map(value).enumerate(),
            )
        };
        let legend = alphabet
            .iter()
            .enumerate()
            .map(|(index, op)| match op.class.kind {
                OpKind::Fence => format!("-- Operation {index} is {}.\n", op.class),
                _ => format!(
                    "-- Operation {index} is {} of line {}, words {:#b}.\n",
                    op.class, op.line, op.words
                ),
            });
        let mut parts = vec![
            legend.collect(),
            by_op("op_kind", "kind_t", &|op| op.class.kind.name().to_owned()),
            by_op("may_be_posted", "boolean", &|op| {
                op.class.may_be_posted().to_string()
            }),
            by_op("op_line", "line_t", &|op| op.line.to_string()),
            by_op("op_words", "mask_t", &|op| op.words.to_string()),
            by_op("op_value", "value_t", &|op| op.value.to_string()),
        ];
        for (index, test) in self.protocol.uses.op_tests.iter().enumerate() {
            parts.push(by_op(&self.op_test(index), "boolean", &|op| {
                test.contains(op.class).to_string()
            }));
        }
        let (shape, mut body) = (self.system.fabric.shape, overlapping(self.protocol.issue));
        let mut is_issued = "return true;\n".to_owned();
        if shape.cores > 0 {
            let (is_core, first_core) = (
                "/ (ALPHABET * WARPS_PER_CU) >= CUS then",
                shape.all_cus() * shape.warps,
            );
            body = within(
                &format!("if first {is_core}"),
                &overlapping(self.system.rules_of(first_core).issue),
            ) + &body;
            let by_core = "return op / ALPHABET % WARPS_PER_CU = 0 & is_of_core(op);\n";
            is_issued = within(&format!("if op {is_core}"), by_core)
                + &format!("return op % ALPHABET < {};\n", self.system.alphabet.len());
            parts.push(by_op("is_of_core", "boolean", &|op| {
                (op.class == OpClass::of_core(op.class.kind)).to_string()
            }));
        }
        parts.push("-- Whether an operation is one that its warp has. A core has one warp, and classes of its own.\n".to_owned());
        parts.push(routine(
            "function is_issued(op: op_t): boolean",
            &[],
            &is_issued,
        ));
        parts.push(routine(
            "function may_overlap(first, second: op_t): boolean",
            &[],
            &body,
        ));
        parts.concat()
    }

    pub(super) fn stages(&self) -> String {
        let stages = self.system.stages.iter();
        let members = stages.clone().map(|stage| stage.controllers).chain([0]);
        let events = stages.map(|stage| stage.trigger).chain([Trigger::Launch]);
        let events = events.map(|trigger| self.protocol.trigger_name(trigger));
        table(
            "stage_members(stage: stage_t): controllers_t",
            "stage",
            members.enumerate(),
        ) + &table(
            "stage_event(stage: stage_t): kind_t",
            "stage",
            events.enumerate(),
        )
    }
}
