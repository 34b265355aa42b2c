//! Pointer maps for reference counting: which fields of a line or a message may hold handles.

use cohesim_protocols::ir::{Field, Type};

/// Which of a list of fields may be handles.
#[derive(Clone, Default)]
pub(crate) struct HandleFields {
    pub ops: Box<[usize]>,
    /// The index and the type of each field that is a set or data.
    pub others: Box<[(usize, Type)]>,
}

impl HandleFields {
    pub fn of(fields: &[Field]) -> Self {
        Self::among(fields.iter().map(|field| field.ty))
    }

    pub fn one(ty: Type) -> Self {
        Self::among(std::iter::once(ty))
    }

    fn among(types: impl Iterator<Item = Type> + Clone) -> Self {
        let fields = types.enumerate();
        let ops = fields.clone().filter(|field| field.1 == Type::Op);
        let others = fields.filter(|field| matches!(field.1, Type::Set | Type::Data));
        Self {
            ops: ops.map(|field| field.0).collect(),
            others: others.collect(),
        }
    }
}
