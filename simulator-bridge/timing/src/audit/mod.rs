//! A run-time consistency checker: the kernel-boundary rule always, and an order witness for SC.
//!
//! The witness sorts accesses by the time that the protocol names. Ties, and protocols that name no
//! time, go by the order of their `perform`s. That list is an SC execution if it keeps each warp's
//! program order and each load falls within the lifetime of the write that it returns.

pub(crate) mod provenance;

use std::rc::Rc;

use cohesim_protocols::Line;
use foldhash::HashMap;

use crate::operation::Op;
use provenance::{Overwrite, Provenance, Write, overwrite};

/// What is wrong with an access, as the end of a sentence about it.
pub(crate) type Violation = String;

/// The most rivals that a line keeps. Forgetting one can only let a stale read of it pass.
const MOST_RIVALS: usize = 16;

#[derive(Default)]
struct LineRecord {
    current: Provenance,
    /// Writes that raced with a later one while one of them was in a cache, so that either may win.
    rivals: Vec<(u32, Rc<Write>)>,
    /// Stores that are issued and not yet performed.
    pending: Vec<(u32, Rc<Write>)>,
}

/// An access that is not yet performed, with the range of times that program order leaves for it.
struct Unperformed {
    request: u16,
    instruction: u32,
    earliest: u64,
    before: u64,
}

#[derive(Default)]
struct WarpOrder {
    unperformed: Vec<Unperformed>,
    latest: u64,
}

pub(crate) struct Audit {
    witness: bool,
    performs: u64,
    /// An offset for logical times, which orders those after a rollover after all before it.
    epoch: u64,
    /// Loads and atomics that have been judged.
    reads: u64,
    lines: HashMap<Line, LineRecord>,
    warps: Vec<WarpOrder>,
}

impl Audit {
    pub fn new(witness: bool, warps: usize) -> Self {
        Self {
            witness,
            performs: 0,
            epoch: 0,
            reads: 0,
            lines: HashMap::default(),
            warps: (0..warps).map(|_| WarpOrder::default()).collect(),
        }
    }

    pub fn judged_reads(&self) -> u64 {
        self.reads
    }

    /// Orders every later logical time after `latest`, the last one before a rollover.
    pub fn roll_over(&mut self, latest: u64) {
        self.epoch += latest + 1;
    }

    pub fn start_line(&mut self, line: Line, contents: Provenance) {
        self.lines.entry(line).or_default().current = contents;
    }

    pub fn start_warp(&mut self, warp: u32) {
        self.warps[warp as usize] = WarpOrder::default();
    }

    pub fn issue(&mut self, op: &Op, store: Option<&Rc<Write>>) {
        if let Some(write) = store {
            let record = self.lines.entry(op.line).or_default();
            record.pending.push((op.words, Rc::clone(write)));
        }
        if self.witness {
            let order = &mut self.warps[op.warp as usize];
            order.unperformed.push(Unperformed {
                request: op.request,
                instruction: op.instruction,
                earliest: order.latest,
                before: u64::MAX,
            });
        }
    }

    /// Judges an access, given the writes that it found and the one that it makes.
    pub fn perform(
        &mut self,
        op: &Op,
        found: &[(u32, Rc<Write>)],
        write: Option<&Rc<Write>>,
        at: Option<u64>,
        kernel: u64,
    ) -> Result<(), Violation> {
        let time = self.order(op, at)?;
        if op.class.kind.reads() {
            self.read(op, found, time, kernel)?;
        }
        write.map_or(Ok(()), |write| self.write(op, write, time))
    }

    /// Checks an access against its warp's program order, and gives its time in the witness.
    pub fn order(&mut self, op: &Op, at: Option<u64>) -> Result<u64, Violation> {
        self.performs += 1;
        let time = at.map_or(self.performs, |at| at.saturating_add(self.epoch));
        let order = &mut self.warps[op.warp as usize];
        let Some(index) = order
            .unperformed
            .iter()
            .position(|it| (it.instruction, it.request) == (op.instruction, op.request))
        else {
            return Ok(time);
        };
        let unperformed = order.unperformed.swap_remove(index);
        if !(unperformed.earliest..unperformed.before).contains(&time) {
            return Err(format!(
                "is performed at time {time}, out of its warp's program order, which SC forbids"
            ));
        }
        order.latest = order.latest.max(time);
        // The requests of one instruction come from different lanes, and have no order.
        for other in &mut order.unperformed {
            match other.instruction.wrapping_sub(unperformed.instruction) as i32 {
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
    ) -> Result<(), Violation> {
        self.reads += 1;
        let stale = |overwritten| {
            Err(format!(
                "in kernel {kernel} returns a value that kernel {overwritten} overwrote, \
                 which breaks the kernel-boundary rule"
            ))
        };
        let record = self.lines.entry(op.line).or_default();
        for (words, write) in found {
            let (words, lifetime) = (words & op.words, &write.lifetime);
            if words == 0 {
                continue;
            }
            let overwrites = lifetime.overwrites.borrow();
            for later in overwrites.iter().filter(|later| later.words & words != 0) {
                if later.kernel < kernel {
                    return stale(later.kernel);
                }
                // An atomic must follow at once on the write that it reads.
                if self.witness && (time >= later.time || op.class.kind.writes()) {
                    return Err(format!(
                        "at time {time} returns a value that was overwritten at time {}, \
                         which SC forbids",
                        later.time
                    ));
                }
            }
            let written_at = lifetime.written_at.get();
            for (_, store) in record.pending.iter().filter(|it| it.0 & words != 0) {
                if written_at.is_some()
                    && (lifetime.kernel..kernel).contains(&store.lifetime.kernel)
                {
                    return stale(store.lifetime.kernel);
                }
            }
            if self.witness {
                if written_at.is_none_or(|written_at| written_at > time) {
                    return Err(format!(
                        "at time {time} returns a value that is not yet written, which SC forbids"
                    ));
                }
                lifetime.note_read(words, time);
            }
        }
        Ok(())
    }

    pub fn write(&mut self, op: &Op, write: &Rc<Write>, time: u64) -> Result<(), Violation> {
        let record = self.lines.entry(op.line).or_default();
        record.pending.retain(|it| !Rc::ptr_eq(&it.1, write));
        if record.pending.is_empty() {
            record.pending = Vec::new();
        }
        let rivals = std::mem::take(&mut record.rivals);
        let untouched = rivals
            .iter()
            .map(|(words, old)| (words & !op.words, Rc::clone(old)));
        record.rivals.extend(untouched.filter(|it| it.0 != 0));
        for (words, old) in rivals.iter().chain(&record.current) {
            let (words, (warp, is_buffered)) = (words & op.words, old.lifetime.writer.get());
            if words == 0 {
                continue;
            } else if (is_buffered || op.is_buffered)
                && warp != op.warp
                && old.lifetime.kernel == write.lifetime.kernel
            {
                record.rivals.push((words, Rc::clone(old)));
                continue;
            }
            let used = old.lifetime.last_use(words);
            if self.witness && used > time {
                return Err(format!(
                    "at time {time} overwrites a value that was in use at time {used}, \
                     which SC forbids"
                ));
            }
            old.lifetime.overwrites.borrow_mut().push(Overwrite {
                words,
                time,
                kernel: write.lifetime.kernel,
            });
        }
        record
            .rivals
            .drain(..record.rivals.len().saturating_sub(MOST_RIVALS));
        write.lifetime.written_at.set(Some(time));
        write.lifetime.writer.set((op.warp, op.is_buffered));
        overwrite(&mut record.current, op.words, Rc::clone(write));
        Ok(())
    }
}
