//! Provenance of data: which write each word came from, and the lifetime of each write.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use smallvec::SmallVec;

/// What one store or atomic wrote, or a line's first contents.
#[derive(Default)]
pub(crate) struct Write {
    /// The value written to each of the words.
    pub value: u32,
    /// A value for each word of the line instead, if the writer executes code.
    pub words: Option<Box<[u32]>>,
    pub(super) lifetime: Lifetime,
}

impl Write {
    pub fn new(value: u32, kernel: u64) -> Rc<Self> {
        Self::of(value, None, kernel)
    }

    pub fn of_words(words: &[u32], kernel: u64) -> Rc<Self> {
        Self::of(0, Some(words.into()), kernel)
    }

    fn of(value: u32, words: Option<Box<[u32]>>, kernel: u64) -> Rc<Self> {
        let lifetime = Lifetime {
            kernel,
            written_at: Cell::new((kernel == 0).then_some(0)),
            ..Lifetime::default()
        };
        Rc::new(Self {
            value,
            words,
            lifetime,
        })
    }
}

/// The source of each word of a line, as disjoint masks with the write that they came from.
pub(crate) type Provenance = SmallVec<[(u32, Rc<Write>); 1]>;

/// Replaces the words of `mask`.
pub(crate) fn overwrite(runs: &mut Provenance, mask: u32, write: Rc<Write>) {
    keep(runs, !mask);
    match runs.iter_mut().find(|run| Rc::ptr_eq(&run.1, &write)) {
        Some(run) => run.0 |= mask,
        None => runs.push((mask, write)),
    }
}

pub(crate) fn keep(runs: &mut Provenance, mask: u32) {
    runs.retain(|run| {
        run.0 &= mask;
        run.0 != 0
    });
}

/// When a write's value was written, read and overwritten.
#[derive(Default)]
pub(super) struct Lifetime {
    /// The kernel that made the write, from 1, or 0 for a line's first contents.
    pub(super) kernel: u64,
    /// The time of the write, once it has been performed.
    pub(super) written_at: Cell<Option<u64>>,
    /// The warp that made the write, and whether a racing write may pass it, once it has been performed.
    pub(super) writer: Cell<(u32, bool)>,
    /// The latest time at which each of its words was read. No word is listed twice.
    read: RefCell<SmallVec<[(u32, u64); 1]>>,
    pub(super) overwrites: RefCell<SmallVec<[Overwrite; 1]>>,
}

pub(super) struct Overwrite {
    pub words: u32,
    pub time: u64,
    pub kernel: u64,
}

impl Lifetime {
    pub(super) fn note_read(&self, mut words: u32, time: u64) {
        let mut read = self.read.borrow_mut();
        read.retain(|(old, latest)| {
            if *latest > time {
                words &= !*old;
            } else {
                *old &= !words;
            }
            *old != 0
        });
        if words != 0 {
            read.push((words, time));
        }
    }

    pub(super) fn last_use(&self, words: u32) -> u64 {
        let read = self.read.borrow();
        let times = read.iter().filter(|it| it.0 & words != 0).map(|it| it.1);
        times.chain(self.written_at.get()).max().unwrap_or(0)
    }
}
