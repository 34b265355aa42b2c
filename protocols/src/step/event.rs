//! The input of a step, which is an event, and its result, which is an outcome or a fault.

use smallvec::SmallVec;

use crate::ir::{Limit, Trigger};
use crate::semantics::value::{Line, Word};

/// Something that happens to a controller.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// The kind of event.
    pub trigger: Trigger,
    /// The line concerned, exactly if [`Protocol::has_line`](crate::Protocol::has_line).
    pub line: Option<Line>,
    /// The node that sent a message.
    pub sender: Word,
    /// A message's fields, or an operation alone.
    pub args: &'a [Word],
}

/// An [`Event`] that owns its fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HeldEvent {
    /// The kind of event.
    pub trigger: Trigger,
    /// The line concerned.
    pub line: Option<Line>,
    /// The node that sent a message.
    pub sender: Word,
    /// A message's fields, or an operation alone.
    pub args: SmallVec<[Word; 4]>,
}

impl HeldEvent {
    /// The event, with its fields borrowed.
    pub fn event(&self) -> Event<'_> {
        Event {
            trigger: self.trigger,
            line: self.line,
            sender: self.sender,
            args: &self.args,
        }
    }
}

impl From<Event<'_>> for HeldEvent {
    fn from(event: Event<'_>) -> Self {
        Self {
            trigger: event.trigger,
            line: event.line,
            sender: event.sender,
            args: SmallVec::from_slice(event.args),
        }
    }
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The event is consumed.
    Done,
    /// The event stays queued, and nothing changed. So does an unhandled `evict`, `tick` or
    /// spontaneous event.
    Stalled,
    /// As `Stalled`, until the physical clock reaches this time or the controller changes.
    StalledUntil(Word),
    /// The event stays queued, but its handler had effects.
    Requeued,
}

/// A handler did something that no protocol may do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// No handler matches.
    #[error("no handler takes {event}{}", .state.as_ref().map(|s| format!(" in state {s}")).unwrap_or_default())]
    Unhandled {
        /// The event's name.
        event: String,
        /// The line's state, if the event has a line.
        state: Option<String>,
    },
    /// An `assert` failed.
    #[error("assertion failed: {0}")]
    Assertion(String),
    /// A count left the range that the system's size allows.
    #[error(
        "{subject} reaches {value}, but a count holds at most ±{limit} in a system of this size; if that is meant, give it a range such as `0..15` for its type"
    )]
    Overflow {
        /// What the count is called.
        subject: String,
        /// The value that does not fit.
        value: i64,
        /// The largest magnitude that does.
        limit: u64,
    },
    /// A number left the range that it is held to.
    #[error("{} reaches {value}, outside its range {}", .limit.subject, .limit.range)]
    OutOfRange {
        /// The range, and what the number is called.
        limit: Limit,
        /// The value that does not fit.
        value: i64,
    },
    /// One step can make its choices in more ways than a search will follow.
    #[error(
        "one step can make its choices in more than {0} ways; check it with smaller ranges, as in `verify gpus 2 with longest = 4`"
    )]
    TooManyWays(u64),
    /// A value was used against the rules of the language.
    #[error("{0}")]
    Misuse(&'static str),
}

#[cold]
pub(super) fn misuse<T>(what: &'static str) -> Result<T, Box<Fault>> {
    Err(Box::new(Fault::Misuse(what)))
}
