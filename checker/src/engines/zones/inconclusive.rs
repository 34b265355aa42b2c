//! The ways in which a search on zones ends without an answer.

use crate::settings::Halt;

/// Why zones give no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inconclusive {
    /// A state or a move has more times than a zone relates.
    TooManyTimes,
    /// An alarm could be neither confirmed nor dismissed.
    Undecided,
    /// Joined zones raise an alarm, and the finer searches pass the budget before they decide it.
    TooLargeToDecide,
    Halted(Halt),
}
