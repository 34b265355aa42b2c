//! The types of values.

use std::fmt;

use serde::Serialize;

use super::numbers::Range;
use crate::semantics::value::Word;

/// A field of a state or a message.
#[derive(Clone, Debug, Hash, Serialize)]
pub struct Field {
    /// The name before the colon.
    pub name: String,
    /// The type after the colon.
    pub ty: Type,
}

/// The type of a value. The word 0 is each type's first value, unless that lies outside a range.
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
    /// A number within bounds, in two's complement.
    Range(Range),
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

    /// The kind of type, which but for a range is its spelling in a `.coh` file.
    pub fn name(self) -> &'static str {
        let named = Self::NAMES.iter().find(|it| it.1 == self);
        named.map_or("range", |it| it.0)
    }

    /// The value with which a variable starts. In a range it is the one nearest to 0.
    pub fn first_value(self) -> Word {
        let Self::Range(Range { low, high }) = self else {
            return 0;
        };
        i64::from(0.clamp(low, high)) as Word
    }
}

impl fmt::Display for Type {
    /// Writes the spelling in a `.coh` file.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => range.fmt(f),
            named => f.write_str(named.name()),
        }
    }
}
