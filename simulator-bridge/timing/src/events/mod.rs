//! The discrete-event core, which every component builds on: the event queue and the packets.

pub(crate) mod calendar;
pub(crate) mod credits;
pub(crate) mod failure;
pub(crate) mod noise;
pub(crate) mod packet;
pub(crate) mod server;
pub(crate) mod watchdog;

use crate::observe::probe::Probe;
use crate::operation::OpId;
use crate::stats::breakdown::Breakdown;
use crate::storage::pool::Pool;
use crate::values::Values;
use calendar::Calendar;
use credits::Credits;
use noise::Noise;
use packet::{Packet, PacketId};
use watchdog::Watchdog;

/// An entry in the event queue: what is due, and so which component must wake.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wakeup {
    /// A packet at any stage, which its consumer and its phase tell.
    Packet(PacketId),
    /// An event at its controller's port.
    Arrival(PacketId),
    /// A message at a link on its way.
    Hop(PacketId),
    /// A request to memory, or its data, at a bank of the memory-side L2.
    Bank(PacketId),
    TlbMiss(PacketId, TlbStage),
    Warp(u32),
    Dispatcher(u32),
    /// The end of a stall that waits for the physical clock.
    StallTimer(u32),
    /// The paging driver's next batch of faults for this GPU.
    FaultBatch(u32),
    /// The next load of one of the CPU's cores, which are all alike and so all numbered 0.
    CpuCore(u32),
}

impl Default for Wakeup {
    fn default() -> Self {
        Self::Packet(0)
    }
}

impl Wakeup {
    /// The packet, warp or whatever else is due.
    #[inline(always)]
    pub fn subject(self) -> u32 {
        match self {
            Self::Packet(id)
            | Self::Arrival(id)
            | Self::Hop(id)
            | Self::Bank(id)
            | Self::TlbMiss(id, _)
            | Self::Warp(id)
            | Self::Dispatcher(id)
            | Self::StallTimer(id)
            | Self::FaultBatch(id)
            | Self::CpuCore(id) => id,
        }
    }
}

/// The next stage of an access that has missed its CU's TLB.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TlbStage {
    L1,
    L2,
    Walkers,
    /// The page walk has returned to the L2 TLB.
    Walked,
}

/// The state that belongs to no one component, because it is in flight between them or observes
/// them all.
pub(crate) struct Context<'a> {
    pub calendar: Calendar<Wakeup>,
    pub packets: Pool<Packet>,
    pub values: Values,
    pub credits: Credits,
    pub watchdog: Watchdog,
    pub noise: Noise,
    pub probe: Option<Box<Probe<'a>>>,
}

impl Context<'_> {
    #[inline(always)]
    pub fn now(&self) -> u64 {
        self.calendar.now()
    }

    /// Moves to the next cycle that has events, or to `limit`.
    #[inline(always)]
    pub fn advance(&mut self, limit: u64) {
        self.calendar.advance(limit);
        self.noise.break_ties(&mut self.calendar);
    }

    /// Schedules a wakeup in this cycle, after those that are already due.
    pub fn wake_now(&mut self, wakeup: Wakeup) {
        self.calendar.schedule(self.now(), wakeup);
    }

    /// Schedules a packet for the time that its breakdown has reached.
    #[inline(always)]
    pub fn schedule_packet(&mut self, id: PacketId) {
        let time = self.packets[id].breakdown.time;
        self.calendar.schedule(time, Wakeup::Packet(id));
    }

    /// The same for an event that will then be at its controller's port.
    #[inline(always)]
    pub fn schedule_arrival(&mut self, id: PacketId) {
        let time = self.packets[id].breakdown.time;
        self.calendar.schedule(time, Wakeup::Arrival(id));
    }

    /// Frees a packet and returns its credit, which may let a waiting warp issue.
    #[inline(always)]
    pub fn retire(&mut self, id: PacketId) {
        let Breakdown { op, cu, .. } = self.packets[id].breakdown;
        self.packets.free(id);
        self.return_credit(op, cu);
    }

    /// Hands the credit of an event on to the message that it sends, which may also let a warp issue.
    #[inline(always)]
    pub fn pass_credit_on(&mut self, op: OpId, cu: u16) {
        if let Some(warp) = (op != 0)
            .then(|| self.credits.next_warp(cu.into()))
            .flatten()
        {
            self.wake_now(Wakeup::Warp(warp));
        }
    }

    /// Returns the credit of a packet whose breakdown has this `op` and `cu`.
    #[inline(always)]
    pub fn return_credit(&mut self, op: OpId, cu: u16) {
        if op != 0
            && let Some(warp) = self.credits.return_for_packet(cu.into())
        {
            self.wake_now(Wakeup::Warp(warp));
        }
    }
}
