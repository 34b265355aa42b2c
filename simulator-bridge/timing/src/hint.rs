//! A hint for the compiler's layout of the hot code.

/// Marks a branch as one that most runs seldom take, so that its code is kept out of the others' way.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}
