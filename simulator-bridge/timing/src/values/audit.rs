//! The audit: the kernel-boundary rule for every protocol, and the order witness for SC.
//!
//! The witness sorts accesses by the time that the protocol names, with ties and protocols that
//! name none going by the order of their `perform`s. That list is an SC execution if it keeps each
//! warp's program order and each load falls within the life of the write that it returns.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use cohesim_protocols::Line;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Op;
use super::data::{Runs, Write, overwrite};

/// What is wrong with an access, as the end of a sentence about it.
pub(crate) type Breach = String;

/// The life of a write.
#[derive(Default)]
pub(crate) struct History {
    /// The kernel that made it, from 1; 0 for a line's first contents.
    kernel: u64,
    /// Its time, once it is performed.
    born: Cell<Option<u64>>,
    /// The latest time at which each of its words was read. No word is listed twice.
    read: RefCell<SmallVec<[(u32, u64); 1]>>,
    deaths: RefCell<SmallVec<[Death; 1]>>,
}

struct Death {
    words: u32,
    time: u64,
    kernel: u64,
}

impl History {
    pub fn in_kernel(kernel: u64) -> Self {
        Self {
            kernel,
            born: Cell::new((kernel == 0).then_some(0)),
            ..Self::default()
        }
    }

    fn note_read(&self, mut words: u32, time: u64) {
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

    fn last_use(&self, words: u32) -> u64 {
        let read = self.read.borrow();
        let times = read.iter().filter(|it| it.0 & words != 0).map(|it| it.1);
        times.chain(self.born.get()).max().unwrap_or(0)
    }
}

#[derive(Default)]
struct LineRecord {
    current: Runs,
    /// Stores that are issued and not yet performed.
    pending: Vec<(u32, Rc<Write>)>,
}

/// An access that is not yet performed, and the times that its warp's others leave open to it.
struct Open {
    request: u16,
    instruction: u32,
    earliest: u64,
    before: u64,
}

#[derive(Default)]
struct Thread {
    open: Vec<Open>,
    latest: u64,
}

pub(crate) struct Audit {
    witness: bool,
    performs: u64,
    /// Added to logical times, to put those after a rollover after all before it.
    pub epoch: u64,
    /// Loads and atomics that have been judged.
    pub reads: u64,
    lines: HashMap<Line, LineRecord>,
    threads: Vec<Thread>,
}

impl Audit {
    pub fn new(witness: bool, warps: usize) -> Self {
        Self {
            witness,
            performs: 0,
            epoch: 0,
            reads: 0,
            lines: HashMap::default(),
            threads: (0..warps).map(|_| Thread::default()).collect(),
        }
    }

    pub fn start_line(&mut self, line: Line, contents: Runs) {
        self.lines.entry(line).or_default().current = contents;
    }

    pub fn start_warp(&mut self, warp: u32) {
        self.threads[warp as usize] = Thread::default();
    }

    pub fn issue(&mut self, op: &Op, store: Option<&Rc<Write>>) {
        if let Some(write) = store {
            let record = self.lines.entry(op.line).or_default();
            record.pending.push((op.words, Rc::clone(write)));
        }
        if self.witness {
            let thread = &mut self.threads[op.warp as usize];
            thread.open.push(Open {
                request: op.request,
                instruction: op.instruction,
                earliest: thread.latest,
                before: u64::MAX,
            });
        }
    }

    /// Places an access in its warp's order, and gives its time.
    pub fn place(&mut self, op: &Op, at: Option<u64>) -> Result<u64, Breach> {
        self.performs += 1;
        let time = at.map_or(self.performs, |at| at.saturating_add(self.epoch));
        let thread = &mut self.threads[op.warp as usize];
        let Some(index) = thread
            .open
            .iter()
            .position(|it| (it.instruction, it.request) == (op.instruction, op.request))
        else {
            return Ok(time);
        };
        let open = thread.open.swap_remove(index);
        if !(open.earliest..open.before).contains(&time) {
            return Err(format!(
                "is performed at time {time}, out of its warp's program order, which SC forbids"
            ));
        }
        thread.latest = thread.latest.max(time);
        // The requests of one instruction come from different lanes, and have no order.
        for other in &mut thread.open {
            match other.instruction.wrapping_sub(open.instruction) as i32 {
                0 => {}
                1.. => other.earliest = other.earliest.max(time),
                _ => other.before = other.before.min(time),
            }
        }
        Ok(time)
    }

    pub fn read(
        &mut self,
        op: &Op,
        found: &[(u32, Rc<Write>)],
        time: u64,
        kernel: u64,
    ) -> Result<(), Breach> {
        self.reads += 1;
        let stale = |overwritten| {
            Err(format!(
                "in kernel {kernel} returns a value that kernel {overwritten} overwrote, \
                 which breaks the kernel-boundary rule"
            ))
        };
        let record = self.lines.entry(op.line).or_default();
        for (words, write) in found {
            let (words, history) = (words & op.words, &write.history);
            if words == 0 {
                continue;
            }
            let deaths = history.deaths.borrow();
            for death in deaths.iter().filter(|death| death.words & words != 0) {
                if death.kernel < kernel {
                    return stale(death.kernel);
                }
                // An atomic must follow at once on the write that it reads.
                if self.witness && (time >= death.time || op.class.kind.writes()) {
                    return Err(format!(
                        "at time {time} returns a value that was overwritten at time {}, \
                         which SC forbids",
                        death.time
                    ));
                }
            }
            let born = history.born.get();
            for (_, store) in record.pending.iter().filter(|it| it.0 & words != 0) {
                if born.is_some() && (history.kernel..kernel).contains(&store.history.kernel) {
                    return stale(store.history.kernel);
                }
            }
            if self.witness {
                if born.is_none_or(|born| born > time) {
                    return Err(format!(
                        "at time {time} returns a value that is not yet written, which SC forbids"
                    ));
                }
                history.note_read(words, time);
            }
        }
        Ok(())
    }

    pub fn write(&mut self, op: &Op, write: &Rc<Write>, time: u64) -> Result<(), Breach> {
        let record = self.lines.entry(op.line).or_default();
        record.pending.retain(|it| !Rc::ptr_eq(&it.1, write));
        if record.pending.is_empty() {
            record.pending = Vec::new();
        }
        for (words, old) in &record.current {
            let words = words & op.words;
            if words == 0 {
                continue;
            }
            let used = old.history.last_use(words);
            if self.witness && used > time {
                return Err(format!(
                    "at time {time} overwrites a value that was in use at time {used}, \
                     which SC forbids"
                ));
            }
            old.history.deaths.borrow_mut().push(Death {
                words,
                time,
                kernel: write.history.kernel,
            });
        }
        write.history.born.set(Some(time));
        overwrite(&mut record.current, op.words, Rc::clone(write));
        Ok(())
    }
}
