//! Warps: running their instructions, and what each waits for.

use std::collections::VecDeque;

use cohesim_protocols::{OpClass, OpKind, Order, Scope};
use cohesim_workloads::{Instruction, Warp};
use smallvec::SmallVec;

use super::packet::PacketId;
use super::window::Window;
use super::{Engine, Fallible, Wake};
use crate::Error;
use crate::journey::Journey;
use crate::server::Server;
use crate::system::Spec;
use crate::values::OpId;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Doing {
    #[default]
    Fetch,
    /// Giving its `classes` to the L1.
    Issue,
    /// Waiting until at most this many load instructions are in flight.
    Wait(u32),
    /// Waiting for its operations, before it joins a barrier.
    Barrier,
    /// Waiting for its operations, before it ends.
    End,
}

/// A place for one warp. Those of a CU are numbered together.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Slot {
    pub stream: Warp,
    pub doing: Doing,

    pub cu: u32,
    simd: u32,
    pub block: u32,
    /// How many accesses, fences and barriers it has begun.
    pub begun: u32,
    /// What remains to be issued of the present instruction, the next one last.
    pub classes: SmallVec<[OpClass; 3]>,
    /// Whether the present instruction is tracked.
    pub tracked: bool,
    /// Whether it is one of a barrier's fences, and then what follows it.
    pub after_fence: Option<Doing>,

    pub window: Window,
}

/// A compute unit.
pub(super) struct Core {
    /// When each SIMD is next free.
    simds: Vec<u64>,
    pub pipeline: Server,
    /// Its operations that have not completed.
    pub ops: u32,
    /// The packets that its operations have caused and that are still about, which may outlast a
    /// posted store.
    packets: u32,
    /// Warps that wait for those counts to fall.
    pub crowded: VecDeque<u32>,
    pub free_slots: Vec<u32>,
    pub blocks: u32,
}

impl Core {
    pub fn new(spec: &Spec, cu: u32) -> Self {
        Self {
            simds: vec![0; spec.cu.simds as usize],
            pipeline: Server::default(),
            ops: 0,
            packets: 0,
            crowded: VecDeque::new(),
            free_slots: (cu * spec.cu.warps..(cu + 1) * spec.cu.warps)
                .rev()
                .collect(),
            blocks: 0,
        }
    }

    #[inline]
    pub fn in_flight(&self) -> u32 {
        self.ops.max(self.packets)
    }
}

impl Slot {
    /// A barrier reaches the protocol as a fence on each side of the meeting.
    pub fn fence_then(&mut self, next: Doing) {
        self.classes
            .push(OpClass::new(OpKind::Fence, Order::AcqRel, Scope::Cta));
        (self.doing, self.tracked, self.after_fence) = (Doing::Issue, false, Some(next));
    }

    pub fn new(spec: &Spec, warp: u32) -> Self {
        Self {
            cu: warp / spec.cu.warps,
            simd: warp % spec.cu.warps % spec.cu.simds,
            ..Self::default()
        }
    }
}

