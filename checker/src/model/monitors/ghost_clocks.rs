//! Ghost clocks: the monitor of program order and of barriers, where accesses take place in logical time.
//!
//! The [witness](super::witness) shows that each load returns the latest store in the order of the `at`
//! times. For a memory model that order must also contain the order that programs impose. Ghost clocks
//! are times that the protocol cannot see, and that hold each access to the earlier ones of its warp.
//!
//! A barrier reaches the L1 as a fence before the warps meet and a fence after it. So where a warp issues
//! two such fences in a row, the second may end a barrier at which any earlier one on its CU arrived.
//!
//! Under `ptx` they hold each access to those before its warp's latest fence. One order then contains
//! every edge of causality, at every scope, so an acquire need learn only what its flag carried.

use cohesim_protocols::{ClassSet, OpKind, Word};

use crate::model::fabric::{Op, Times};
use crate::report::{Failure, Kind};

/// The part of program order that the ghost clocks hold a warp to, beside that of barriers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PreservedOrder {
    /// None. Under `sc`, each warp's own clock already keeps its accesses in order.
    None,
    /// All of it, except that loads may pass stores.
    Tso,
    /// That between accesses which have a fence between them, or share a word.
    Fenced,
}

/// What the ghost clocks of a system enforce.
#[derive(Clone, Copy)]
pub struct GhostRules {
    pub preserved: PreservedOrder,
    /// The fences that the protocol cannot tell from a barrier's.
    pub barrier_fences: ClassSet,
    /// Those that it cannot tell from some `fence.sc`.
    pub sc_fences: ClassSet,
}

/// The ghosts of the warps on one compute unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GhostClocks {
    pub warps: Vec<WarpGhosts>,
    /// The latest time at which a warp has arrived at a barrier.
    met: Word,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WarpGhosts {
    /// No later access may take place before this time.
    low: Word,
    /// The latest time of the warp's accesses. Under `tso`, no later write may take place before it.
    high: Word,
    /// Accesses in flight, as warp 0's. Under `tso` they are those yet to be performed, each with its
    /// earliest time. Under `ptx` they are those performed and yet to complete, each with its time.
    in_flight: Vec<(Op, Word)>,
    /// Its last operation was a fence that may have begun a barrier.
    may_be_at_barrier: bool,
    /// It has written the new value of the watched word, or under `ptx`, read it.
    has_met_new_value: bool,
}

impl WarpGhosts {
    fn position(&self, op: Op) -> Option<usize> {
        (self.in_flight.iter()).position(|it| it.0 == Op { warp: 0, ..op })
    }
}

impl GhostClocks {
    pub fn new(warps: usize) -> Self {
        Self {
            warps: vec![WarpGhosts::default(); warps],
            met: 0,
        }
    }

    fn of(&mut self, warp: u8) -> &mut WarpGhosts {
        let index = usize::from(warp) % self.warps.len();
        &mut self.warps[index]
    }

    pub fn visit_times(&mut self, rules: GhostRules, visit: &mut impl FnMut(&mut Word)) {
        visit(&mut self.met);
        // Under `sc` a warp's ghosts hold something only while a fence is in flight.
        let is_weak = rules.preserved != PreservedOrder::None;
        for warp in (self.warps.iter_mut()).filter(|it| is_weak || !it.in_flight.is_empty()) {
            visit(&mut warp.low);
            visit(&mut warp.high);
            (warp.in_flight.iter_mut().filter(|_| is_weak)).for_each(|it| visit(&mut it.1));
        }
    }

