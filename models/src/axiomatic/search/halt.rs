//! Early exit from an enumeration, carried as the error of a `Result`.

use crate::test::limits::Incomplete;

/// Why a search ended before its last execution.
pub(crate) enum Halt {
    Found,
    Limit(Incomplete),
}

impl From<Incomplete> for Halt {
    fn from(limit: Incomplete) -> Self {
        Self::Limit(limit)
    }
}

impl Halt {
    pub fn if_found(is_found: bool) -> Result<(), Self> {
        if is_found { Err(Self::Found) } else { Ok(()) }
    }
}

/// Whether the search stopped at what it was looking for.
pub(crate) fn was_found(result: Result<(), Halt>) -> Result<bool, Incomplete> {
    match result {
        Ok(()) => Ok(false),
        Err(Halt::Found) => Ok(true),
        Err(Halt::Limit(limit)) => Err(limit),
    }
}