impl Engine<'_> {
    /// Runs a warp until it has to wait.
    #[inline(never)]
    pub(super) fn run_warp(&mut self, warp: u32) -> Fallible {
        let (protocol, now) = (self.binding.protocol, self.calendar.now());
        loop {
            let slot = &mut self.slots[warp as usize];
            match slot.doing {
                Doing::Fetch => {}
                Doing::Issue => {
                    while let Some(&class) = self.slots[warp as usize].classes.last() {
                        if !self.may_issue(warp, class)? {
                            self.slots[warp as usize].window.asleep = true;
                            return Ok(());
                        }
                        let core = &mut self.cores[self.slots[warp as usize].cu as usize];
                        if core.in_flight() >= self.binding.spec.cu.in_flight {
                            core.crowded.push_back(warp);
                            return Ok(());
                        }
                        self.issue(warp, class)?;
                        self.slots[warp as usize].classes.pop();
                    }
                    // The workload needs a tracked result before it can go on.
                    let slot = &mut self.slots[warp as usize];
                    slot.doing = if slot.tracked {
                        Doing::Wait(0)
                    } else {
                        slot.after_fence.take().unwrap_or_default()
                    };
                    continue;
                }
                Doing::Wait(pending) if slot.window.loads.len() <= pending as usize => {}
                Doing::Barrier | Doing::End if slot.window.is_empty() => {
                    let ended = std::mem::take(&mut slot.doing) == Doing::End;
                    self.leave_running(warp, ended);
                    return Ok(());
                }
                _ => {
                    slot.window.asleep = true;
                    return Ok(());
                }
            }
            slot.doing = Doing::Fetch;
            let next = slot.stream.advance().map_err(Error::from)?;
            let (class, tracked) = match next {
                Some(Instruction::Memory(access)) => {
                    self.tally.memory_instructions += 1;
                    self.tally.requests += slot.stream.requests().len() as u64;
                    let spec = self.binding.spec;
                    if spec.sector < spec.line && access.kind == OpKind::Load && !access.tracked {
                        slot.stream
                            .widen(|words| self.binding.sector.cover(words as u32).into());
                    }
                    let class = OpClass::new(access.kind, access.order, access.scope);
                    (class, access.tracked)
                }
                Some(Instruction::Fence { order, scope }) => {
                    (OpClass::new(OpKind::Fence, order, scope), false)
                }
                Some(Instruction::Compute(count)) => {
                    let free = &mut self.cores[slot.cu as usize].simds[slot.simd as usize];
                    let cu = &self.binding.spec.cu;
                    *free = now.max(*free) + u64::from(count) * cu.alu;
                    let end = (*free).max(now + u64::from(count) * cu.alu_latency);
                    self.calendar.schedule(end, Wake::Warp(warp));
                    return Ok(());
                }
                Some(Instruction::Idle(cycles)) => {
                    let end = now + u64::from(cycles);
                    self.calendar.schedule(end, Wake::Warp(warp));
                    return Ok(());
                }
                Some(Instruction::Wait { pending }) => {
                    slot.doing = Doing::Wait(pending);
                    continue;
                }
                Some(Instruction::Barrier) => {
                    slot.begun = slot.begun.wrapping_add(1);
                    slot.fence_then(Doing::Barrier);
                    continue;
                }
                None => {
                    slot.doing = Doing::End;
                    continue;
                }
            };
            slot.begun = slot.begun.wrapping_add(1);
            slot.classes.extend(protocol.issue.split(class));
            slot.classes.reverse();
            (slot.doing, slot.tracked) = (Doing::Issue, tracked);
            slot.window.may_spin |= tracked;
        }
    }

    /// An operation has been answered.
    #[inline]
    pub(super) fn complete(&mut self, id: OpId, journey: &Journey) {
        let (op, now) = (self.values.ops[id], self.calendar.now());
        let cycles = now - op.issued;
        let parts = journey.parts_of(cycles as u32, [op.translating, op.faulting]);
        self.tally.kinds[op.class.kind as usize].add(cycles, &parts, journey.served);
        let slot = &mut self.slots[op.warp as usize];
        if let Some(watch) = &mut self.watch {
            watch.completed(
                self.binding,
                (id, &op),
                slot,
                (parts, journey.served),
                &self.pages,
            );
        }
        if op.valued && op.class.kind.reads() {
            let payload = &self.values.payloads[id as usize];
            if payload.update.is_some() {
                slot.stream.deliver(op.request.into(), payload.result);
            }
        }
        if !slot.window.may_spin {
            self.watchdog.progress();
        }
        let (wakes, mut follower) = slot.window.complete(id, &op);
        while follower != 0 {
            self.calendar.schedule(now, Wake::Packet(follower));
            follower = self.packets[follower].next;
        }
        if wakes && std::mem::take(&mut slot.window.asleep) {
            self.calendar.schedule(now, Wake::Warp(op.warp));
        }
        if slot.window.can_drain() {
            self.drain_store_buffer(op.warp);
        }
        self.values.ops.release(id);
        self.cores[op.cu as usize].ops -= 1;
        self.relieve(op.cu);
    }

    /// Counts a new packet against the CU whose operation caused it.
    #[inline]
    pub(super) fn enlist(&mut self, id: PacketId) {
        let journey = &self.packets[id].journey;
        self.cores[journey.cu as usize].packets += u32::from(journey.op != 0);
    }

    #[inline(always)]
    pub(super) fn retire(&mut self, id: PacketId) {
        let Journey { op, cu, .. } = self.packets[id].journey;
        self.packets.give_back(id);
        if op != 0 {
            self.cores[cu as usize].packets -= 1;
            self.relieve(cu.into());
        }
    }

    #[inline]
    fn relieve(&mut self, cu: u32) {
        let core = &mut self.cores[cu as usize];
        if core.in_flight() < self.binding.spec.cu.in_flight
            && let Some(warp) = core.crowded.pop_front()
        {
            self.calendar
                .schedule(self.calendar.now(), Wake::Warp(warp));
        }
    }
}
