//! The indices by which the parts of the lowered form refer to each other.

/// An index into [`Protocol::machines`](super::Protocol::machines).
pub type MachineId = usize;
/// An index into [`Protocol::messages`](super::Protocol::messages).
pub type MessageId = usize;
/// The number of a [spontaneous event](super::Protocol::spontaneous). Those follow the messages.
pub type SpontaneousId = usize;
/// An index into [`Protocol::handlers`](super::Protocol::handlers).
pub type HandlerId = usize;
/// An index into [`Protocol::branches`](super::Protocol::branches), which begin with the handlers.
pub type BranchId = usize;
/// An index into [`Machine::states`](super::Machine::states). State 0 means "not here".
pub type StateId = usize;
/// An index into [`Machine::variables`](super::Machine::variables).
pub type VariableId = usize;
/// An index into [`Machine::queues`](super::Machine::queues).
pub type QueueId = usize;
/// An index into a handler's frame, which holds the state's fields, the event's, then locals.
pub type Slot = usize;
/// A set of states, one bit each.
pub type StateSet = u64;

/// The most slots that a handler's names may take. Temporaries follow them.
pub(crate) const FRAME_SLOTS: usize = 128;
