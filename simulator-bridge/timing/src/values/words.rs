//! Values word by word, for warps that execute code.
//!
//! A write of such a warp holds a value for each word. A write without those stands for what the
//! workload put in its line, so all the lines that nobody has written share one handle.

use std::rc::Rc;
use std::sync::Arc;

use cohesim_protocols::ir::Type;
use cohesim_protocols::{Line, OpKind, Word};
use cohesim_workloads::{Contents, Exchange};
use foldhash::HashMap;

use super::{Payload, Values, entry};
use crate::audit::Violation;
use crate::audit::provenance::{Provenance, Write, overwrite};
use crate::binding::address::number;
use crate::operation::{Op, OpId};

/// The words of the longest line.
type LineWords = [u32; 32];

/// The values of the operations in flight, and the first contents of memory.
#[derive(Default)]
pub(super) struct Words {
    contents: Arc<Contents>,
    /// For each operation, its exchange and the words that it found.
    ops: Vec<(Exchange, LineWords)>,
    /// The writes that were last performed on each line. They serve only to tell a stale poll.
    latest: HashMap<Line, Provenance>,
    /// While reads are watched, whether one has found another value than the latest.
    has_stale_read: Option<bool>,
}

fn copy_words(mut mask: u32, from: &[u32], to: &mut [u32]) {
    while mask != 0 {
        let index = mask.trailing_zeros() as usize;
        (to[index], mask) = (from[index], mask & (mask - 1));
    }
}

impl Values {
    fn line_words(&self) -> usize {
        self.every_word.count_ones() as usize
    }

    /// Gives memory the contents with which a workload begins.
    pub fn set_contents(&mut self, contents: Arc<Contents>) {
        self.words.contents = contents;
        self.unwritten = self.data.write(0, self.every_word, Write::new(0, 0));
        self.retain(Type::Data, self.unwritten);
    }

    pub fn carries_words(&self) -> bool {
        self.unwritten != Word::from(self.every_word)
    }

    /// Starts or stops watching reads, and gives whether one was stale since the last call.
    pub fn watch_for_stale_reads(&mut self, is_watching: bool) -> bool {
        std::mem::replace(&mut self.words.has_stale_read, is_watching.then_some(false))
            == Some(true)
    }

    /// Whether a write that no warp waits for has yet to take effect.
    pub fn has_unperformed_store(&self) -> bool {
        self.ops
            .live()
            .any(|op| op.class.kind.writes() && !op.returns && !op.performed)
    }

    /// Makes a new access carry its words. If `store` is given, that buffered store answers it.
    #[inline(never)]
    pub fn give_words(&mut self, id: OpId, exchange: Exchange, store: Option<OpId>) {
        self.ops[id].has_payload = true;
        let (op, mut words, mut write) = (self.ops[id], LineWords::default(), None);
        if let Some(store) = store {
            let written = self.payloads[store as usize].store.as_ref();
            written
                .and_then(|it| it.words.as_ref())
                .inspect(|it| copy_words(op.words, it, &mut words));
        } else {
            if let (OpKind::Store, Some(change)) = (op.class.kind, &exchange.change) {
                change.apply(&mut words);
                write = Some(Write::of_words(&words[..self.line_words()], self.kernel));
            }
            // The audit follows the life of each line's first contents, so it needs those apart.
            if self.audit.is_some() {
                self.start_line(op.line);
            }
            if let Some(audit) = &mut self.audit {
                audit.issue(&op, write.as_ref());
            }
        }
        *entry(&mut self.payloads, id) = Payload {
            store: write,
            has_words: true,
            ..Payload::default()
        };
        *entry(&mut self.words.ops, id) = (exchange, words);
    }

    /// The words that a completed access found, with its ticket, if its warp wants them.
    #[inline(always)]
    pub fn words_found(&self, id: OpId, op: &Op) -> Option<(u32, &[u32])> {
        let has_words = op.has_payload && self.payloads[id as usize].has_words;
        let (exchange, words) = has_words.then(|| &self.words.ops[id as usize])?;
        Some((exchange.ticket?, &words[..self.line_words()]))
    }

    /// Performs an access that carries its words, and gives the data afterwards.
    pub(super) fn perform_on_words(
        &mut self,
        id: OpId,
        data: Word,
        at: Option<u64>,
    ) -> Result<Word, Violation> {
        let (op, count, runs) = (&self.ops[id], self.line_words(), self.data.provenance(data));
        let (exchange, found) = &mut self.words.ops[id as usize];
        let runs_read = || runs.iter().filter(|run| run.0 & op.words != 0);
        match runs_read().any(|run| run.1.words.is_none()) {
            true => self
                .words
                .contents
                .read(number(op.line) * 4 * count as u64, &mut found[..count]),
            false => found.fill(0),
        }
        for (mask, write) in runs_read() {
            write
                .words
                .as_ref()
                .inspect(|words| copy_words(mask & op.words, words, found));
        }
        if let (Some(is_stale), true) = (&mut self.words.has_stale_read, op.returns) {
            let (mut latest, runs) = (
                *found,
                self.words.latest.get(&{ op.line }).into_iter().flatten(),
            );
            runs.for_each(|(mask, write)| {
                _ = write
                    .words
                    .as_ref()
                    .inspect(|it| copy_words(mask & op.words, it, &mut latest))
            });
            *is_stale |= latest != *found;
        }
        let write = exchange.change.as_ref().map(|change| {
            let mut after = *found;
            change.apply(&mut after);
            self.changes += u64::from(after != *found);
            let store = self.payloads[id as usize].store.clone();
            store.unwrap_or_else(|| Write::of_words(&after[..count], self.kernel))
        });
        if let Some(write) = &write {
            overwrite(
                self.words.latest.entry(op.line).or_default(),
                op.words,
                Rc::clone(write),
            );
        }
        if let Some(audit) = &mut self.audit {
            audit.perform(op, runs, write.as_ref(), at, self.kernel)?;
        }
        Ok(write.map_or(data, |write| self.data.write(data, op.words, write)))
    }
}
