//! Issue: when a warp's next instruction may go to the L1, under each of [`Issue`]'s rules.

use std::collections::VecDeque;

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Issue, OpClass, OpKind};
use cohesim_workloads::Request;
use smallvec::SmallVec;

use super::packet::{PacketId, Phase, Stop};
use super::{Engine, Fallible, Wake};

use crate::address::NO_LINE;
use crate::journey::Journey;
use crate::values::{Op, OpId};

/// An access that has not completed.
#[derive(Clone, Copy)]
struct Open {
    address: u64,
    words: u32,
    op: OpId,
    instruction: u32,
}

/// What a warp has outstanding.
#[derive(Default)]
pub(super) struct Window {
    pub status: Status,
    instruction: u32,
    /// The accesses that a later one could overlap.
    open: Vec<Open>,
    /// A bit for the hash of each line that has been in `open` since it was last empty.
    filter: [u64; 4],
    /// Stores that have yet to go to the L1, with their instructions.
    buffer: VecDeque<(u32, PacketId)>,
}

/// What every completion touches, in one cache line of the host.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Status {
    /// Operations, by kind.
    counts: [u32; 4],
    /// The load and atomic instructions from the oldest in flight on, with their open requests.
    loads: SmallVec<[(u32, u32); 2]>,
    /// The access that shares a word with the next instruction.
    blocker: OpId,
    /// Store instructions in the buffer or on their way from it.
    buffered: u32,
    /// Stores that have gone from the buffer and not completed.
    draining: u32,
    /// Whether `open` has any.
    any_open: bool,
    /// Whether a completion must wake the warp. If not, the calendar, a barrier or its CU will.
    pub asleep: bool,
    /// Whether the warp has ever seen a value, and so might be spinning.
    pub may_spin: bool,
}

#[inline]
fn filter_bit(address: u64) -> (usize, u64) {
    let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    (hash as usize / 64, 1 << (hash % 64))
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.status.counts == [0; 4]
    }

    pub fn loads_in_flight(&self) -> usize {
        self.status.loads.len()
    }

    #[inline]
    pub fn can_drain(&self) -> bool {
        self.status.draining == 0 && self.status.buffered > 0
    }

    /// The newest open access that shares a word with `request`.
    #[inline]
    fn sharer(&self, request: &Request) -> Option<Open> {
        let (word, bit) = filter_bit(request.address);
        if self.filter[word] & bit == 0 {
            return None;
        }
        let shares =
            |it: &&Open| it.address == request.address && it.words & request.words as u32 != 0;
        let age = |it: &&Open| self.instruction.wrapping_sub(it.instruction);
        self.open.iter().filter(shares).min_by_key(age).copied()
    }

    /// Gives whether the warp may now be able to go on.
    #[inline]
    pub fn complete(&mut self, id: OpId, op: &Op) -> bool {
        let kind = op.class.kind;
        self.status.counts[kind as usize] -= 1;
        let mut wakes = self.status.counts[kind as usize] == 0 || self.status.blocker == id;
        if self.status.any_open
            && let Some(index) = self.open.iter().position(|open| open.op == id)
        {
            self.open.swap_remove(index);
            if self.open.is_empty() {
                (self.filter, self.status.any_open) = ([0; 4], false);
            }
        }
        if kind.reads() {
            let mut loads = self.status.loads.iter_mut();
            if let Some(load) = loads.find(|load| load.0 == op.instruction) {
                load.1 -= 1;
            }
            while self.status.loads.first().is_some_and(|load| load.1 == 0) {
                self.status.loads.remove(0);
                wakes = true;
            }
        } else if kind == OpKind::Store && self.status.draining > 0 {
            self.status.draining -= 1;
            if self.status.draining == 0 {
                self.status.buffered -= 1;
                wakes = true;
            }
        }
        wakes
    }
}

