//! The representation of line data in one word.
//!
//! The low half is the mask of the words present. If the line's values are tracked, the high half
//! is the handle of its provenance: the writes that those words came from.

use std::rc::Rc;

use cohesim_protocols::Word;

use crate::audit::provenance::{Provenance, Write, keep, overwrite};
use crate::storage::pool::RefCounted;

pub(crate) fn words(data: Word) -> u32 {
    data as u32
}

pub(super) fn handle(data: Word) -> Option<u32> {
    Some((data >> 32) as u32).filter(|&id| id != 0)
}

#[derive(Default)]
pub(crate) struct LineData {
    pub(super) pool: RefCounted<Provenance>,
}

impl LineData {
    pub fn provenance(&self, data: Word) -> &[(u32, Rc<Write>)] {
        handle(data).map_or(&[], |id| &self.pool[id])
    }

    pub fn merge(&mut self, under: Word, over: Word) -> Word {
        if handle(under | over).is_none() {
            return under | over;
        }
        let mut provenance = Provenance::from(self.provenance(under));
        for (mask, write) in self.provenance(over) {
            overwrite(&mut provenance, *mask, Rc::clone(write));
        }
        self.store(words(under | over), provenance)
    }

    pub fn only(&mut self, data: Word, mask: u32) -> Word {
        if handle(data).is_none() {
            return data & Word::from(mask);
        } else if words(data) & !mask == 0 {
            // A new handle would count as a change and wake stalled events, which it does not without the audit.
            return data;
        }
        let mut provenance = Provenance::from(self.provenance(data));
        keep(&mut provenance, mask);
        self.store(words(data) & mask, provenance)
    }

    pub fn write(&mut self, data: Word, mask: u32, write: Rc<Write>) -> Word {
        let mut provenance = Provenance::from(self.provenance(data));
        overwrite(&mut provenance, mask, write);
        self.store(words(data) | mask, provenance)
    }

    fn store(&mut self, words: u32, provenance: Provenance) -> Word {
        if provenance.is_empty() {
            return words.into();
        }
        let id = self.pool.allocate();
        self.pool[id] = provenance;
        Word::from(id) << 32 | Word::from(words)
    }
}
