//! Address translation: a TLB in each CU, one in each GPU, and page-table walkers behind them.
//!
//! A miss reaches each level by an event at its own time, so that each serves in order of arrival.

use std::collections::VecDeque;

use super::tlb::Tlb;
use crate::binding::Binding;
use crate::config::translation::Translation;
use crate::events::packet::PacketId;
use crate::events::{Context, TlbStage, Wakeup};
use crate::stats::breakdown::Cause;
use crate::stats::run::TlbMisses;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::mshr::Lookup;
use crate::storage::prefetch::prefetch_start;

pub(crate) struct Mmu<'a> {
    binding: &'a Binding<'a>,
    config: Translation,
    l1: HugeVec<Tlb>,
    l2: HugeVec<Tlb>,
    /// For each GPU, the one-way latency from its TLB to its walkers.
    walker_latencies: Vec<u64>,
    /// For the host or for each GPU, the cycle in which each walker is next free, soonest first.
    walkers: Vec<VecDeque<u64>>,
}

impl<'a> Mmu<'a> {
    pub(super) fn new(binding: &'a Binding<'a>, config: Translation) -> Self {
        let (spec, interconnect) = (binding.spec, binding.interconnect);
        let host = interconnect.endpoints.host;
        let from_host = config.at_host.then(|| interconnect.latencies_from(host));
        let latency = |gpu| from_host.as_ref().map_or(0, |to| to(gpu * spec.cus));
        let pools = if config.at_host { 1 } else { spec.gpus };
        let tlbs = |count: u32, config| huge_pages::collect((0..count).map(|_| Tlb::new(config)));
        Self {
            binding,
            config,
            l1: tlbs(spec.gpus * spec.cus, config.l1),
            l2: tlbs(spec.gpus, config.l2),
            walker_latencies: (0..spec.gpus).map(latency).collect(),
            walkers: vec![vec![0; config.walkers as usize].into(); pools as usize],
        }
    }

    /// Translates an access that has been through its CU's pipeline, and sends it on to the L1.
    #[inline(always)]
    pub fn translate(&mut self, id: PacketId, context: &mut Context<'_>) {
        let packet = &context.packets[id];
        let time = packet.breakdown.time + self.config.l1.latency;
        // A hit takes no resource for which others could wait, so it needs no event of its own.
        if self.l1[packet.to as usize].hits(self.binding.page_of(packet.line)) {
            self.finish(id, time, context);
        } else {
            context
                .calendar
                .schedule(time, Wakeup::TlbMiss(id, TlbStage::L1));
        }
    }

    /// Sends an access that has its translation at `time` into the L1's lookup.
    #[inline(always)]
    fn finish(&self, id: PacketId, time: u64, context: &mut Context<'_>) {
        let breakdown = &mut context.packets[id].breakdown;
        context.values.ops[breakdown.op].translating = (time - breakdown.time) as u32;
        breakdown.time = time;
        breakdown.charge(Cause::L1, self.binding.spec.l1.latency);
        context.schedule_arrival(id);
    }

    /// Hints that the TLB of a CU is about to be searched. A core has none.
    #[inline(always)]
    pub fn prefetch(&self, cu: u32) {
        (self.l1.get(cu as usize)).inspect(|tlb| prefetch_start(*tlb, 2));
    }

    /// Runs the next stage of a miss.
    #[inline(never)]
    pub fn wake(&mut self, id: PacketId, stage: TlbStage, context: &mut Context<'_>) {
        let (now, packet) = (context.now(), &context.packets[id]);
        let (cu, page) = (packet.to as usize, self.binding.page_of(packet.line));
        let gpu = (packet.to / self.binding.spec.cus) as usize;
        let (time, next) = match stage {
            TlbStage::L1 => match self.l1[cu].look_up(page, id) {
                Lookup::Hit => return self.finish(id, now, context),
                Lookup::Miss => (now + self.config.l2.latency, TlbStage::L2),
                Lookup::Queued => return,
            },
            TlbStage::L2 => match self.l2[gpu].look_up(page, id) {
                Lookup::Hit => return self.fill_l1(id, page, context),
                Lookup::Miss => (now + self.walker_latencies[gpu], TlbStage::Walkers),
                Lookup::Queued => return,
            },
            TlbStage::Walkers => {
                let walkers = &mut self.walkers[if self.config.at_host { 0 } else { gpu }];
                let end = walkers.pop_front().map_or(now, |free| free.max(now)) + self.config.walk;
                walkers.push_back(end);
                (end + self.walker_latencies[gpu], TlbStage::Walked)
            }
            TlbStage::Walked => {
                for id in std::iter::once(id).chain(self.l2[gpu].fill(page)) {
                    self.fill_l1(id, page, context);
                }
                while let Some(id) = self.l2[gpu].mshrs.next_unblocked() {
                    self.wake(id, TlbStage::L2, context);
                }
                return;
            }
        };
        context.calendar.schedule(time, Wakeup::TlbMiss(id, next));
    }

    fn fill_l1(&mut self, id: PacketId, page: u64, context: &mut Context<'_>) {
        let cu = context.packets[id].to as usize;
        let prefetch_blocked = |tlb: &Tlb, place: usize, context: &Context<'_>| {
            (tlb.mshrs.blocked().get(place)).inspect(|&&id| context.packets.prefetch(id));
        };
        (0..2).for_each(|place| prefetch_blocked(&self.l1[cu], place, context));
        let accesses = self.l1[cu].fill(page);
        accesses.iter().for_each(|&id| context.packets.prefetch(id));
        for &id in std::iter::once(&id).chain(&accesses) {
            self.finish(id, context.now(), context);
        }
        while let Some(id) = self.l1[cu].mshrs.next_unblocked() {
            prefetch_blocked(&self.l1[cu], 1, context);
            self.wake(id, TlbStage::L1, context);
        }
    }

    pub fn misses(&self) -> TlbMisses {
        let [l1, l2] = [&self.l1, &self.l2].map(|level| level.iter().map(Tlb::misses).sum());
        TlbMisses { l1, l2 }
    }
}
