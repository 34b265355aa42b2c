//! The ports through which the controllers reach the rest of the system.

use std::collections::VecDeque;

use cohesim_protocols::Line;

use crate::events::Context;
use crate::events::packet::{MemoryUse, Origin, PacketId, Requester};
use crate::operation::OpId;
use crate::stats::breakdown::Breakdown;

/// The engine connects each port to a component. A call takes effect at once, between one handler
/// and the next, so the order of events within a cycle is that of the handlers.
pub(crate) trait Ports<'a> {
    fn context(&mut self) -> &mut Context<'a>;

    /// Hands a message that has its credit to the network. One that `waits_for_memory` is released by its request.
    fn send(&mut self, message: PacketId, waits_for_memory: bool);

    /// Tells the network that a message has been handled, and gives any that waited behind it.
    fn acknowledge(&mut self, message: PacketId) -> Option<PacketId>;

    fn request_memory(&mut self, requester: Requester, usage: MemoryUse, origin: Origin<'_>);

    /// Whether a controller holds a line whose data is still on its way from memory.
    fn is_filling(&self, controller: u32, line: Line) -> bool;

    /// Makes an operation wait for an earlier access of its warp, and gives whether there is one.
    fn wait_for_hazard(&mut self, id: PacketId) -> bool;

    fn complete(&mut self, op: OpId, breakdown: &Breakdown);

    /// Hints that these events are about to be retried, and may complete their operations.
    fn prefetch(&self, events: &VecDeque<PacketId>);
}
