//! Pointer maps for reference counting: which fields of a line or a message may hold handles.

use cohesim_protocols::ir::{Field, Type};

/// Which of a list of fields may be handles. Most lists have at most one operation and one data,
/// so those two need no loop.
#[derive(Clone)]
pub(crate) struct HandleFields {
    /// The index of the first operation, or one that no list reaches.
    pub op: u32,
    /// The same for data.
    pub data: u32,
    /// The index and the type of every other operation, data or set.
    pub others: Box<[(usize, Type)]>,
}

impl HandleFields {
    pub fn of(fields: &[Field]) -> Self {
        Self::among(&Vec::from_iter(fields.iter().map(|field| field.ty)))
    }

    pub fn among(types: &[Type]) -> Self {
        let first = |ty| types.iter().position(|&it| it == ty);
        let is_other = |&(index, ty): &(usize, Type)| {
            ty == Type::Set || matches!(ty, Type::Op | Type::Data) && first(ty) != Some(index)
        };
        let [op, data] =
            [Type::Op, Type::Data].map(|ty| first(ty).map_or(u32::MAX, |it| it as u32));
        Self {
            op,
            data,
            others: types.iter().copied().enumerate().filter(is_other).collect(),
        }
    }
}
