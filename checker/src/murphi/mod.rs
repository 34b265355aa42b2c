//! The Murphi export: the system of [`crate::model::system`], written a second time for Rumur.
//!
//! The `.m` files beside this one are the same in every model. The rest is compiled from the shape
//! and from the lowered handlers, and none of it comes from running the step function.
//!
//! Rumur copies a routine to wherever it is called, and a type to wherever it is used, so its own
//! time and memory grow with the whole tree of calls. That is why handlers only list their effects,
//! and why few rules share one `attempt`.

mod declarations;
mod effects;
mod expressions;
mod handlers;
mod machines;
mod messages;
mod names;
mod properties;
mod statements;
mod tables;
mod text;

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{MachineId, StateId, Trigger};
use itertools::Itertools;

use crate::model::fabric::Op;
use crate::model::shapes;
use crate::model::system::System;
use crate::pipeline::write_back::with_coherence_order;
use crate::report::CheckError;
use crate::settings::Options;
use names::Names;
use text::banner;

const TYPES: &str = include_str!("types.m");
const VALUES: &str = include_str!("values.m");
const NETWORK: &str = include_str!("network.m");
const WITNESS: &str = include_str!("witness.m");
const PARKING: &str = include_str!("parking.m");
/// Its lines that begin with `? ` are only for protocols that park or retry.
const HANDLING: &str = include_str!("handling.m");
const MOVES: &str = include_str!("moves.m");

/// The most controllers whose sets fit in Murphi's signed integers.
const MOST_CONTROLLERS: usize = 62;

/// A Murphi model, for Rumur, of the system that a check with `only_safety` and without `symmetry`
/// explores. It has [`Options::shape`], or else the protocol's first.
///
/// ```
/// use cohesim_checker::{Options, to_murphi};
/// use cohesim_protocols::Protocol;
///
/// let model = to_murphi(&Protocol::load("msi")?, &Options::default())?;
/// assert!(model.contains("function cache_on_Inv("));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn to_murphi(protocol: &Protocol, options: &Options) -> Result<String, CheckError> {
    let (protocol, shape) = shapes::first(protocol, options);
    let system = System::new(protocol, shape, &with_coherence_order(protocol, options))?;
    let controllers = system.fabric.controllers().len();
    if controllers > MOST_CONTROLLERS {
        let limit =
            format!("it has {controllers} controllers, and Murphi's limit is {MOST_CONTROLLERS}");
        return Err(CheckError::Shape { shape, limit });
    }
    let fixed = [TYPES, VALUES, NETWORK, WITNESS, PARKING, HANDLING, MOVES];
    let mut model = Exporter {
        system: &system,
        protocol,
        operations: operations(&system),
        names: Names::new(&fixed),
    };
    Ok(model.text())
}

/// The operations of the warps and then those that only cores have, as warp 0's.
fn operations(system: &System) -> Vec<Op> {
    let all = system
        .fabric
        .warps()
        .flat_map(|warp| system.alphabet_of(warp));
    all.map(|op| Op { warp: 0, ..op }).unique().collect()
}

struct Exporter<'a> {
    system: &'a System,
    protocol: &'a Protocol,
    operations: Vec<Op>,
    names: Names,
}

impl Exporter<'_> {
    fn text(&mut self) -> String {
        let holds_events = self.holds_events();
        let mut parts = vec![
            self.header(),
            banner("Sizes, types and state"),
            self.constants(),
            self.ranges(),
            TYPES.to_owned(),
            self.protocol_types(),
            self.variables(),
            banner("The shape, and the operations that a warp may issue"),
            self.topology(),
            self.alphabet(),
            self.stages(),
            banner("Values"),
            VALUES.replace("OPERATION", &self.operation_field()),
            self.numbers(),
            banner("Messages and channels"),
            self.messages(),
            NETWORK.to_owned(),
            banner("Warps and the order witness"),
            WITNESS.to_owned(),
        ];
        if holds_events {
            parts.extend([banner("Parked events"), PARKING.to_owned()]);
        }
        for id in self.machines() {
            parts.extend([
                banner(&format!("Machine {}", self.protocol.machines[id].name)),
                self.machine(id),
            ]);
        }
        let handling =
            HANDLING
                .split_inclusive('\n')
                .filter_map(|line| match line.strip_prefix("? ") {
                    Some(line) => holds_events.then_some(line),
                    None => Some(line),
                });
        parts.extend([
            banner("Moves and properties"),
            self.controllers(),
            handling.collect(),
            self.start(),
            MOVES.to_owned(),
            self.properties(),
        ]);
        parts.concat().replace("\n\n\n", "\n\n")
    }

    fn header(&self) -> String {
        let (name, shape) = (&self.protocol.name, self.system.fabric.shape);
        let (mut flags, mut times) = (String::new(), String::new());
        for (key, size) in shape
            .to_string()
            .split(", ")
            .filter_map(|size| size.split_once(' '))
        {
            flags += &format!(" --{key} {size}");
        }
        for (key, value) in &self.protocol.params {
            flags += &format!(" --set {key}={value}");
        }
        if self.protocol.uses.time {
            flags += &format!(" --time-bound {} --no-zones", self.system.time_bound);
            times = format!(", with times up to {}", self.system.time_bound);
        }
        format!(
            "-- The protocol {name} on {shape}{times}, exported by cohesim for Rumur:
--
--   rumur --output model.c model.m
--   cc -std=c11 -O3 -march=native -mcx16 model.c -o model -lpthread && ./model
--
-- It has the verdict and the states of
--
--   cohesim check PROTOCOL{flags} --only safety --no-symmetry --no-por
--
-- It has no scalarset, so Rumur's symmetry reduction changes nothing: channels are kept sorted,
-- which needs an order on caches. A failed `assume` abandons a move and leaves the state as it was.
"
        )
    }

    /// The name of an event in `kind_t`.
    fn kind(&mut self, trigger: Trigger) -> String {
        let name = self.protocol.trigger_name(trigger);
        match trigger {
            Trigger::Message(_) | Trigger::Spontaneous(_) => self.names.get("message", name),
            Trigger::Op(_) | Trigger::Evict | Trigger::Tick | Trigger::Finish | Trigger::Launch => {
                name.to_owned()
            }
        }
    }

    fn member(&mut self, machine: MachineId, role: &str, name: &str) -> String {
        self.names.member(self.protocol, machine, role, name)
    }

    /// The array of a machine's controllers.
    fn instances(&mut self, machine: MachineId) -> String {
        self.member(machine, "", "")
    }

    fn state(&mut self, machine: MachineId, state: StateId) -> String {
        self.member(
            machine,
            "",
            &self.protocol.machines[machine].states[state].name,
        )
    }

    fn variable(&mut self, machine: MachineId, variable: usize) -> String {
        let name = &self.protocol.machines[machine].variables[variable].name;
        self.names.get("variable", name)
    }
}
