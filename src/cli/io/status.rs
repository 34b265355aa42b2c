//! Exit statuses.

use cohesim_checker::Verdict;

/// How a command ended. Any error that a command returns is `BadInput`.
#[derive(Clone, Copy, PartialEq)]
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

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Done,
            Verdict::Violated => Self::Violation,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}
