//! Dictionary coding of a program's 64-bit values, since a word of the fabric's data is one byte.

use cohesim_models::{Incomplete, Type, Update, Value};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// A byte has 256 codes, and one of them means that the word is missing.
const MOST_VALUES: usize = 255;

/// Codes are given out as values turn up. Past the limit the last code is shared, and
/// [`Values::check_limit`] then says that nothing seen since can be trusted.
pub struct Values {
    values: IndexSet<Value, RandomState>,
    /// What a store or an atomic does to its word, by [`Op::value`](crate::model::fabric::Op::value).
    updates: IndexSet<(Update<Value>, Type), RandomState>,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            values: IndexSet::from_iter([0]),
            updates: IndexSet::from_iter([(Update::Exchange(0), Type::Untyped)]),
        }
    }
}

impl Values {
    pub fn encode(&mut self, value: Value) -> u8 {
        self.values.insert_full(value).0.min(MOST_VALUES - 1) as u8
    }

    pub fn decode(&self, code: u8) -> Value {
        self.values[usize::from(code)]
    }

    pub fn encode_update(&mut self, update: Update<Value>, ty: Type) -> u8 {
        self.updates
            .insert_full((update, ty))
            .0
            .min(MOST_VALUES - 1) as u8
    }

    /// What the update with this code makes of `old`.
    pub fn updated(&self, update: u8, old: Value) -> Value {
        let (update, ty) = self.updates[usize::from(update)];
        update.apply(ty, old)
    }

    pub fn check_limit(&self) -> Result<(), Incomplete> {
        match self.values.len().max(self.updates.len()) > MOST_VALUES {
            true => Err(Incomplete::Size("it writes more than 255 different values")),
            false => Ok(()),
        }
    }
}
