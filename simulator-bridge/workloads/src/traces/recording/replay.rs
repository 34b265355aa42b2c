//! Trace replay with a scoreboard: an instruction waits for the loads that fill its registers.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use cohesim_protocols::{OpKind, Order, Scope};

use super::hand_off::{HandOff, Value};
use super::index::{RecordStore, Recording};
use super::options::ReplayOptions;
use super::record::{Action, Mbarrier, Record};
use crate::stream::{Emitter, Error, Flow, Instruction, Kernel, Operation, Request, WarpState};

/// How many bytes of records a warp takes at a time.
const BATCH: u64 = 512;
/// How many mbarriers a warp remembers its loads for. A pipeline has one for each stage.
const MBARRIER_LIMIT: usize = 64;

impl Recording {
    /// The recorded kernels in order, each with its number and no name. A window bounds a warp's
    /// loads in flight; the user's takes precedence over the format's default.
    pub fn into_kernels(
        self,
        options: &ReplayOptions,
        default_window: Option<u32>,
    ) -> impl Iterator<Item = (u32, Kernel)> + use<> {
        let (target, window) = (options.target, options.window.or(default_window));
        let has_values = options.has_values;
        let store = Arc::new(Mutex::new(self.store));
        self.kernels.into_iter().map(move |extent| {
            let store = Arc::clone(&store);
            let Range { start, end } = extent.blocks;
            let code = move |state: &mut WarpState, out: &mut Emitter| {
                let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
                let start_at = (state.iteration == 0).then_some((start + state.block, state.warp));
                if has_values
                    && start_at.is_none()
                    && let Some(flow) = repeat_hand_off(state, out)
                {
                    return flow;
                }
                let replay: &mut ReplayState = state.storage();
                match replay.resume(&mut store, start_at, (window, has_values), out) {
                    Ok(()) => Flow::more_if(!replay.unread.is_empty() || replay.hand_off.is_some()),
                    Err(cause) => Flow::Failed(Box::new(Error::Scratch(cause))),
                }
            };
            let kernel = Kernel::new("", &target, end - start, extent.warps, code);
            (extent.kernel, kernel)
        })
    }
}

/// Looks at the results of the warp's access with a value, if it has just made one. Gives `None`
/// if the replay may go on.
fn repeat_hand_off(state: &mut WarpState, out: &mut Emitter) -> Option<Flow> {
    let hand_off = state.storage::<ReplayState>().hand_off.take()?;
    match hand_off.is_over(&state.results) {
        Ok(true) => None,
        Ok(false) => {
            hand_off.issue(out);
            state.storage::<ReplayState>().hand_off = Some(hand_off);
            Some(Flow::More)
        }
        Err(error) => Some(Flow::Failed(Box::new(error))),
    }
}

/// How far a warp's replay has come.
#[derive(Default)]
struct ReplayState {
    unread: Range<u64>,
    batch: Vec<u8>,
    scoreboard: Scoreboard,
    /// The value of the next access, and then that access.
    value: Option<Value>,
    hand_off: Option<HandOff>,
}

impl ReplayState {
    fn resume(
        &mut self,
        store: &mut RecordStore,
        start_at: Option<(u64, u32)>,
        (window, has_values): (Option<u32>, bool),
        out: &mut Emitter,
    ) -> io::Result<()> {
        if let Some((block, warp)) = start_at {
            self.unread = store.locate(block, warp)?;
            self.scoreboard.clear();
        }
        self.batch
            .resize(BATCH.min(self.unread.end - self.unread.start) as usize, 0);
        store.records.read(self.unread.start, &mut self.batch)?;
        if let Some(length) = Record::length(&self.batch).filter(|&long| long > self.batch.len()) {
            self.batch.resize(length, 0);
            store.records.read(self.unread.start, &mut self.batch)?;
        }
        let mut rest = self.batch.as_slice();
        while let Some((record, requests)) = Record::decode(&mut rest) {
            match (record.action, self.value.take()) {
                (Action::Value(value), _) => self.value = has_values.then_some(value),
                (Action::Operation(kind, order, scope), Some(value)) => {
                    let (operation, requests) =
                        ((kind, order, scope), requests.map(|it| it.0).collect());
                    self.hand_off
                        .insert(HandOff {
                            value,
                            operation,
                            requests,
                        })
                        .issue(out);
                    break;
                }
                _ => self.scoreboard.issue(record, requests, window, out),
            }
        }
        self.unread.start += (self.batch.len() - rest.len()) as u64;
        Ok(())
    }
}