    /// `clock` is the protocol's own clock of the warp.
    pub fn issue(&mut self, rules: GhostRules, op: Op, clock: Word, times: &mut dyn Times) {
        let (met, warp) = (self.met, self.of(op.warp));
        let is_barrier = rules.barrier_fences.contains(op.class);
        let leaves_barrier = std::mem::take(&mut warp.may_be_at_barrier) && is_barrier;
        let own = Op { warp: 0, ..op };
        match (rules.preserved, op.class.kind) {
            (PreservedOrder::Fenced, OpKind::Fence) => {
                warp.low = times.max(warp.low, warp.high);
                // Any fence like a barrier's is taken to end one, which halves the states for each warp.
                if is_barrier {
                    warp.low = times.max(warp.low, met);
                }
            }
            (PreservedOrder::Tso, OpKind::Fence) => {
                if leaves_barrier {
                    warp.high = times.max(warp.high, met);
                }
                if is_barrier || rules.sc_fences.contains(op.class) {
                    warp.low = warp.high;
                }
            }
            (PreservedOrder::None, OpKind::Fence) if is_barrier => {
                (warp.low, warp.high) = (if leaves_barrier { met } else { clock }, clock);
                warp.in_flight.push((own, 0));
            }
            (PreservedOrder::Tso, OpKind::Load) => warp.in_flight.push((own, warp.low)),
            (PreservedOrder::Tso, OpKind::Store | OpKind::Atomic) => {
                warp.in_flight.push((own, warp.high))
            }
            (PreservedOrder::None | PreservedOrder::Fenced, _) => {}
        }
    }

    pub fn perform(
        &mut self,
        rules: GhostRules,
        op: Op,
        at: Word,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let (warp, kind, own) = (self.of(op.warp), op.class.kind, Op { warp: 0, ..op });
        let earliest = match (rules.preserved, warp.position(op)) {
            (PreservedOrder::None, _) | (PreservedOrder::Tso, None) => return Ok(()),
            // Loads that have passed the store may be followed by one that reads it from the buffer.
            (PreservedOrder::Tso, Some(index)) if kind == OpKind::Store => {
                times.max(warp.in_flight.remove(index).1, warp.low)
            }
            (PreservedOrder::Tso, Some(index)) => warp.in_flight.remove(index).1,
            // Only a fence moves `low`, and no access overlaps one.
            (PreservedOrder::Fenced, _) => warp.low,
        };
        if !times.not_after(earliest, at) {
            let message = format!(
                "the {} is performed at time {at}, but must follow an access at time {earliest}",
                kind.name()
            );
            return Err(Failure::new(Kind::Consistency, message));
        }
        if rules.preserved == PreservedOrder::Fenced {
            // Until the access completes, only a message knows its time. A zone could not say that
            // `high` is at most the later of that and the L1's clock.
            let index = warp.in_flight.partition_point(|it| it.0 < own);
            warp.in_flight.insert(index, (own, at));
            return Ok(());
        }
        warp.high = times.max(warp.high, at);
        if kind.reads() {
            warp.low = times.max(warp.low, at);
        }
        Ok(())
    }

    /// A warp reads or writes the watched word. Its loads may pass other accesses, but not to that word.
    pub fn access(
        &mut self,
        rules: GhostRules,
        warp: u8,
        (read, wrote): (Option<u8>, Option<u8>),
    ) -> Result<(), Failure> {
        let warp = self.of(warp);
        let (meets_new_value, verb) = match rules.preserved {
            PreservedOrder::None => return Ok(()),
            PreservedOrder::Tso => (wrote == Some(1), "written"),
            PreservedOrder::Fenced => (wrote == Some(1) || read == Some(1), "read or written"),
        };
        if warp.has_met_new_value && read == Some(0) {
            let message = format!("a warp reads 0 after it has {verb} 1");
            return Err(Failure::new(Kind::Consistency, message));
        }
        warp.has_met_new_value |= meets_new_value;
        Ok(())
    }

    pub fn complete(
        &mut self,
        rules: GhostRules,
        op: Op,
        clock: Word,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        let warp = self.of(op.warp);
        if let (PreservedOrder::Fenced, Some(index)) = (rules.preserved, warp.position(op)) {
            warp.high = times.max(warp.high, warp.in_flight.remove(index).1);
        }
        if !rules.barrier_fences.contains(op.class) {
            return Ok(());
        }
        let (low, high) = (warp.low, warp.high);
        let is_weak = rules.preserved != PreservedOrder::None;
        if !is_weak {
            *warp = WarpGhosts::default();
        }
        warp.may_be_at_barrier = rules.preserved != PreservedOrder::Fenced;
        self.met = times.max(self.met, high);
        if is_weak || times.not_after(low, clock) {
            return Ok(());
        }
        let message = format!(
            "these two fences may be a barrier's, at which a warp arrived at time {low}, but they leave their own warp's clock at {clock}"
        );
        Err(Failure::new(Kind::Consistency, message))
    }
}