impl Engine<'_> {
    #[inline]
    pub(super) fn may_issue(&mut self, warp: u32, class: OpClass) -> bool {
        let rule = self.binding.protocol.issue;
        let slot = &mut self.slots[warp as usize];
        let window = &mut slot.window;
        window.status.blocker = 0;
        if window.is_empty() {
            return true;
        }
        // A store only joins the buffer, which keeps it behind the earlier ones.
        let buffers = rule == Issue::StoreBuffer && class.kind == OpKind::Store;
        let passes = |earlier: OpKind| {
            window.status.counts[earlier as usize] == 0
                || rule.overlaps(earlier, class.kind, false)
                || (buffers && earlier == OpKind::Store)
        };
        if !OpKind::ALL.into_iter().all(passes) {
            return false;
        }
        if buffers {
            return window.status.buffered < self.binding.spec.cu.store_buffer;
        }
        for request in slot.stream.requests() {
            if let Some(earlier) = window.sharer(request)
                && !(rule == Issue::StoreBuffer && request.words as u32 & !earlier.words == 0)
            {
                window.status.blocker = earlier.op;
                return false;
            }
        }
        true
    }

    /// Makes an operation for each of the instruction's lines, or one for a fence.
    pub(super) fn issue(&mut self, warp: u32, class: OpClass) -> Fallible {
        let (rule, now) = (self.binding.protocol.issue, self.calendar.now());
        let slot = &mut self.slots[warp as usize];
        let (cu, kind) = (slot.cu, class.kind);
        let count = match kind {
            OpKind::Fence => 1,
            _ => slot.stream.requests().len() as u32,
        };
        let instruction = slot.window.instruction.wrapping_add(1);
        slot.window.instruction = instruction;
        slot.window.status.counts[kind as usize] += count;
        if kind.reads() {
            slot.window.status.loads.push((instruction, count));
        }
        let buffers = rule == Issue::StoreBuffer && kind == OpKind::Store;
        slot.window.status.buffered += u32::from(buffers);
        self.cores[cu as usize].ops += count;
        for index in 0..count as usize {
            let slot = &mut self.slots[warp as usize];
            let request = (kind != OpKind::Fence).then(|| slot.stream.requests()[index]);
            let line = request.map_or(Ok(NO_LINE), |it| self.pages.line_at(it.address, cu))?;
            let words = request.map_or(0, |request| request.words as u32);

            let op = self.values.ops.insert_held(Op {
                line,
                issued: now,
                words,

                warp,
                cu,
                instruction,
                request: index as u16,
                class,
                ..Op::default()
            });
            if let Some(watch) = &mut self.watch {
                watch.issued(op, slot.begun.wrapping_sub(1));
            }
            // The warp is one holder, and the packet another.
            self.values.ops.retain(op);
            let journey = Journey::of(op, cu, now);
            let id = self.packets.take();
            let packet = &mut self.packets[id];
            packet.renew(Trigger::Op(kind).index(), line, &journey, &[op.into()]);
            (packet.from, packet.to, packet.phase) = (cu, cu, Phase::Arrived);
            if let Some(request) = request {
                let window = &mut slot.window;
                let forwards = rule == Issue::StoreBuffer && kind == OpKind::Load;
                let store = forwards.then(|| window.sharer(&request)).flatten();
                if slot.tracked || self.values.audit.is_some() {
                    let update = slot.tracked.then(|| slot.stream.update(index));
                    match store {
                        Some(store) => self.values.forward(store.op, op),
                        None => self.values.give_payload(op, update),
                    }
                }
                if store.is_some() {
                    packet.stop = Stop::Warp;
                }
                if buffers || rule == Issue::Relaxed {
                    let (word, bit) = filter_bit(request.address);
                    window.filter[word] |= bit;
                    window.status.any_open = true;
                    window.open.push(Open {
                        address: request.address,
                        words,
                        op,
                        instruction,
                    });
                }
            }
            if buffers {
                slot.window.buffer.push_back((instruction, id));
            } else if slot.after_fence.is_some() {
                // A barrier has no address to coalesce and no line to look up.
                self.calendar.schedule(now, Wake::Packet(id));
            } else {
                self.enter_pipeline(id);
            }
            self.enlist(id);
        }
        if self.slots[warp as usize].window.can_drain() {
            self.drain_store_buffer(warp);
        }
        Ok(())
    }

    /// Sends the oldest store instruction of the buffer to the L1.
    pub(super) fn drain_store_buffer(&mut self, warp: u32) {
        let oldest = self.slots[warp as usize].window.buffer[0].0;
        loop {
            let window = &mut self.slots[warp as usize].window;
            let Some(&(_, id)) = window.buffer.front().filter(|it| it.0 == oldest) else {
                return;
            };
            window.buffer.pop_front();
            window.status.draining += 1;
            self.enter_pipeline(id);
        }
    }
}
