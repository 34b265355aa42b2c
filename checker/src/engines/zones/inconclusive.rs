//! The ways in which a search on zones ends without an answer.

use crate::settings::Halt;

/// Why zones give no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inconclusive {
    /// A state or a move has more times than a zone relates.
    TooManyTimes,
    /// An alarm could be neither confirmed nor dismissed.
    Undecided,
    Halted(Halt),
}
