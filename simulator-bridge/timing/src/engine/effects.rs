//! What a step leaves for the engine to pass on.

use cohesim_protocols::Line;
use cohesim_protocols::ir::{HandlerId, StateId};

use super::packet::PacketId;
use crate::journey::Journey;
use crate::needs::Parts;
use crate::values::{Breach, OpId};

/// What a step did that the rest of the system must now learn.
#[derive(Default)]
pub(super) struct Effects {
    /// That of the event being handled.
    pub journey: Journey,
    /// Each with whether it waits for memory.
    pub sent: Vec<(PacketId, bool)>,
    pub touches: Vec<Touch>,
    pub completed: Vec<(OpId, Journey)>,
    pub changed: Parts,
    pub trouble: Option<Trouble>,
    /// The handlers that fired, if steps are being recorded.
    pub handlers: Option<Vec<HandlerId>>,
    /// The journeys of the parked events that are about to be retried, the next one last.
    pub unparked: Vec<Journey>,
    /// The lines that changed state, from which and to which, if the run is observed.
    pub transitions: Option<Vec<(Line, [StateId; 2])>>,
}

pub(super) enum Trouble {
    Fault(&'static str),
    Audit(OpId, Breach),
}

/// A step's use of one line of memory.
#[derive(Default)]
pub(super) struct Touch {
    pub line: Line,
    pub journey: Journey,
    pub read: bool,
    /// The words that were read and go anywhere but back into memory.
    pub used: u32,
    pub written: u32,
    /// The first and last of the messages that wait for it.
    pub waiting: [PacketId; 2],
}
