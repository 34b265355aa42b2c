//! Packets: operations on their way to an L1, messages, and accesses to memory.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Line, Word};
use smallvec::SmallVec;

use crate::address::NO_LINE;
use crate::fabric::NodeId;
use crate::journey::Journey;

/// 0 means none.
pub(super) type PacketId = u32;

/// What a packet is going to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stop {
    /// A handler of controller `to`.
    #[default]
    Controller,
    /// Its own warp: a load that the store buffer answers.
    Warp,
    /// A lookup in the memory-side L2.
    Cache,
    Dram,
    /// DRAM, with a dirty victim.
    Writeback,
    /// The end of that write, which frees an MSHR of the bank at `from`.
    Written,
    /// The memory-side L2, with a line from DRAM.
    Refill,
    /// Controller `to`, which touched memory.
    Return,
    /// The memory that the CPU is loading from.
    CpuMemory,
    Cpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Travelling,
    /// It has paid its stop's latency, and needs the port.
    Arrived,
    /// It has a turn at the port.
    Admitted,
    /// An earlier message of its lane is not yet handled, or an access to its words not complete.
    Behind,
    /// The protocol has stalled it.
    Stalled,
    /// It waits for an MSHR or a way.
    Held,
    /// It waits for its page, before the pipeline.
    Faulted,
}

#[derive(Clone, Debug, Default)]
#[repr(align(64))]
pub(super) struct Packet {
    pub journey: Journey,
    pub line: Line,
    pub args: SmallVec<[Word; 3]>,
    /// The controller that sent it, or the node to which an access returns.
    pub from: u32,
    pub to: u32,
    pub at: NodeId,
    pub destination: NodeId,
    pub bytes: u16,
    /// The next message of its lane.
    pub follower: PacketId,
    /// The next of the messages that wait for an access to memory; for the access, the first.
    pub next: PacketId,
    /// A [`Trigger::index`].
    pub event: u16,
    pub stop: Stop,
    pub phase: Phase,

    /// Whether it may be [`Phase::Behind`] another.
    pub follows: bool,
    /// Whether it may not be held for an MSHR or a way.
    pub urgent: bool,
    /// Whether it goes to the head of every queue.
    pub overtakes: bool,
}

// Two cache lines of the host.
const _: () = assert!(size_of::<Packet>() <= 128);

impl Packet {
    /// An event that comes to a controller over no link.
    #[inline]
    pub fn local(trigger: Trigger, line: Line, controller: u32, journey: Journey) -> Self {
        Self {
            journey,
            line,
            from: controller,
            to: controller,
            event: trigger.index() as u16,
            phase: Phase::Arrived,
            ..Self::default()
        }
    }

    /// Makes a used packet a new event, in place and with no call to copy its fields.
    #[inline(always)]
    pub fn renew(&mut self, event: usize, line: Line, journey: &Journey, args: &[Word]) {
        (self.event, self.line, self.journey) = (event as u16, line, *journey);
        (self.stop, self.phase) = (Stop::Controller, Phase::Travelling);
        (self.follower, self.next, self.follows, self.urgent) = (0, 0, false, false);
        self.overtakes = false;
        self.args = match *args {
            [] => SmallVec::new(),
            [a] => SmallVec::from_buf_and_len([a, 0, 0], 1),
            [a, b] => SmallVec::from_buf_and_len([a, b, 0], 2),
            [a, b, c] => SmallVec::from_buf([a, b, c]),
            _ => SmallVec::from_slice(args),
        };
    }

    #[inline]
    pub fn line(&self) -> Option<Line> {
        (self.line != NO_LINE).then_some(self.line)
    }
}
