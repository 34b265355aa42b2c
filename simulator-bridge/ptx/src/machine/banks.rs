//! The time of an access to shared memory, in passes through its banks.

use super::executor::Executor;
use crate::arithmetic::atomic::Combine;
use crate::arithmetic::{LANES, Lanes, lanes_of};
use crate::program::{Action, CONSTANT, Grouping, Instruction, Memory, SINK};

/// The bytes that the banks serve in one pass.
const ROW_BYTES: u32 = 128;
/// The most bytes that one lane gets in a pass, even if all lanes read the same.
const LANE_BYTES: u32 = 8;
/// One turn of a compare-and-swap loop: its passes, and its time in latencies of shared memory.
const LOOP_PASSES: u32 = 3;
const LOOP_LATENCIES: u32 = 4;

/// How an access by these lanes is grouped. Loads form a vector only where that is aligned.
pub(super) fn grouping(memory: &Memory, addresses: &Lanes, lanes: u32) -> Grouping {
    let base = |lane: usize| addresses[lane].wrapping_sub(memory.offset);
    match memory.grouping {
        Grouping::Vector { bytes, .. }
            if lanes_of(lanes).fold(0, |all, lane| all | base(lane)) & u64::from(bytes - 1)
                != 0 =>
        {
            Grouping::Alone
        }
        grouping => grouping,
    }
}

/// The most different units of so many `bytes` in one bank. Lanes that touch one unit count once if
/// they can `share` a pass.
fn passes(addresses: &Lanes, lanes: u32, bytes: u32, shares: bool) -> u32 {
    let shift = bytes.max(4).ilog2();
    let banks = ROW_BYTES >> shift;
    let (mut latest, mut users, mut counts) = ([u32::MAX; LANES], [0u32; LANES], [0u8; LANES]);
    for lane in lanes_of(lanes) {
        let unit = addresses[lane] as u32 >> shift;
        let bank = (unit & (banks - 1)) as usize % LANES;
        let is_known = || {
            latest[bank] == unit
                || lanes_of(users[bank]).any(|it| addresses[it] as u32 >> shift == unit)
        };
        if !(shares && is_known()) {
            (latest[bank], users[bank], counts[bank]) =
                (unit, users[bank] | 1 << lane, counts[bank] + 1);
        }
    }
    u32::from(counts.into_iter().max().unwrap_or(0)).max(bytes / LANE_BYTES)
}

/// The most lanes that have one address.
fn rivals(addresses: &Lanes, lanes: u32) -> u32 {
    let alike = |lane: usize| lanes_of(lanes).filter(move |&it| addresses[it] == addresses[lane]);
    lanes_of(lanes)
        .map(|lane| alike(lane).count() as u32)
        .max()
        .unwrap_or(0)
}

impl Executor<'_> {
    /// Charges an access for its passes, and makes its results wait for them.
    pub(super) fn charge_banks(
        &mut self,
        instruction: &Instruction,
        memory: &Memory,
        addresses: &Lanes,
        lanes: u32,
    ) {
        let count = |bytes, shares| passes(addresses, lanes, bytes, shares);
        let passes = match (memory.grouping, memory.action) {
            (
                Grouping::Vector {
                    is_first: false, ..
                },
                _,
            ) => 0,
            (Grouping::Vector { bytes, .. }, _) => count(bytes, true),
            (Grouping::Lanes, _) | (_, Action::Load | Action::Store) => count(memory.bytes(), true),
            // The banks cannot add floats, so each lane tries a compare-and-swap until it wins.
            (_, Action::Atomic(Combine::Add)) if memory.ty.is_float() => {
                let turns = rivals(addresses, lanes);
                let latency = LOOP_LATENCIES * self.launch.pipeline.shared_latency;
                self.state.clock += u64::from(turns) * u64::from(latency);
                turns * LOOP_PASSES * count(memory.bytes(), true)
            }
            (_, Action::Atomic(combine)) => count(
                memory.bytes(),
                combine == Combine::Add && self.only_counts(instruction),
            ),
        };
        self.charge_shared(instruction, passes);
    }

    /// Whether an addition is of the constant 1 and returns nothing, so that a bank can count its lanes.
    fn only_counts(&self, instruction: &Instruction) -> bool {
        let is_one = |&slot| slot & CONSTANT != 0 && self.value(slot)[0] == 1;
        instruction.inputs.get(1).is_some_and(is_one) && instruction.outputs == [SINK]
    }
}
