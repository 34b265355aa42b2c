//! An operation's way from its warp to the L1: page faults, the CU's pipeline, and translation.

use super::packet::{PacketId, Phase, Stop};
use super::translation::Stage;
use super::{Engine, Wake};
use crate::Cause;
use crate::address::NO_LINE;
use crate::pages::Admission;

impl Engine<'_> {
    #[inline]
    pub(super) fn enter_pipeline(&mut self, id: PacketId) {
        let (spec, now) = (self.binding.spec, self.calendar.now());
        let packet = &self.packets[id];
        let to_l1 = packet.stop == Stop::Controller;
        let page = (to_l1 && packet.line != NO_LINE).then(|| self.pages.page_of(packet.line));
        if self.pages.relocates && page.is_some_and(|page| !self.claim(id, page)) {
            return;
        }
        let packet = &mut self.packets[id];
        let (turn, _) = self.cores[packet.to as usize]
            .pipeline
            .serve(now, spec.cu.rate);
        let journey = &mut packet.journey;
        journey.time = turn + spec.cu.pipeline;
        packet.phase = Phase::Arrived;
        if let (Some(tlbs), Some(page)) = (&mut self.tlbs, page) {
            let time = journey.time + tlbs.spec.l1.latency;
            // A hit takes nothing that others could wait for, so it needs no event.
            return match tlbs.l1[packet.to as usize].hits(page) {
                true => self.leave_tlb(id, time),
                false => self
                    .calendar
                    .schedule(time, Wake::Translation(id, Stage::L1)),
            };
        }
        if to_l1 {
            journey.spend(Cause::L1, spec.l1.latency);
        }
        self.calendar.schedule(journey.time, Wake::Packet(id));
    }

    /// An access has its translation at `time`.
    #[inline(always)]
    pub(super) fn leave_tlb(&mut self, id: PacketId, time: u64) {
        let journey = &mut self.packets[id].journey;
        self.values.ops[journey.op].translating = (time - journey.time) as u32;
        journey.time = time;
        journey.spend(Cause::L1, self.binding.spec.l1.latency);
        self.calendar.schedule(journey.time, Wake::Packet(id));
    }

    /// Tells whoever moves pages of an access, and gives whether that may go on now.
    #[inline(never)]
    fn claim(&mut self, id: PacketId, page: u64) -> bool {
        let (spec, now) = (self.binding.spec, self.calendar.now());
        let packet = &mut self.packets[id];
        let (cu, gpu) = (packet.to, packet.to / spec.cus);
        if self.pages.is_pinned(page) {
            return true;
        }
        let op = &mut self.values.ops[packet.journey.op];
        if let Some(replicas) = &mut self.pages.replicas
            && self.pages.owners.buffers.may_be_copied(page)
        {
            replicas.note(page, gpu, op.class.kind.reads(), op.class.kind.writes());
        }
        let Some(driver) = &mut self.pages.driver else {
            return true;
        };
        if packet.phase == Phase::Faulted {
            op.faulting = op.faulting.wrapping_add((now - packet.journey.time) as u32);
        }
        (packet.phase, packet.journey.time) = (Phase::Faulted, now);
        match driver.admit(page, gpu, now, &self.pages.owners) {
            Admission::Now => return true,
            Admission::At(time) => self.calendar.schedule(time, Wake::Packet(id)),
            Admission::Fault => {
                if let Some(time) = driver.fault(page, spec.module_of(cu), id, now) {
                    self.calendar.schedule(time, Wake::Driver(gpu));
                }
            }
        }
        false
    }

    #[inline(never)]
    pub(super) fn serve_faults(&mut self, gpu: u32) {
        let Some(driver) = &mut self.pages.driver else {
            return;
        };
        let batch = driver.serve(gpu, self.calendar.now(), &mut self.pages.owners);
        for (id, time) in batch.released {
            self.calendar.schedule(time, Wake::Packet(id));
        }
        if let Some(time) = batch.next {
            self.calendar.schedule(time, Wake::Driver(gpu));
        }
        self.drop_departed_pages();
    }
}
