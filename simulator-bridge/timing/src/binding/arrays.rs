//! Which of a system's arrays each machine of a protocol lives in, and how they share one.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Field, Level, Machine, Type};

use crate::config::System;
use crate::config::arrays::{Banking, Cache};
use crate::config::interconnect::NodeId;
use crate::config::spec::Spec;
use crate::error::Error;
use crate::stats::breakdown::Cause;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Array {
    L1,
    Core,
    L15,
    L2,
    Dram,
}

/// The part of a hardware array that one machine of the protocol gets.
pub(crate) struct Share {
    /// The parameters of that part. `banks` counts those of one unit, or for the home, those in one
    /// GPU.
    pub cache: Cache,
    pub first_node: NodeId,
    /// The cause to which the machine's lookups are charged.
    pub cause: Cause,
}

pub(crate) struct Arrays {
    /// The share of each machine.
    pub shares: Vec<Share>,
    /// Whether the L2 banks cache memory behind the home.
    pub memory_side_l2: bool,
    /// The part of the L2 banks that each cache in them gets.
    pub l2_share: Cache,
    /// Whether each module's part of the memory-side cache keeps copies of the others' lines.
    pub copies_far_lines: bool,
}

/// The number of whole sets in a bank of `lines`. It fails, naming `what`, if there is not even
/// one.
pub(crate) fn whole_sets(lines: u64, ways: u32, cause: Cause, what: &str) -> Result<u64, Error> {
    if lines >= ways.into() {
        return Ok(lines / u64::from(ways));
    }
    // Only the home and the L2 are ever divided, so only they can be too small.
    let (size, section) = match cause {
        Cause::Home => ("home.entries", "home"),
        _ => ("l2.size", "l2"),
    };
    Err(Error::Unfit(format!(
        "`{size}` leaves each bank of {what} only {lines} of the {ways} lines that one set needs; \
         raise it or lower `{section}.ways`"
    )))
}

/// The lines in a region. Pages have different homes, so a region is at most a page.
pub(crate) fn region_lines(protocol: &Protocol, spec: &Spec) -> u64 {
    protocol.region_lines.min(spec.page / spec.line)
}

pub(crate) fn has_data(fields: &[Field]) -> bool {
    fields.iter().any(|field| field.ty == Type::Data)
}

pub(crate) fn holds_data(machine: &Machine) -> bool {
    machine.states.iter().any(|state| has_data(&state.fields))
}

impl Arrays {
    pub fn new(protocol: &Protocol, system: &System) -> Self {
        let (spec, endpoints) = (&system.spec, system.interconnect.endpoints);
        let arrays = assign(protocol, spec);
        let placed = || protocol.machines.iter().zip(arrays.iter().copied());
        let in_l2 = |level| {
            placed().any(|(it, array)| array == Array::L2 && it.level == level && holds_data(it))
        };
        let home_in_l2 = arrays.last() == Some(&Array::L2);
        // A GPU of one module has one cache for both levels, in which a line takes one way.
        let one_cache = spec.modules == 1 && in_l2(Level::Gpu);
        let sharers = [
            in_l2(Level::Module) && !one_cache,
            in_l2(Level::Gpu),
            home_in_l2,
        ];
        // The lines of a region stay in one bank.
        let in_regions = |banking: Banking| Banking {
            interleave: (banking.interleave)
                .next_multiple_of(region_lines(protocol, spec) * spec.line),
            ..banking
        };
        let l2_share = Cache {
            banking: in_regions(spec.l2.banking),
            lines: spec.l2.lines / sharers.map(u64::from).iter().sum::<u64>(),
            ..spec.l2
        };
        let beside_dram = Cache {
            banks: spec.dram.banks,
            banking: spec.dram.banking,
            ..spec.home
        };
        let share = |(machine, array): (&Machine, Array)| {
            let (part, first_node) = match (array, spec.l15) {
                (Array::L1, _) => (spec.l1, 0),
                // In a system with no core the machine has no controller, so any array will do.
                (Array::Core, _) => (spec.cores.map_or(spec.l1, |it| it.cache), endpoints.host),
                (Array::L15, Some(l15)) => (l15, endpoints.l15),
                (Array::Dram, _) => (beside_dram, endpoints.dram),
                _ => (l2_share, endpoints.l2),
            };
            let banks_per_gpu = part.banks * if array == Array::L15 { spec.modules } else { 1 };
            let directory = Cache {
                lines: spec.home.lines / u64::from(banks_per_gpu),
                banking: part.banking,
                ..spec.home
            };
            let (cache, cause) = match (machine.level, array) {
                (Level::Cu | Level::Core, _) => (part, Cause::L1),
                _ if !holds_data(machine) => (directory, Cause::Home),
                (_, Array::Dram) => (directory, Cause::Home),
                _ => (part, Cause::L2),
            };
            let banks = match machine.level {
                Level::Module => banks_per_gpu / spec.modules,
                _ => banks_per_gpu,
            };
            Share {
                cache: Cache {
                    banks,
                    banking: in_regions(cache.banking),
                    ..cache
                },
                first_node,
                cause,
            }
        };
        let memory_side_l2 = home_in_l2 && !in_l2(Level::System);
        Self {
            shares: placed().map(share).collect(),
            memory_side_l2,
            copies_far_lines: spec.copies_far_lines && spec.modules > 1 && memory_side_l2,
            l2_share,
        }
    }
}

fn assign(protocol: &Protocol, spec: &Spec) -> Vec<Array> {
    let mut l2_taken = false;
    let array_of = |machine: &Machine| match machine.level {
        Level::Cu => Array::L1,
        Level::Core => Array::Core,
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
