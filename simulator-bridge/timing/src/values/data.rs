//! The contents of lines. A data word has the mask of its words in its low half. For a line whose
//! values flow, the high half is the handle of the writes that those words came from.

use std::rc::Rc;

use cohesim_protocols::Word;
use smallvec::SmallVec;

use super::audit::History;
use crate::pool::Shared;

/// What one store or atomic wrote, or a line's first contents.
#[derive(Default)]
pub(crate) struct Write {
    /// The value of each of its words.
    pub value: u32,
    pub history: History,
}

/// Words, and the write that they came from. No word is in two runs.
pub(crate) type Runs = SmallVec<[(u32, Rc<Write>); 1]>;

/// Replaces the words of `mask`.
pub(super) fn overwrite(runs: &mut Runs, mask: u32, write: Rc<Write>) {
    keep(runs, !mask);
    match runs.iter_mut().find(|run| Rc::ptr_eq(&run.1, &write)) {
        Some(run) => run.0 |= mask,
        None => runs.push((mask, write)),
    }
}

fn keep(runs: &mut Runs, mask: u32) {
    runs.retain(|run| {
        run.0 &= mask;
        run.0 != 0
    });
}

#[inline]
pub(crate) fn words(data: Word) -> u32 {
    data as u32
}

#[inline]
pub(super) fn handle(data: Word) -> Option<u32> {
    Some((data >> 32) as u32).filter(|&id| id != 0)
}

#[derive(Default)]
pub(crate) struct Contents {
    pub pool: Shared<Runs>,
}

impl Contents {
    pub fn runs(&self, data: Word) -> &[(u32, Rc<Write>)] {
        handle(data).map_or(&[], |id| &self.pool[id])
    }

    #[inline]
    pub fn merge(&mut self, under: Word, over: Word) -> Word {
        if handle(under | over).is_none() {
            return under | over;
        }
        let mut runs = Runs::from(self.runs(under));
        for (mask, write) in self.runs(over) {
            overwrite(&mut runs, *mask, Rc::clone(write));
        }
        self.store(words(under | over), runs)
    }

    #[inline]
    pub fn only(&mut self, data: Word, mask: u32) -> Word {
        if handle(data).is_none() {
            return data & Word::from(mask);
        }
        let mut runs = Runs::from(self.runs(data));
        keep(&mut runs, mask);
        self.store(words(data) & mask, runs)
    }

    pub fn write(&mut self, data: Word, mask: u32, write: Rc<Write>) -> Word {
        let mut runs = Runs::from(self.runs(data));
        overwrite(&mut runs, mask, write);
        self.store(words(data) | mask, runs)
    }

    #[inline]
    fn store(&mut self, words: u32, runs: Runs) -> Word {
        if runs.is_empty() {
            return words.into();
        }
        let id = self.pool.take();
        self.pool[id] = runs;
        Word::from(id) << 32 | Word::from(words)
    }
}
