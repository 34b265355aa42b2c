//! The counts of what is in flight, which prune the runs that a configuration's cap leaves out.
//!
//! Both kinds are counted under either kind of cap. A search can then tell which other caps would have
//! pruned every move that it pruned. It has made every run that those allow, so they need no search.

use super::System;
use super::moves::Move;
use super::parts::{Input, PartId, Role};
use crate::model::fabric::{Event, Stop};
use crate::settings::Cap;

/// The operations that are issued and not completed, and the messages that are sent and not taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InFlight {
    pub operations: u8,
    pub messages: u8,
}

/// What a move does to the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountChange {
    operations: i8,
    messages: i8,
    pub starts: Starts,
}

/// Which kinds of cap apply to some moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Starts {
    /// Each leaves one more operation unfinished.
    operation: bool,
    /// Each sends, and is not a move that the system makes by itself.
    transaction: bool,
}

impl Starts {
    pub const NOTHING: Self = Self {
        operation: false,
        transaction: false,
    };

    /// What the moves of both have in common.
    pub fn and(self, other: Self) -> Self {
        Self {
            operation: self.operation && other.operation,
            transaction: self.transaction && other.transaction,
        }
    }

    pub fn is_subject_to(self, cap: Option<Cap>) -> bool {
        match cap {
            Some(Cap::Operations(_)) => self.operation,
            Some(Cap::Traffic(_)) => self.transaction,
            None => false,
        }
    }
}

/// Some moves, by the highest cap of each kind that prunes them all. The default is no moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pruned(Option<InFlight>);

impl Pruned {
    /// Moves that start so much while so much is in flight.
    pub fn at(count: InFlight, starts: Starts) -> Self {
        Self(Some(InFlight {
            operations: count.operations * u8::from(starts.operation),
            messages: count.messages * u8::from(starts.transaction),
        }))
    }

    pub fn add(&mut self, more: Self) {
        let least = |a: InFlight, b: InFlight| InFlight {
            operations: a.operations.min(b.operations),
            messages: a.messages.min(b.messages),
        };
        self.0 = self.0.into_iter().chain(more.0).reduce(least);
    }

    /// Whether this cap prunes all of the moves.
    pub fn by(self, cap: Option<Cap>) -> bool {
        self.0.is_none_or(|count| count.is_at(cap))
    }
}

impl InFlight {
    /// Whether a cap prunes every move that is subject to it.
    pub fn is_at(self, cap: Option<Cap>) -> bool {
        match cap {
            Some(Cap::Operations(most)) => usize::from(self.operations) >= most,
            Some(Cap::Traffic(most)) => usize::from(self.messages) >= most,
            None => false,
        }
    }
}

impl System {
    /// What a move with these other inputs does to the counts, if it changes them.
    pub(super) fn in_flight_input(
        &self,
        made: &Move,
        is_consumed: bool,
        inputs: &[(PartId, Input)],
    ) -> Option<(PartId, Input)> {
        self.configuration.cap?;
        let (mut operations, mut messages) = (0_i8, 0_i8);
        for (part, input) in inputs {
            match (self.roles[*part], input) {
                (Role::Warp(_), Input::Issue(..)) => operations += 1,
                (Role::Warp(_), Input::Complete(..)) => operations = operations.saturating_sub(1),
                (_, Input::Send(_)) => messages = messages.saturating_add(1),
                _ => {}
            }
        }
        messages -= i8::from(is_consumed && matches!(made.event, Event::Deliver(_)));
        let change = CountChange {
            operations,
            messages,
            starts: Starts {
                operation: operations > 0,
                transaction: messages > 0 && !made.action.kind.is_internal(),
            },
        };
        let part = self.part_with(Role::InFlight)?;
        ((operations, messages) != (0, 0)).then_some((part, Input::InFlight(change)))
    }

    pub(super) fn count_in_flight(
        &self,
        count: &mut InFlight,
        change: CountChange,
    ) -> Result<(), Stop> {
        if Pruned::at(*count, change.starts).by(self.configuration.cap) {
            return Err(Stop::Pruned);
        }
        count.operations = count.operations.saturating_add_signed(change.operations);
        count.messages = count.messages.saturating_add_signed(change.messages);
        Ok(())
    }
}
