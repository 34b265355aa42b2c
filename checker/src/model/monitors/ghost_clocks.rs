//! Ghost clocks: the monitor of program order and of barriers, where accesses take place in logical time.
//!
//! The [witness](super::witness) shows that each load returns the latest store in the order of the `at`
//! times. For a memory model that order must also contain the order that programs impose. Ghost clocks
//! are times that the protocol cannot see, and that hold each access to the earlier ones of its warp.
//!
//! A barrier reaches the L1 as a fence before the warps meet and a fence after it. So where a warp issues
//! two such fences in a row, the second may end a barrier at which any earlier one on its CU arrived.

use cohesim_protocols::{ClassSet, OpKind, Word};

use crate::model::fabric::{Op, Times};
use crate::report::{Failure, Kind};

/// What the ghost clocks of a system enforce.
#[derive(Clone, Copy)]
pub struct GhostRules {
    /// Whether loads may pass stores. If not, each warp's own clock already keeps its accesses in order,
    /// and only barriers are left to check.
    pub is_tso: bool,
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
    /// No later load may take place before this time.
    low: Word,
    /// The latest time of the warp's accesses. No later write may take place before it.
    high: Word,
    /// The accesses that are issued and not performed, as warp 0's, each with its earliest time.
    earliest: Vec<(Op, Word)>,
    /// Its last operation was a fence that may have begun a barrier.
    may_be_at_barrier: bool,
    has_written_new_value: bool,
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
        for warp in (self.warps.iter_mut()).filter(|it| rules.is_tso || !it.earliest.is_empty()) {
            visit(&mut warp.low);
            visit(&mut warp.high);
            (warp.earliest.iter_mut().filter(|_| rules.is_tso)).for_each(|it| visit(&mut it.1));
        }
    }

    /// `clock` is the protocol's own clock of the warp.
    pub fn issue(&mut self, rules: GhostRules, op: Op, clock: Word, times: &mut dyn Times) {
        let (met, warp) = (self.met, self.of(op.warp));
        let is_barrier = rules.barrier_fences.contains(op.class);
        let leaves_barrier = std::mem::take(&mut warp.may_be_at_barrier) && is_barrier;
        let own = Op { warp: 0, ..op };
        match op.class.kind {
            OpKind::Fence if rules.is_tso => {
                if leaves_barrier {
                    warp.high = times.max(warp.high, met);
                }
                if is_barrier || rules.sc_fences.contains(op.class) {
                    warp.low = warp.high;
                }
            }
            OpKind::Fence if is_barrier => {
                (warp.low, warp.high) = (if leaves_barrier { met } else { clock }, clock);
                warp.earliest.push((own, 0));
            }
            OpKind::Load if rules.is_tso => warp.earliest.push((own, warp.low)),
            OpKind::Store | OpKind::Atomic if rules.is_tso => warp.earliest.push((own, warp.high)),
            _ => {}
        }
    }

    pub fn perform(&mut self, op: Op, at: Word, times: &mut dyn Times) -> Result<(), Failure> {
        let (warp, kind) = (self.of(op.warp), op.class.kind);
        let Some(index) = (warp.earliest.iter()).position(|it| it.0 == Op { warp: 0, ..op }) else {
            return Ok(());
        };
        let mut earliest = warp.earliest.remove(index).1;
        if kind == OpKind::Store {
            // Loads that have passed the store may be followed by one that reads it from the buffer.
            earliest = times.max(earliest, warp.low);
        }
        if !times.not_after(earliest, at) {
            let message = format!(
                "the {} is performed at time {at}, but must follow an access at time {earliest}",
                kind.name()
            );
            return Err(Failure::new(Kind::Consistency, message));
        }
        warp.high = times.max(warp.high, at);
        if kind.reads() {
            warp.low = times.max(warp.low, at);
        }
        Ok(())
    }

    /// A warp reads or writes the watched word. Its loads may pass its stores, but not to that word.
    pub fn access(&mut self, warp: u8, read: Option<u8>, wrote: Option<u8>) -> Result<(), Failure> {
        let warp = self.of(warp);
        if warp.has_written_new_value && read == Some(0) {
            let message = "a warp reads 0 after it has written 1";
            return Err(Failure::new(Kind::Consistency, message));
        }
        warp.has_written_new_value |= wrote == Some(1);
        Ok(())
    }

    pub fn complete(
        &mut self,
        rules: GhostRules,
        op: Op,
        clock: Word,
        times: &mut dyn Times,
    ) -> Result<(), Failure> {
        if !rules.barrier_fences.contains(op.class) {
            return Ok(());
        }
        let warp = self.of(op.warp);
        let (low, high) = (warp.low, warp.high);
        if !rules.is_tso {
            *warp = WarpGhosts::default();
        }
        warp.may_be_at_barrier = true;
        self.met = times.max(self.met, high);
        if rules.is_tso || times.not_after(low, clock) {
            return Ok(());
        }
        let message = format!(
            "these two fences may be a barrier's, at which a warp arrived at time {low}, but they leave their own warp's clock at {clock}"
        );
        Err(Failure::new(Kind::Consistency, message))
    }
}