#[derive(Default)]
struct Scoreboard {
    /// How many loads and atomics have been issued.
    issued: u64,
    /// Registers that a load has yet to fill, each with that load's number, oldest first.
    awaited: Vec<(u8, u64)>,
    /// Whether the last record was the first of the two lines of a load into shared memory.
    inside_pair: bool,
    /// The number of the last load in each recent group, oldest first.
    groups: VecDeque<u64>,
    /// The mbarriers that learn of the end of loads, each with its last such load, oldest first.
    mbarriers: Vec<(Mbarrier, u64)>,
    /// Whether a fence beyond the block has come since the last access or barrier.
    is_fenced: bool,
    /// The scope of the last access, if it was strong at system scope.
    acquire_scope: Option<Scope>,
}

impl Scoreboard {
    fn clear(&mut self) {
        self.awaited.clear();
        self.groups.clear();
        self.mbarriers.clear();
        (self.inside_pair, self.is_fenced, self.acquire_scope) = (false, false, None);
    }

    #[inline]
    fn issue(
        &mut self,
        record: Record,
        requests: impl Iterator<Item = (Request, u8)>,
        window: Option<u32>,
        out: &mut Emitter,
    ) {
        self.await_registers(record.registers, out);
        match record.action {
            Action::Compute(count) => compute(count, out),
            Action::Idle(cycles) => _ = out.push(Instruction::Idle(cycles)),
            Action::Sleep(nanoseconds) => _ = out.push(Instruction::Sleep(nanoseconds)),
            // The replay itself gives a value to the access that follows.
            Action::Value(_) => {}
            Action::Barrier(barrier) => {
                self.is_fenced = false;
                out.push(Instruction::Barrier(barrier));
            }
            Action::BulkLoad(mbarrier) => {
                let (load, before) = ((OpKind::Load, Order::Relaxed, Scope::Gpu), self.issued);
                self.access(load, record, requests, window, out);
                if self.issued > before {
                    self.attach_loads(mbarrier);
                }
            }
            Action::AttachLoads(mbarrier) => {
                self.attach_loads(mbarrier);
                compute(1, out);
            }
            Action::AwaitMbarrier(mbarrier) => {
                if let Some(&(_, load)) = self.mbarriers.iter().rfind(|it| it.0.may_be(mbarrier)) {
                    self.await_load(load, out);
                    self.mbarriers.retain(|&(_, later)| later > load);
                }
                compute(1, out);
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
            // After a fence, the invalidation is a part of that fence, which already acquires.
            Action::Invalidate if self.is_fenced => compute(1, out),
            Action::Invalidate => {
                let (order, scope) = (Order::Acquire, self.acquire_scope.unwrap_or(Scope::Gpu));
                out.push(Instruction::Fence { order, scope });
            }
            Action::Operation(OpKind::Fence, order, scope) => {
                self.is_fenced |= scope != Scope::Cta;
                out.push(Instruction::Fence { order, scope });
            }
            Action::Operation(kind, order, scope) => {
                self.access((kind, order, scope), record, requests, window, out);
            }
            Action::Reduction(order, scope) => {
                self.access(
                    (OpKind::Atomic, order, scope),
                    record,
                    requests,
                    window,
                    out,
                );
            }
            Action::Paired(..) if !self.inside_pair => self.inside_pair = true,
            Action::Paired(order, scope) => {
                self.inside_pair = false;
                self.access((OpKind::Load, order, scope), record, requests, window, out);
            }
        }
    }

    fn attach_loads(&mut self, mbarrier: Mbarrier) {
        self.mbarriers.retain(|it| it.0 != mbarrier);
        if self.mbarriers.len() == MBARRIER_LIMIT {
            self.mbarriers.remove(0);
        }
        self.mbarriers.push((mbarrier, self.issued));
    }

    fn access(
        &mut self,
        (kind, order, scope): Operation,
        record: Record,
        requests: impl Iterator<Item = (Request, u8)>,
        window: Option<u32>,
        out: &mut Emitter,
    ) {
        let before = out.requests.len();
        for (request, conflicts) in requests {
            if conflicts != 0 {
                out.add_conflicts(out.requests.len(), conflicts);
            }
            out.requests.push(request);
        }
        if out.requests.len() == before {
            return compute(1, out);
        }
        out.access(kind, order, scope);
        self.is_fenced = false;
        self.acquire_scope = (order != Order::Weak && scope == Scope::Sys).then_some(scope);
        if let Action::Reduction(..) = record.action {
            out.without_result();
        } else if kind != OpKind::Store {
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
        let is_used = |(register, _): &&(u8, u64)| registers.contains(register);
        if let Some(&(_, load)) = self.awaited.iter().rfind(is_used) {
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

/// Emits arithmetic, merged with any that ends the batch.
#[inline]
fn compute(count: u32, out: &mut Emitter) {
    match out.instructions.last_mut() {
        Some((Instruction::Compute(run), _)) if run.checked_add(count).is_some() => *run += count,
        _ => _ = out.compute(count),
    }
}
