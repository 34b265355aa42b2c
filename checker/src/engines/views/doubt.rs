//! The ways in which a proof for any number of caches falls short.

use std::fmt;

use cohesim_protocols::ir::Origin;

use crate::settings::Halt;

/// Why there is no proof. It displays as a clause for a report.
#[derive(Clone, Debug)]
pub struct Doubt {
    why: String,
    origin: Option<Origin>,
    /// Whether a fault that shows only among many caches may be the cause.
    pub may_be_fault: bool,
    /// Whether a more precise abstraction may dispel it.
    pub is_alarm: bool,
}

impl Doubt {
    /// Something that the method does not cover, whether the protocol is right or not.
    pub fn outside(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            origin: None,
            may_be_fault: false,
            is_alarm: false,
        }
    }

    /// Something that a fault would cause as well as a right protocol.
    pub fn suspect(why: impl Into<String>) -> Self {
        Self {
            may_be_fault: true,
            ..Self::outside(why)
        }
    }

    /// A failure in the abstraction, which a real system need not have.
    pub fn alarm(what: impl fmt::Display) -> Self {
        Self {
            is_alarm: true,
            ..Self::suspect(format!(
                "the views raise an alarm that no search has confirmed: {what}"
            ))
        }
    }

    pub fn at(self, origin: Option<&Origin>) -> Self {
        let origin = origin.cloned();
        Self { origin, ..self }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)?;
        (self.origin.iter()).try_for_each(|origin| write!(f, " ({origin})"))
    }
}

/// Why an attempt ends before its fixpoint.
#[derive(Clone, Debug)]
pub enum Setback {
    Doubt(Doubt),
    /// A guess about the protocol was wrong and has been dropped, so the views so far count for nothing.
    Refuted,
    Halted(Halt),
}

impl From<Doubt> for Setback {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

impl From<Halt> for Setback {
    fn from(halt: Halt) -> Self {
        Self::Halted(halt)
    }
}
