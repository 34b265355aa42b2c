//! The types of values.

use serde::Serialize;

/// A field of a state or a message.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Field {
    /// The name before the colon.
    pub name: String,
    /// The type after the colon.
    pub ty: Type,
}

/// The type of a value. The word 0 is each type's first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Type {
    /// 0 or 1.
    Bool,
    /// A small signed number, in two's complement.
    Count,
    /// A timestamp, as the environment represents it.
    Time,
    /// The contents of a line, as the environment represents them; 0 has no words.
    Data,
    /// Words of a line, one bit each.
    Mask,
    /// An operation, as the environment represents it. It has no first value.
    Op,
    /// See [`crate::Node`]; 0 is `none`.
    Node,
    /// Units, as the environment represents them; 0 is empty.
    Set,
}

impl Type {
    pub(crate) const NAMES: [(&str, Self); 8] = [
        ("bool", Self::Bool),
        ("count", Self::Count),
        ("time", Self::Time),
        ("data", Self::Data),
        ("mask", Self::Mask),
        ("op", Self::Op),
        ("node", Self::Node),
        ("set", Self::Set),
    ];

    /// The spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}
