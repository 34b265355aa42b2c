//! The detection of hand-offs: a warp polls a word, and another warp changes it.
//!
//! A warp that reads a word again, and has written nothing in between, is waiting for that word. So
//! what it does next depends on the write, and not on its own earlier polls.

use std::cell::Cell;
use std::rc::Rc;

use cohesim_protocols::{Line, Order};
use foldhash::HashMap;

use crate::operation::{Op, OpId};

/// How many lines one loop may poll, which is one for each lane of the widest warp.
const POLLED_LINES: usize = 64;

/// A write that has changed a word which some warp reads strongly.
pub(super) struct Change {
    warp: u32,
    /// The write's position in the order of completion, once it has completed.
    pub position: Cell<Option<u64>>,
}

/// Some words of a line that a warp has read, and their latest change at that time.
struct Read {
    line: Line,
    words: u32,
    latest: Option<Rc<Change>>,
}

/// What an access that has been performed, but has not completed, has to do with hand-offs.
#[derive(Default)]
pub(super) struct Involvement {
    pub is_poll: bool,
    /// The change that the access is the first of its warp's polls to follow.
    pub follows: Option<Rc<Change>>,
    /// A store makes a change for each copy that it is patched into, and one as it is performed.
    made: Vec<Rc<Change>>,
}

pub(super) struct HandOffs {
    /// For each line that has been read strongly, the latest change of each of its words.
    changes: HashMap<Line, Vec<(u32, Rc<Change>)>>,
    /// For each warp, its strong reads since it last wrote.
    reads: Vec<Vec<Read>>,
    in_flight: HashMap<OpId, Involvement>,
}

impl HandOffs {
    pub fn new(warps: usize) -> Self {
        Self {
            changes: HashMap::default(),
            reads: (0..warps).map(|_| Vec::new()).collect(),
            in_flight: HashMap::default(),
        }
    }

    pub fn launch(&mut self) {
        self.changes.clear();
    }

    /// Notes that a warp has made progress, so that its next read of any word is no poll.
    pub fn end_polling(&mut self, warp: u32) {
        self.reads[warp as usize].clear();
    }

    /// Notes that an access with values has taken effect. A posted store has a `position` by then.
    pub fn performed(&mut self, id: OpId, op: &Op, has_changed: bool, position: Option<u64>) {
        let mut involvement = self.in_flight.remove(&id).unwrap_or_default();
        if op.returns && op.class.order != Order::Weak {
            self.read(op, &mut involvement);
        }
        if has_changed && op.class.kind.reads() {
            self.end_polling(op.warp);
        }
        if has_changed && let Some(changes) = self.changes.get_mut(&{ op.line }) {
            let change = Rc::new(Change {
                warp: op.warp,
                position: Cell::new(position),
            });
            changes.retain_mut(|(words, _)| {
                *words &= !op.words;
                *words != 0
            });
            changes.push((op.words, Rc::clone(&change)));
            involvement.made.push(change);
        }
        if position.is_none() && (involvement.is_poll || !involvement.made.is_empty()) {
            self.in_flight.insert(id, involvement);
        }
    }

    fn read(&mut self, op: &Op, involvement: &mut Involvement) {
        let changes = self.changes.entry(op.line).or_default();
        let latest = changes.iter().rfind(|(words, _)| words & op.words != 0);
        let latest = latest.map(|(_, change)| Rc::clone(change));
        let reads = &mut self.reads[op.warp as usize];
        let is_repeated = |read: &&mut Read| read.line == op.line && read.words & op.words != 0;
        if let Some(earlier) = reads.iter_mut().find(is_repeated) {
            let before = std::mem::replace(&mut earlier.latest, latest.clone());
            let is_new = |change: &Rc<Change>| {
                change.warp != op.warp && before.is_none_or(|it| !Rc::ptr_eq(&it, change))
            };
            (involvement.is_poll, involvement.follows) = (true, latest.filter(is_new));
            return;
        }
        if reads.len() == POLLED_LINES {
            reads.remove(0);
        }
        reads.push(Read {
            line: op.line,
            words: op.words,
            latest,
        });
    }

    /// Notes that an access with values has completed at `position`.
    pub fn completed(&mut self, id: OpId, position: u64) -> Option<Involvement> {
        let involvement = self.in_flight.remove(&id)?;
        for change in &involvement.made {
            change.position.set(Some(position));
        }
        Some(involvement)
    }
}
