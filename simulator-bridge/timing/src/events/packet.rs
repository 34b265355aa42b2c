//! Packets: operations on their way to an L1, protocol messages, and requests to memory.

use cohesim_protocols::{Delivery, Line, OpKind, Word};

use crate::binding::address::NO_LINE;
use crate::binding::plan::SHORT_ARGS;
use crate::config::interconnect::NodeId;
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::{CacheArray, SetId};

/// A packet's id in the pool, or 0 for none.
pub(crate) type PacketId = u32;

const NO_SET: SetId = SetId::MAX;

/// The component that will consume a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// A plain tag is quicker to dispatch on than one that shares a field.
#[repr(u8)]
pub(crate) enum Consumer {
    /// The controller `to`, with one of the protocol's handlers.
    #[default]
    Controller,
    /// The issuing warp, for a load that its store buffer answers.
    Warp,
    Memory(MemoryStage),
    /// The memory that a load of the CPU reads.
    CpuMemory,
    /// The CPU, with the reply to its load.
    Cpu,
}

/// The next stage of a request to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryStage {
    /// A lookup in the memory-side L2.
    Lookup,
    Dram,
    /// The write of a dirty victim to DRAM.
    Writeback,
    /// The end of that write, which frees an MSHR of the L2 bank at node `from`.
    WritebackDone,
    /// The arrival of a fetched line at the memory-side L2.
    Refill,
    /// The reply to the controller `to`, which made the request.
    Reply,
}

/// What a packet is doing, or waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The packet has more links to cross.
    #[default]
    Travelling,
    /// The packet has paid its consumer's latency, and needs the port.
    Arrived,
    /// The packet has been granted the port.
    Granted,
    /// The packet waits for an earlier message of its FIFO, or an earlier access to its words.
    Behind,
    /// A handler has stalled the packet.
    Stalled,
    /// The packet waits for an MSHR or a way.
    Blocked,
    /// The access waits to enter an L1 that is full or blocked.
    Held,
    /// The operation is complete, and its result is on its way to the warp.
    Answering,
    /// The packet waits for its page, before the CU's pipeline.
    Faulted,
}

#[derive(Clone, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Packet {
    pub breakdown: Breakdown,
    pub line: Line,
    /// The event's first fields. The executor keeps those of a message that has more.
    pub args: [Word; SHORT_ARGS],
    /// The set of an event's line at its controller, or [`NO_SET`] until [`Self::set_in`] finds that.
    pub set: SetId,
    /// A message's index among the [entrances](crate::binding::Binding::entrances).
    pub entrance: u16,
    /// The order of a message's network, unless that keeps none.
    pub delivery: Option<Delivery>,
    /// The controller that sent a message, or the node to which a memory request replies.
    pub from: u32,
    pub to: u32,
    pub at: NodeId,
    pub destination: NodeId,
    pub bytes: u16,
    /// The switch buffer in which the packet has room, or 0. A message that stands in for its read of
    /// memory has the words of that here.
    pub buffer: u32,
    /// The next message of the same FIFO. The last has a mark by which the network finds that FIFO.
    pub follower: PacketId,
    /// The link of an intrusive list: of the messages that wait for one memory request, which is
    /// itself the head, of the accesses that wait for one earlier access, or of the events that wait
    /// for one resource.
    pub next: PacketId,
    /// The [`Trigger::index`](cohesim_protocols::ir::Trigger::index) of the packet's event.
    pub event: u16,
    pub consumer: Consumer,
    pub phase: Phase,
    /// Whether the packet may have to wait [`Phase::Behind`] another.
    pub follows: bool,
    /// Whether the message comes from above or from a peer, as a reply does.
    pub is_from_above: bool,
}

// A packet is prefetched whole, so it should stay within two 64-byte lines.
const _: () = assert!(size_of::<Packet>() <= 128);

impl Packet {
    /// Reinitialises a packet from the pool, in place and without a call to `memcpy`.
    #[inline(always)]
    pub fn reset(&mut self, event: usize, line: Line, breakdown: &Breakdown, args: &[Word]) {
        self.line = line;
        self.breakdown = *breakdown;
        self.reuse(event, args);
    }

    /// Reinitialises a packet for an event that follows from its own, with the same line and breakdown.
    #[inline(always)]
    pub fn reuse(&mut self, event: usize, args: &[Word]) {
        self.event = event as u16;
        (self.consumer, self.phase) = (Consumer::Controller, Phase::Travelling);
        (self.follower, self.next) = (0, 0);
        (self.follows, self.is_from_above, self.buffer) = (false, false, 0);
        (self.set, self.delivery) = (NO_SET, None);
        self.args = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
    }

    /// The set of an event's line in its controller's array, which is worked out only once.
    #[inline(always)]
    pub fn set_in(&mut self, array: &CacheArray) -> SetId {
        if self.set == NO_SET {
            self.set = array.set_of(self.line);
        }
        self.set
    }

    pub fn line(&self) -> Option<Line> {
        (self.line != NO_LINE).then_some(self.line)
    }

    /// Whether the event for a controller is a warp's operation.
    pub fn is_operation(&self) -> bool {
        usize::from(self.event) < OpKind::ALL.len()
    }
}

/// The controller that makes a request to memory.
#[derive(Clone, Copy)]
pub(crate) struct Requester {
    pub controller: u32,
    pub node: NodeId,
    /// Whether it keeps the lines that it reads.
    pub caches: bool,
}

/// Where a request to memory finds the breakdown with which it begins.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'b> {
    Step(&'b Breakdown),
    /// The one message that waits for it.
    Message(PacketId),
}

/// One step's use of one line of `memory`, from which the memory system makes a request.
#[derive(Clone, Copy, Default)]
pub(crate) struct MemoryUse {
    pub line: Line,
    pub read: bool,
    /// The words that were read and then loaded or sent, rather than only written back.
    pub used: u32,
    pub written: u32,
    /// The first and the last of the messages that must wait for the request.
    pub waiting: [PacketId; 2],
}
