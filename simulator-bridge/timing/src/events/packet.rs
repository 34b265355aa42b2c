//! Packets: operations on their way to an L1, protocol messages, and requests to memory.

use cohesim_protocols::{Line, OpKind, Word};
use smallvec::SmallVec;

use crate::binding::address::NO_LINE;
use crate::config::interconnect::NodeId;
use crate::stats::breakdown::Breakdown;

/// A packet's id in the pool, or 0 for none.
pub(crate) type PacketId = u32;

/// The component that will consume a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    pub args: SmallVec<[Word; 3]>,
    /// The controller that sent a message, or the node to which a memory request replies.
    pub from: u32,
    pub to: u32,
    pub at: NodeId,
    pub destination: NodeId,
    pub bytes: u16,
    /// The switch buffer in which the packet has room, or 0.
    pub buffer: u32,
    /// The next message of the same FIFO.
    pub follower: PacketId,
    /// The link of an intrusive list: of the messages that wait for one memory request, which is
    /// itself the head, or of the accesses that wait for one earlier access.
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
        (self.event, self.line, self.breakdown) = (event as u16, line, *breakdown);
        (self.consumer, self.phase) = (Consumer::Controller, Phase::Travelling);
        (self.follower, self.next) = (0, 0);
        (self.follows, self.is_from_above, self.buffer) = (false, false, 0);
        self.args = match *args {
            [] => SmallVec::new(),
            [a] => SmallVec::from_buf_and_len([a, 0, 0], 1),
            [a, b] => SmallVec::from_buf_and_len([a, b, 0], 2),
            [a, b, c] => SmallVec::from_buf([a, b, c]),
            _ => SmallVec::from_slice(args),
        };
    }

    pub fn line(&self) -> Option<Line> {
        (self.line != NO_LINE).then_some(self.line)
    }

    /// Whether the event for a controller is a warp's operation.
    pub fn is_operation(&self) -> bool {
        usize::from(self.event) < OpKind::ALL.len()
    }
}

/// One step's use of one line of `memory`, from which the memory system makes a request.
#[derive(Default)]
pub(crate) struct MemoryUse {
    pub line: Line,
    pub breakdown: Breakdown,
    pub read: bool,
    /// The words that were read and then loaded or sent, rather than only written back.
    pub used: u32,
    pub written: u32,
    /// The first and the last of the messages that must wait for the request.
    pub waiting: [PacketId; 2],
}
