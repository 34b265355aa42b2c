//! The values of the language, each encoded as one machine word.

/// A value of any [`Type`](crate::ir::Type).
pub type Word = u64;
/// A cache line's number.
pub type Line = u64;
/// One instance of a machine, all its banks together: what a `node` names.
pub type UnitId = usize;
/// One bank of one unit: what holds state and runs handlers.
pub type ControllerId = usize;

/// A `node` value. It names a unit, and one of its banks if it is the sender of a message without
/// a line; otherwise a message's line picks the bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// The unit.
    pub unit: UnitId,
    /// The bank, counted within the unit.
    pub bank: Option<usize>,
}

impl Node {
    /// The value that names all of `unit`.
    pub fn whole(unit: UnitId) -> Word {
        Self { unit, bank: None }.word()
    }

    /// The value that handlers see.
    pub fn word(self) -> Word {
        (self.unit as Word + 1) | self.bank.map_or(0, |bank| (bank as Word + 1) << 32)
    }

    /// The node that `word` names, unless it is `none`.
    pub fn from_word(word: Word) -> Option<Self> {
        let unit = (word as u32 as usize).checked_sub(1)?;
        Some(Self {
            unit,
            bank: ((word >> 32) as usize).checked_sub(1),
        })
    }
}
