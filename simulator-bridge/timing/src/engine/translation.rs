//! An access that misses its CU's TLB, on its way to the walkers and back.

use super::packet::PacketId;
use super::{Engine, Wake};
use crate::tlb::{Lookup, Tlbs};

/// Where such an access has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    L1,
    L2,
    Walkers,
    /// The L2 TLB again, with its page.
    Walked,
}

impl Engine<'_> {
    fn tlbs(&mut self) -> &mut Tlbs {
        self.tlbs.as_mut().expect("only a TLB begins a miss")
    }

    /// An access's CU, GPU and page.
    fn asker(&self, id: PacketId) -> (usize, usize, u64) {
        let packet = &self.packets[id];
        let (cu, gpu) = (packet.to, packet.to / self.binding.spec.cus);
        (cu as usize, gpu as usize, self.pages.page_of(packet.line))
    }

    #[inline(never)]
    pub(super) fn translate(&mut self, id: PacketId, stage: Stage) {
        let (now, (cu, gpu, page)) = (self.calendar.now(), self.asker(id));
        let tlbs = self.tlbs();
        let (time, next) = match stage {
            Stage::L1 => match tlbs.l1[cu].look_up(page, id) {
                Lookup::Hit => return self.leave_tlb(id, now),
                Lookup::Miss => (now + tlbs.spec.l2.latency, Stage::L2),
                Lookup::Waits => return,
            },
            Stage::L2 => match tlbs.l2[gpu].look_up(page, id) {
                Lookup::Hit => return self.fill_l1_tlb(id),
                Lookup::Miss => (now + tlbs.trips[gpu], Stage::Walkers),
                Lookup::Waits => return,
            },
            Stage::Walkers => (tlbs.walk(gpu, now), Stage::Walked),
            Stage::Walked => {
                for id in tlbs.l2[gpu].fill(page) {
                    self.fill_l1_tlb(id);
                }
                while let Some(id) = self.tlbs().l2[gpu].next_held() {
                    self.translate(id, Stage::L2);
                }
                return;
            }
        };
        self.calendar.schedule(time, Wake::Translation(id, next));
    }

    fn fill_l1_tlb(&mut self, id: PacketId) {
        let (cu, _, page) = self.asker(id);
        for id in self.tlbs().l1[cu].fill(page) {
            self.leave_tlb(id, self.calendar.now());
        }
        while let Some(id) = self.tlbs().l1[cu].next_held() {
            self.translate(id, Stage::L1);
        }
    }
}
