//! Instructions that do nothing to memory, and only tell a checker what to expect.

use crate::{Comparison, Location, Operand};

/// What a thread claims, or what it says that its transaction has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark<V = Operand> {
    /// The two values compare this way.
    Assert(Comparison, V, V),
    /// An attempt at a transaction starts.
    Begin,
    /// The attempt was given this value of the word.
    Read(Location, V),
    /// The attempt gives the word this value, if it commits.
    Write(Location, V),
    /// The attempt ends, and counts.
    Commit,
    /// The attempt ends, and must leave no trace.
    Abort,
}

impl<V> Mark<V> {
    pub(crate) fn map<W>(self, mut f: impl FnMut(V) -> W) -> Mark<W> {
        match self {
            Self::Assert(how, left, right) => Mark::Assert(how, f(left), f(right)),
            Self::Begin => Mark::Begin,
            Self::Read(word, value) => Mark::Read(word, f(value)),
            Self::Write(word, value) => Mark::Write(word, f(value)),
            Self::Commit => Mark::Commit,
            Self::Abort => Mark::Abort,
        }
    }
}
