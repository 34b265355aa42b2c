//! Which of a system's arrays each machine of a protocol lives in, and how they share one.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Field, Level, Machine, Type};

use crate::fabric::NodeId;
use crate::system::{Cache, Spec};
use crate::{Cause, Error, System};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Array {
    L1,
    L15,
    L2,
    Dram,
}

/// A machine's part of an array.
pub(crate) struct Share {
    /// Its `banks` are those of one unit, or for the home, those in one GPU.
    pub cache: Cache,
    pub first_node: NodeId,
    /// What its lookups count as.
    pub cause: Cause,
}

pub(crate) struct Arrays {
    /// By machine.
    pub shares: Vec<Share>,
    /// Whether the L2 banks cache memory behind the home.
    pub memory_side_l2: bool,
    /// What each cache in the L2 banks has of them.
    pub l2_share: Cache,
    /// Whether each module's part of the memory-side cache keeps copies of the others' lines.
    pub near_copies: bool,
}

/// The whole sets that so many lines make in a bank of `what`, which must have one.
pub(crate) fn whole_sets(lines: u64, ways: u32, cause: Cause, what: &str) -> Result<u64, Error> {
    if lines >= ways.into() {
        return Ok(lines / u64::from(ways));
    }
    // No other array is divided.
    let (size, section) = match cause {
        Cause::Home => ("home.entries", "home"),
        _ => ("l2.size", "l2"),
    };
    Err(Error::Unfit(format!(
        "`{size}` leaves each bank of {what} only {lines} of the {ways} lines that one set needs; \
         raise it or lower `{section}.ways`"
    )))
}

pub(crate) fn has_data(fields: &[Field]) -> bool {
    fields.iter().any(|field| field.ty == Type::Data)
}

pub(crate) fn holds_data(machine: &Machine) -> bool {
    machine.states.iter().any(|state| has_data(&state.fields))
}

impl Arrays {
    pub fn new(protocol: &Protocol, system: &System) -> Self {
        let (spec, sites) = (&system.spec, system.fabric.sites);
        let arrays = assign(protocol, spec);
        let placed = || protocol.machines.iter().zip(arrays.iter().copied());
        let in_l2 = |level| {
            placed().any(|(it, array)| array == Array::L2 && it.level == level && holds_data(it))
        };
        let home_in_l2 = arrays.last() == Some(&Array::L2);
        // A GPU of one module has one cache for both levels, in which a line takes one way.
        let one_cache = spec.modules == 1 && in_l2(Level::Gpu);
        let tenants = [
            in_l2(Level::Module) && !one_cache,
            in_l2(Level::Gpu),
            home_in_l2,
        ];
        let l2_share = Cache {
            lines: spec.l2.lines / tenants.map(u64::from).iter().sum::<u64>(),
            ..spec.l2
        };
        let beside_dram = Cache {
            banks: spec.dram.banks,
            interleave: spec.dram.interleave,
            ..spec.home
        };
        let share = |(machine, array): (&Machine, Array)| {
            let (part, first_node) = match (array, spec.l15) {
                (Array::L1, _) => (spec.l1, 0),
                (Array::L15, Some(l15)) => (l15, sites.l15),
                (Array::Dram, _) => (beside_dram, sites.dram),
                _ => (l2_share, sites.l2),
            };
            let in_a_gpu = part.banks * if array == Array::L15 { spec.modules } else { 1 };
            let directory = Cache {
                lines: spec.home.lines / u64::from(in_a_gpu),
                interleave: part.interleave,
                ..spec.home
            };
            let (cache, cause) = match (machine.level, array) {
                (Level::Cu, _) => (part, Cause::L1),
                _ if !holds_data(machine) => (directory, Cause::Home),
                (_, Array::Dram) => (directory, Cause::Home),
                _ => (part, Cause::L2),
            };
            let banks = match machine.level {
                Level::Module => in_a_gpu / spec.modules,
                _ => in_a_gpu,
            };
            Share {
                cache: Cache { banks, ..cache },
                first_node,
                cause,
            }
        };
        let memory_side_l2 = home_in_l2 && !in_l2(Level::System);
        Self {
            shares: placed().map(share).collect(),
            memory_side_l2,
            near_copies: spec.near_copies && spec.modules > 1 && memory_side_l2,
            l2_share,
        }
    }
}

fn assign(protocol: &Protocol, spec: &Spec) -> Vec<Array> {
    let mut l2_taken = false;
    let array_of = |machine: &Machine| match machine.level {
        Level::Cu => Array::L1,
        Level::Module if spec.l15.is_some() => Array::L15,
        Level::System if l2_taken && !spec.home_beside_l2 => Array::Dram,
        Level::System => Array::L2,
        _ => {
            l2_taken |= holds_data(machine);
            Array::L2
        }
    };
    protocol.machines.iter().map(array_of).collect()
}
