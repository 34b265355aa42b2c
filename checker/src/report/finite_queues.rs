//! Whether a protocol is free of deadlock with finite queues, as data and as text.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use super::violation::Violation;

/// What a check found out about finite queues. It has no bearing on the verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueReport {
    /// How many messages each queue held in the searches.
    pub capacity: usize,
    /// A cycle of queues that may wait for each other, one wait at a time. It is empty if there is none.
    pub cycle: Vec<String>,
    /// A run that ends in a deadlock, if a search found one.
    pub deadlock: Option<Violation>,
    /// Why a search reached no answer, if one did not.
    pub doubt: Option<String>,
    /// The fewest networks found that have neither a cycle nor a deadlock, if the declared ones have.
    pub assignment: Vec<AssignedNetwork>,
}

/// One network of an assignment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssignedNetwork {
    /// Its order, as in a `.coh` file.
    pub order: String,
    /// The messages that travel on it.
    pub messages: Vec<String>,
}

impl QueueReport {
    /// Whether the protocol is shown to be free of deadlock with finite queues.
    pub fn is_deadlock_free(&self) -> bool {
        self.cycle.is_empty() && self.deadlock.is_none() && self.doubt.is_none()
    }
}

/// A headline, and then a line for each detail. The deadlock's trace is left out.
impl Display for QueueReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let capacity = self.capacity;
        match (&self.deadlock, &self.doubt) {
            (Some(run), _) => writeln!(
                f,
                "finite queues can deadlock, as the trace above shows on {}",
                run.shape
            )?,
            (None, Some(doubt)) => writeln!(f, "finite queues are undecided: {doubt}")?,
            (None, None) if self.cycle.is_empty() => {
                return writeln!(
                    f,
                    "no deadlock with finite queues: none waits in a cycle, and searches with room for {capacity} found none"
                );
            }
            (None, None) => writeln!(
                f,
                "finite queues are not shown to be free of deadlock, though searches with room for {capacity} found none"
            )?,
        }
        if !self.cycle.is_empty() {
            writeln!(f, "queues may wait in a cycle:")?;
        }
        self.cycle
            .iter()
            .try_for_each(|wait| writeln!(f, "  {wait}"))?;
        match self.assignment.len() {
            0 => writeln!(
                f,
                "no assignment of messages to networks was found that avoids it, so a handler may have to change"
            )?,
            _ => writeln!(
                f,
                "these networks have no cycle and passed the same searches; check the file again with them:"
            )?,
        }
        (self.assignment.iter())
            .try_for_each(|it| writeln!(f, "  {}: {}", it.order, it.messages.join(", ")))
    }
}
