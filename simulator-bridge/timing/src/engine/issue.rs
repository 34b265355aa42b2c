//! Issue: when a warp's next instruction may go to the L1, under each of [`Issue`]'s rules.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Issue, OpClass, OpKind};

use super::packet::{PacketId, Phase, Stop};
use super::{Engine, Fallible, Wake};

use crate::Served;
use crate::address::NO_LINE;
use crate::journey::Journey;
use crate::values::Op;

impl Engine<'_> {
    #[inline]
    pub(super) fn may_issue(&mut self, warp: u32, class: OpClass) -> Fallible<bool> {
        let rule = self.binding.protocol.issue;
        let slot = &mut self.slots[warp as usize];
        let window = &mut slot.window;
        window.blocker = 0;
        if window.is_empty() {
            return Ok(true);
        }
        // A store only joins the buffer, which keeps it behind the earlier ones.
        let buffers = rule == Issue::StoreBuffer && class.kind == OpKind::Store;
        let passes = |earlier: OpKind| {
            window.counts[earlier as usize] == 0
                || rule.overlaps(earlier, class.kind, false)
                || (buffers && earlier == OpKind::Store)
        };
        if !OpKind::ALL.into_iter().all(passes) {
            return Ok(false);
        }
        if buffers {
            return Ok(window.buffered < self.binding.spec.cu.store_buffer);
        }
        // Under `relaxed` the order of one word is kept at the L1.
        for request in slot
            .stream
            .requests()
            .iter()
            .filter(|_| rule == Issue::StoreBuffer)
        {
            let (line, words) = (
                self.pages.line_at(request.address, slot.cu)?,
                request.words as u32,
            );
            if let Some(&mut store) = window.sharer(line, words, None)
                && words & !store.words != 0
            {
                window.blocker = store.op;
                return Ok(false);
            }
        }
        Ok(true)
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
        slot.window.counts[kind as usize] += count;
        if kind.reads() {
            slot.window.loads.push((instruction, count));
        }
        let buffers = rule == Issue::StoreBuffer && kind == OpKind::Store;
        slot.window.buffered += u32::from(buffers);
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
            if request.is_some() {
                let window = &mut slot.window;
                let forwards = rule == Issue::StoreBuffer && kind == OpKind::Load;
                let store = forwards
                    .then(|| window.sharer(line, words, None).map(|it| it.op))
                    .flatten();
                if slot.tracked || self.values.audit.is_some() {
                    let update = slot.tracked.then(|| slot.stream.update(index));
                    match store {
                        Some(store) => self.values.forward(store, op),
                        None => self.values.give_payload(op, update),
                    }
                }
                if store.is_some() {
                    packet.stop = Stop::Warp;
                }
                if buffers || rule == Issue::Relaxed {
                    packet.follows = window.open(op, &mut self.values.ops[op]) && !buffers;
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

    /// Holds an access at the L1 if an earlier one of its warp has any of its words and is not
    /// complete. Until then it has not been issued, as far as the protocol can tell.
    #[inline]
    pub(super) fn must_follow(&mut self, id: PacketId) -> bool {
        let packet = &mut self.packets[id];
        let op = &self.values.ops[packet.journey.op];
        let earlier = self.slots[op.warp as usize]
            .window
            .sharer(op.line, op.words, op.place);
        packet.follows = earlier.is_some();
        if let Some(earlier) = earlier {
            packet.next = std::mem::replace(&mut earlier.follower, id);
            packet.journey.reach(Served::Merged);
        }
        packet.follows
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
            window.draining += 1;
            self.enter_pipeline(id);
        }
    }
}
