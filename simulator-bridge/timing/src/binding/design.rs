//! The description of a binding for reports: its hierarchy, and what its machines store.

use cohesim_protocols::ir::{Level, Machine, MachineId, Trigger, Type};

use super::Binding;
use super::arrays::holds_data;
use super::traffic_class::drops_copies;
use crate::config::System;
use crate::stats::design::{CacheLevel, Design, Hierarchy, HomePlace, Storage};

/// The bits that tell so many values apart.
fn bits_for(values: usize) -> u64 {
    values.next_power_of_two().ilog2().into()
}

fn cache_level(machine: &Machine) -> CacheLevel {
    match machine.level {
        Level::Cu | Level::Core => CacheLevel::L1,
        Level::Module => CacheLevel::Module,
        Level::Gpu => CacheLevel::Gpu,
        Level::System => CacheLevel::MemorySide,
    }
}

fn empties_at_boundary(machine: &Machine) -> bool {
    let triggers = [Trigger::Finish, Trigger::Launch].into_iter();
    let mut rules = triggers.flat_map(|trigger| machine.rules(trigger, 0));
    rules.any(|rule| drops_copies(machine, 0, &rule.body))
}

impl Binding<'_> {
    pub fn design(&self, system: &System) -> Design {
        let protocol = self.protocol;
        Design {
            promises: Some(protocol.promise),
            issue: Some(protocol.issue),
            protocol_parameters: protocol.params.iter().cloned().collect(),
            system_settings: system.settings(),
            hierarchy: Some(self.hierarchy()),
            storage: (0..self.machines.len())
                .filter(|&it| !self.controllers_of(it).is_empty())
                .map(|it| self.storage(it))
                .collect(),
        }
    }

    fn hierarchy(&self) -> Hierarchy {
        // The hierarchy is that which a warp's access passes through.
        let caches = || {
            self.protocol
                .machines
                .iter()
                .filter(|it| it.level != Level::Core && holds_data(it))
        };
        let behind_home = self.memory_side_l2.map(|_| CacheLevel::MemorySide);
        let home = &self.machines[self.machines.len() - 1];
        Hierarchy {
            caches: caches().map(cache_level).chain(behind_home).collect(),
            launch_empties: (caches().filter(|it| empties_at_boundary(it)))
                .map(cache_level)
                .collect(),
            home: match home.first_node == self.interconnect.endpoints.dram {
                true => HomePlace::Dram,
                false => HomePlace::L2,
            },
        }
    }

    fn storage(&self, id: MachineId) -> Storage {
        let (spec, machine, controllers) = (
            self.spec,
            &self.protocol.machines[id],
            self.controllers_of(id),
        );
        let units = self.topology.units();
        let unit = &units[self.topology.unit_of(controllers.start)];
        // A machine keeps track of its children, and an L1 of its peers.
        let nodes = match (unit.children.len(), unit.parent) {
            (0, Some(parent)) => units[parent].children.len(),
            (children, _) => children,
        };
        let bits = |ty| match ty {
            Type::Data => 0,
            Type::Bool => 1,
            Type::Range(range) => range.bits().into(),
            Type::Time => 8 * u64::from(spec.messages.timestamp),
            Type::Mask => spec.line / 4,
            Type::Node => bits_for(nodes),
            Type::Set => nodes as u64,
            Type::Count | Type::Op => 8 * u64::from(spec.messages.id),
        };
        let stable = || machine.states.iter().filter(|state| !state.transient);
        let fields = stable().map(|state| state.fields.iter().map(|it| bits(it.ty)).sum::<u64>());
        let entry_bits = bits_for(stable().count()) + fields.max().unwrap_or(0);
        let variables = machine.variables.iter().map(|variable| {
            bits(variable.ty)
                * if variable.per_warp {
                    spec.cu.warps.into()
                } else {
                    1
                }
        });
        let controller_bits = entry_bits * self.machines[id].entries + variables.sum::<u64>();
        let lines = if machine.by_region {
            self.region_lines
        } else {
            1
        };
        Storage {
            machine: machine.name.clone(),
            bits_per_line: entry_bits as f64 / lines as f64,
            bytes_per_gpu: (controller_bits * controllers.len() as u64)
                .div_ceil(8 * u64::from(spec.gpus)),
        }
    }
}
