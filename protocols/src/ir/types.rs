//! The types of values.

/// A field of a state or a message.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

/// The type of a value. The word 0 is each type's first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// 0 or 1.
    Bool,
    /// A small signed number, in two's complement.
    Count,
    /// A timestamp, as the host represents it.
    Time,
    /// The contents of a line, as the host represents them; 0 has no words.
    Data,
    /// Words of a line, one bit each.
    Mask,
    /// An operation, as the host represents it. It has no first value.
    Op,
    /// See [`crate::Node`]; 0 is `none`.
    Node,
    /// Units, as the host represents them; 0 is empty.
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
