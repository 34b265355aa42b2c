//! Exit statuses.

use std::fmt;

use cohesim_checker::Verdict;

/// How a command ended. A helper that has printed a command's result ends the command by returning
/// its status as an error. Every other error is `BadInput`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Done = 0,
    Violation = 1,
    BadInput = 2,
    Incomplete = 3,
}

impl Status {
    /// `Done` if the command's test has passed, and this status if not.
    pub fn unless(self, passed: bool) -> Self {
        if passed { Self::Done } else { self }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit status {}", *self as u8)
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Done,
            Verdict::Violated => Self::Violation,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}
