//! Turning a warp's records back into instructions, with waits where registers call for them.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use cohesim_protocols::{OpKind, Order, Scope};

use super::record::{Action, Record};
use super::recorder::{Extent, Recording, Tape};
use crate::{Error, Instruction, Kernel, Request, Target, emitter::Emitter, warp::Flow};

/// How many bytes of records a warp takes at a time.
const BATCH: u64 = 512;

impl Recording {
    /// Its kernels in order, unnamed. `window` bounds a warp's loads in flight.
    pub fn into_kernels(
        self,
        target: Target,
        window: Option<u32>,
    ) -> impl Iterator<Item = (Extent, Kernel)> {
        let tape = Arc::new(Mutex::new(self.tape));
        self.kernels.into_iter().map(move |extent| {
            let tape = Arc::clone(&tape);
            let Range { start, end } = extent.blocks;
            let kernel = Kernel::new(
                "",
                &target,
                end - start,
                extent.warps,
                move |cursor, out| {
                    let mut tape = tape.lock().unwrap_or_else(PoisonError::into_inner);
                    let place = (cursor.turn == 0).then_some((start + cursor.block, cursor.warp));
                    match cursor.replay.resume(&mut tape, place, window, out) {
                        Ok(()) => Flow::more_if(!cursor.replay.unread.is_empty()),
                        Err(cause) => Flow::Failed(Box::new(Error::Scratch(cause))),
                    }
                },
            );
            (extent, kernel)
        })
    }
}

/// What a traced warp remembers.
#[derive(Default)]
pub(crate) struct ReplayState {
    unread: Range<u64>,
    batch: Vec<u8>,
    scoreboard: Scoreboard,
}

impl ReplayState {
    fn resume(
        &mut self,
        tape: &mut Tape,
        start_at: Option<(u64, u32)>,
        window: Option<u32>,
        out: &mut Emitter,
    ) -> io::Result<()> {
        if let Some((block, warp)) = start_at {
            self.unread = tape.locate(block, warp)?;
            self.scoreboard.clear();
        }
        self.batch
            .resize(BATCH.min(self.unread.end - self.unread.start) as usize, 0);
        tape.records.read(self.unread.start, &mut self.batch)?;
        if let Some(length) = Record::length(&self.batch).filter(|&long| long > self.batch.len()) {
            self.batch.resize(length, 0);
            tape.records.read(self.unread.start, &mut self.batch)?;
        }
        let mut rest = self.batch.as_slice();
        while let Some((record, requests)) = Record::decode(&mut rest) {
            self.scoreboard.issue(record, requests, window, out);
        }
        self.unread.start += (self.batch.len() - rest.len()) as u64;
        Ok(())
    }
}

#[derive(Default)]
struct Scoreboard {
    /// Loads and atomics so far.
    issued: u64,
    /// Registers that a load has yet to fill, each with that load's number, oldest first.
    awaited: Vec<(u8, u64)>,
    inside_pair: bool,
    /// The number of the last load in each recent group, oldest first.
    groups: VecDeque<u64>,
    /// Whether a fence beyond the block has come since the last access or barrier.
    is_fenced: bool,
    /// Whether the last access was strong at system scope.
    was_system_wide: bool,
}

impl Scoreboard {
    fn clear(&mut self) {
        self.awaited.clear();
        self.groups.clear();
        (self.inside_pair, self.is_fenced, self.was_system_wide) = (false, false, false);
    }

    #[inline]
    fn issue(
        &mut self,
        record: Record,
        requests: impl Iterator<Item = Request>,
        window: Option<u32>,
        out: &mut Emitter,
    ) {
        self.await_registers(record.registers, out);
        match record.action {
            Action::Compute(count) => compute(count, out),
            Action::Idle(cycles) => _ = out.push(Instruction::Idle(cycles)),
            Action::Barrier => {
                self.is_fenced = false;
                out.barrier();
            }
            Action::EndGroup => {
                // No wait can spare more groups than these.
                if self.groups.len() > u8::MAX.into() {
                    self.groups.pop_front();
                }
                self.groups.push_back(self.issued);
                compute(1, out);
            }
            Action::AwaitLoads(0) => {
                self.awaited.clear();
                compute(1, out.wait());
            }
            Action::AwaitLoads(spared) => {
                if let Some(&load) = self.groups.iter().nth_back(spared.into()) {
                    self.await_load(load, out);
                }
                compute(1, out);
            }
            // It is then the second half of that fence, whose order already acquires.
            Action::Invalidate if self.is_fenced => compute(1, out),
            Action::Invalidate => {
                let scope = if self.was_system_wide {
                    Scope::Sys
                } else {
                    Scope::Gpu
                };
                out.push(Instruction::Fence {
                    order: Order::Acquire,
                    scope,
                });
            }
            Action::Operation(OpKind::Fence, order, scope) => {
                self.is_fenced |= scope != Scope::Cta;
                out.push(Instruction::Fence { order, scope });
            }
            Action::Operation(kind, order, scope) => {
                self.access((kind, order, scope), record, requests, window, out);
            }
            Action::Paired if !self.inside_pair => self.inside_pair = true,
            Action::Paired => {
                self.inside_pair = false;
                self.access(
                    (OpKind::Load, Order::Weak, Scope::Sys),
                    record,
                    requests,
                    window,
                    out,
                );
            }
        }
    }

    fn access(
        &mut self,
        (kind, order, scope): (OpKind, Order, Scope),
        record: Record,
        requests: impl Iterator<Item = Request>,
        window: Option<u32>,
        out: &mut Emitter,
    ) {
        let before = out.requests.len();
        out.requests.extend(requests);
        if out.requests.len() == before {
            return compute(1, out);
        }
        out.access(kind, order, scope);
        self.is_fenced = false;
        self.was_system_wide = order != Order::Weak && scope == Scope::Sys;
        if kind != OpKind::Store {
            self.issued += 1;
            let written = &record.registers[..record.written.into()];
            self.awaited
                .extend(written.iter().map(|&register| (register, self.issued)));
            if let Some(window) = window {
                out.push(Instruction::Wait {
                    pending: window - 1,
                });
            }
        }
    }

    /// Waits for the youngest load that fills a register which is about to be read or overwritten.
    #[inline]
    fn await_registers(&mut self, registers: &[u8], out: &mut Emitter) {
        if let Some(&(_, load)) = self
            .awaited
            .iter()
            .rfind(|(register, _)| registers.contains(register))
        {
            self.await_load(load, out);
        }
    }

    #[inline]
    fn await_load(&mut self, load: u64, out: &mut Emitter) {
        let pending = u32::try_from(self.issued - load).unwrap_or(u32::MAX);
        out.push(Instruction::Wait { pending });
        self.awaited.retain(|&(_, later)| later > load);
    }
}

/// Adds to the run of arithmetic that ends the batch.
#[inline]
fn compute(count: u32, out: &mut Emitter) {
    match out.instructions.last_mut() {
        Some((Instruction::Compute(run), _)) if run.checked_add(count).is_some() => *run += count,
        _ => _ = out.compute(count),
    }
}
